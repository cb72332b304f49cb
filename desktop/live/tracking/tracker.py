"""Turns each frame's detections into tracks, one for each object for as long as it is there."""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import ScoredBox
from desktop.live.tracking.appearance import (
    Background,
    compute_patch_distance,
    is_dark,
    is_restored,
    is_vacated,
)
from desktop.live.tracking.association import match_detections
from desktop.live.tracking.config import DEFAULT_CONFIG, TrackingConfig
from desktop.live.tracking.geometry import (
    compute_area,
    compute_containment,
    compute_intersection_area,
    expand_box,
)
from desktop.live.tracking.track import Track


class Tracker:
    """A detection below `score_threshold` can continue a track, as in ByteTrack."""

    def __init__(self, score_threshold: float, config: TrackingConfig = DEFAULT_CONFIG) -> None:
        self.tracks: list[Track] = []
        """Oldest first, including those that are hidden or not yet confirmed."""
        self.background: Background | None = None
        self._score_threshold = score_threshold
        self._min_start_score = config.traveling_score_ratio * score_threshold
        self._config = config
        self._track_ids = count(1)
        self._belt_velocity = np.zeros(2)
        self._vacated_since_s: dict[int, float] = {}

    def update(
        self, detections: Sequence[ScoredBox], time_s: float, thumbnail: ImageArray | None = None
    ) -> list[Track]:
        """Return `tracks`. Without a `thumbnail` of the view, only the boxes are compared."""
        matches = match_detections(
            self.tracks, detections, time_s, thumbnail, self._score_threshold, self._config
        )
        for track_index, track in enumerate(self.tracks):
            if track_index in matches:
                detection = detections[matches[track_index]]
                track.add_detection(detection, time_s)
                self._count_hit(track, detection)
                track.thumbnail = thumbnail
                if track.rest_thumbnail is None or not track.is_at_rest:
                    track.rest_thumbnail = thumbnail
            elif self._is_unchanged(track, thumbnail):
                track.mark_unchanged(time_s)
            else:
                track.is_visible = False
        self._remove_expired_tracks(time_s, thumbnail)
        self._estimate_belt_velocity()
        for detection_index, detection in enumerate(detections):
            if detection_index not in matches.values() and self._may_start_track(detection):
                self._start_track(detection, time_s, thumbnail)
        if thumbnail is not None:
            self.background = self.background or Background(thumbnail, time_s, self._config)
            self.background.update(thumbnail, time_s)
        return self.tracks

    def has_arrived(self, track: Track) -> bool:
        """Whether the object came into view, and was not there before it was first detected."""
        if self.background is None or track.thumbnail is None:
            return True
        if self.background.was_present_at_start(track.thumbnail, track.box):
            return False
        return not track.prior_thumbnails or not all(
            self._shows_object(track, thumbnail) for thumbnail in track.prior_thumbnails
        )

    def is_put_onto(self, track: Track, tray: Track) -> bool:
        """Whether the object came onto a larger one at rest, and is not a part of it."""
        margin = -self._config.min_tray_margin
        interior = expand_box(tray.box, margin * tray.box.width, margin * tray.box.height)
        return (
            tray.is_at_rest
            and tray.rest_start_s < track.first_seen_s
            and math.isclose(
                compute_intersection_area(track.box, interior), compute_area(track.box)
            )
            and (tray.rest_thumbnail is None or not self._shows_object(track, tray.rest_thumbnail))
        )

    def _may_start_track(self, detection: ScoredBox) -> bool:
        if detection.score >= self._score_threshold:
            return True
        return detection.score >= self._min_start_score and not any(
            compute_intersection_area(detection.box, track.box) for track in self.tracks
        )

    def _start_track(
        self, detection: ScoredBox, time_s: float, thumbnail: ImageArray | None
    ) -> None:
        track = Track(next(self._track_ids), detection, time_s, self._belt_velocity, self._config)
        track.thumbnail = thumbnail
        track.prior_thumbnails = self.background.recent_thumbnails if self.background else ()
        track.parent_ids = {
            other.track_id
            for other in self.tracks
            if other.first_seen_s < time_s
            and compute_containment(track.box, other.box) >= self._config.max_separate_overlap
        }
        self._count_hit(track, detection)
        self.tracks.append(track)

    def _count_hit(self, track: Track, detection: ScoredBox) -> None:
        """Motion corroborates a box that is a little too weak: false ones sit on static clutter."""
        is_traveling = (
            detection.score >= self._min_start_score
            and not (track.is_at_rest or track.is_clipped)
            and track.relative_displacement >= 1
        )
        if detection.score >= self._score_threshold or is_traveling:
            track.hit_count, track.last_hit_s = track.hit_count + 1, track.last_seen_s

    def _estimate_belt_velocity(self) -> None:
        """A new track starts with it, which tells an item from its neighbors on a fast belt."""
        if velocities := [
            track.velocity
            for track in self.tracks
            if track.is_visible and track.is_confirmed and not track.is_at_rest
        ]:
            self._belt_velocity = np.median(velocities, axis=0)

    def _shows_object(self, track: Track, thumbnail: ImageArray) -> bool:
        assert track.thumbnail is not None
        distance = compute_patch_distance(track.thumbnail, track.box, thumbnail, track.box)
        return distance <= self._config.max_same_distance

    def _is_unchanged(self, track: Track, thumbnail: ImageArray | None) -> bool:
        if thumbnail is None or not (track.is_confirmed and track.is_at_rest):
            return False
        return self._shows_object(track, thumbnail)

    def _remove_expired_tracks(self, time_s: float, thumbnail: ImageArray | None) -> None:
        self._vacated_since_s = {
            track.track_id: self._vacated_since_s.get(track.track_id, time_s)
            for track in self.tracks
            if thumbnail is not None and self._is_removed(track, thumbnail)
        }
        is_light_off = thumbnail is not None and is_dark(thumbnail, self._config)
        self.tracks = [
            track for track in self.tracks if not self._is_expired(track, time_s, is_light_off)
        ]

    def _is_removed(self, track: Track, thumbnail: ImageArray) -> bool:
        """Whether the position of an object at rest is seen empty."""
        if track.is_visible or not track.is_at_rest or track.thumbnail is None:
            return False
        if is_vacated(track.box, track.thumbnail, thumbnail, self._config):
            return True
        return any(
            is_restored(track.box, prior_thumbnail, thumbnail, self._config)
            for prior_thumbnail in track.prior_thumbnails[-2:]
        )

    def _is_expired(self, track: Track, time_s: float, is_light_off: bool) -> bool:
        config, missing_s = self._config, time_s - track.last_seen_s
        if not track.is_confirmed:
            return missing_s > config.tentative_timeout_s
        if track.track_id in self._vacated_since_s:
            return time_s - self._vacated_since_s[track.track_id] >= config.removed_timeout_s
        if track.is_at_rest:
            return missing_s > config.occluded_timeout_s and not is_light_off
        has_left = not compute_area(track.predict_box(time_s))
        return missing_s > (config.removed_timeout_s if has_left else config.lost_timeout_s)
