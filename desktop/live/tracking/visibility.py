"""How well a track's object can be seen: since when it is whole, and which crop shows it best."""

import math

import numpy as np

from desktop.engine.common.arrays import ImageArray
from desktop.live.tracking.config import TrackingConfig
from desktop.live.tracking.geometry import compute_area, convert_to_edges
from desktop.live.tracking.track import Track
from desktop.live.tracking.view import View

CLIPPED_QUALITY = 0.3
BLUR_SPEED = 10.0
"""In sizes per second: a third of the size during an exposure of 1/30 s halves the quality."""
QUALITY_DECAY = 0.97
"""Per detection, so that a recent crop wins over an equal one."""


class Visibility:
    """An object is wholly visible once it has stopped entering the view or growing."""

    def __init__(self, config: TrackingConfig) -> None:
        self.duration_s = 0.0
        self._config = config
        self._start_s = 0.0
        self._start_area = 0.0
        self._is_proposal = False

    def update(self, track: Track, aspect_ratio: float) -> None:
        """`aspect_ratio` is the view's width over its height."""
        area = compute_area(track.box)
        is_new = track.is_proposal != self._is_proposal
        is_new |= area > self._config.max_settled_growth * self._start_area
        self._is_proposal = track.is_proposal
        if is_new or self._is_crossing_border(track) or self._is_sliver(track, aspect_ratio):
            self._start_s, self._start_area = track.last_seen_s, area
        self.duration_s = track.last_seen_s - self._start_s

    def _is_crossing_border(self, track: Track) -> bool:
        """An object that spans the view is cut at both ends, and will never show more."""
        is_cut_at_one_end = track.clipped_edges[0] ^ track.clipped_edges[1]
        speeds = np.abs(track.velocity / track.scale)[is_cut_at_one_end]
        return not track.is_at_rest and bool((speeds > self._config.min_relative_speed).any())

    def _is_sliver(self, track: Track, aspect_ratio: float) -> bool:
        """Whether only the tip of an object is in view, as when its belt stops too early."""
        size = np.array([track.box.width * aspect_ratio, track.box.height])
        is_shallow = size < self._config.min_clipped_aspect_ratio * size[::-1]
        is_cut_at_one_end = track.clipped_edges[0] ^ track.clipped_edges[1]
        return bool((is_cut_at_one_end & is_shallow).any()) and not _travels_along_border(track)


class BestCrop:
    """The best crop of a track since the last call of `take_crop`."""

    def __init__(self) -> None:
        self.is_clipped = True
        self._bgr_crop: ImageArray | None = None
        self._is_proposal = False
        self._quality = 0.0

    def update(self, track: Track, bgr_crop: ImageArray) -> None:
        visible_area = compute_area(track.box)
        quality = track.score * math.sqrt(visible_area) / (1 + track.relative_speed / BLUR_SPEED)
        quality *= CLIPPED_QUALITY if track.is_clipped else 1
        self._quality *= QUALITY_DECAY
        # A proposal's crop and a detection's show different things, so the latest kind wins.
        if quality >= self._quality or track.is_proposal != self._is_proposal:
            self._is_proposal = track.is_proposal
            self._bgr_crop, self._quality, self.is_clipped = bgr_crop, quality, track.is_clipped

    def take_crop(self) -> ImageArray:
        assert self._bgr_crop is not None
        self._quality = 0.0
        return self._bgr_crop


def is_about_to_exit(track: Track, view: View, config: TrackingConfig) -> bool:
    """Whether an object that came from the region's far side will leave it before it settles."""
    if len(track.history) < 2 or track.has_rested:
        return False
    interval_s = track.history[-1].time_s - track.history[-2].time_s
    if view.is_in_region(track.center + track.velocity * (config.exit_lead_s + interval_s)):
        return False
    # An item that is being taken away has rested, or starts in the middle or near its exit.
    first_offset = convert_to_edges(track.first_box).mean(axis=0) - view.region_center
    return bool(first_offset @ track.velocity < 0) and (
        track.relative_displacement >= config.relative_match_distance
    )


def is_plausible_clipped_item(track: Track, config: TrackingConfig) -> bool:
    """Whether an unknown object that the view's border cuts is an item, and not a seam or an arm.

    It rests, or it travels along one border as on the outer lane of a belt.
    """
    return track.rest_duration_s >= config.clipped_rest_s or _travels_along_border(track)


def _travels_along_border(track: Track) -> bool:
    if track.clipped_edges.all(axis=0).any():
        return False
    is_free_axis = ~track.clipped_edges.any(axis=0)
    return bool((np.abs(track.history[-1].displacement / track.scale) * is_free_axis).max() >= 1)
