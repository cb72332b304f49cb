"""Handles items so large that the detector sees little or nothing of their outline."""

import math
from collections.abc import Sequence

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import ScoredBox
from desktop.live.tracking.appearance import (
    Background,
    compute_changed_fraction,
    compute_patch_distance,
)
from desktop.live.tracking.config import TrackingConfig
from desktop.live.tracking.geometry import (
    compute_area,
    compute_intersection_area,
    convert_to_box,
    convert_to_edges,
)
from desktop.live.tracking.track import RegionProposal
from desktop.live.tracking.view import View


def verify_large_boxes(
    detections: Sequence[ScoredBox],
    thumbnail: ImageArray,
    background: Background | None,
    time_s: float,
    config: TrackingConfig,
) -> list[ScoredBox]:
    """Turn each large box without an outline into a proposal, or drop it.

    Unless its pixels have changed, it is a wall, a table or the belt. At the start, none have.
    """
    is_startup = background is None or time_s - background.start_time_s <= config.startup_s
    verified = []
    for detection in detections:
        box = detection.box
        border_count = sum(min(edge, 1 - edge) < config.large_border_width for edge in box.corners)
        if compute_area(box) < config.min_large_area or border_count <= 1:
            verified.append(detection)
        elif is_startup or (background and background.is_covered(thumbnail, box)):
            verified.append(RegionProposal(box, detection.score))
    return verified


class RegionProposer:
    """Proposes while the region is still, has no detection, and is unlike its empty state."""

    def __init__(self, view: View, score_threshold: float, config: TrackingConfig) -> None:
        self._view = view
        self._box = convert_to_box(view.region_edges)
        self._score_threshold = score_threshold
        self._config = config
        self._previous_thumbnail: ImageArray | None = None
        self._empty_thumbnail: ImageArray | None = None
        self._detection_time_s = -math.inf
        self._proposal_start_s: float | None = None

    def update(
        self, detections: Sequence[ScoredBox], thumbnail: ImageArray, time_s: float
    ) -> list[ScoredBox]:
        """Return `detections`, or a proposal in place of the weak ones inside the region."""
        previous_thumbnail, self._previous_thumbnail = self._previous_thumbnail, thumbnail
        start_s, self._proposal_start_s = self._proposal_start_s, None
        inside = [
            detection
            for detection in detections
            if self._view.is_in_region(convert_to_edges(detection.box).mean(axis=0))
        ]
        if any(detection.score >= self._score_threshold for detection in inside):
            self._detection_time_s = time_s
        # The detector may miss every item in one frame.
        is_detected = time_s - self._detection_time_s <= self._config.tentative_timeout_s
        if previous_thumbnail is None or is_detected:
            return list(detections)
        if self._compare_region(previous_thumbnail, thumbnail) > self._config.max_held_distance:
            return list(detections)
        start_s = time_s if start_s is None else start_s
        is_filled = self._is_filled(thumbnail, inside)
        is_lasting = time_s - start_s > self._config.max_proposal_s
        if is_lasting or (self._empty_thumbnail is None and not is_filled):
            self._empty_thumbnail = thumbnail
        if is_lasting or not is_filled:
            return list(detections)
        self._proposal_start_s = start_s
        outside = [detection for detection in detections if detection not in inside]
        return [*outside, RegionProposal(self._box, self._score_threshold)]

    def _is_filled(self, thumbnail: ImageArray, weak_detections: Sequence[ScoredBox]) -> bool:
        config = self._config
        if self._empty_thumbnail is None:  # At the start, a weak box is the only evidence.
            min_area = config.min_filled_fraction * compute_area(self._box)
            return any(
                compute_intersection_area(detection.box, self._box) >= min_area
                for detection in weak_detections
            )
        if self._compare_region(self._empty_thumbnail, thumbnail) <= config.max_same_distance:
            return False
        fraction = compute_changed_fraction(self._box, self._empty_thumbnail, thumbnail, config)
        return fraction >= config.min_filled_fraction

    def _compare_region(self, thumbnail: ImageArray, other_thumbnail: ImageArray) -> float:
        return compute_patch_distance(thumbnail, self._box, other_thumbnail, self._box)
