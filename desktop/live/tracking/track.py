"""One object's state over time: its box, its size, its velocity and whether it is at rest."""

import math
import statistics
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import Box, ScoredBox
from desktop.live.tracking.config import TrackingConfig
from desktop.live.tracking.geometry import (
    Edges,
    Vector,
    compute_median_of_three,
    convert_to_box,
    convert_to_edges,
)

MIN_SCALE = 0.02
"""The jitter of a box does not shrink with its size below this fraction of the view."""
MIN_SCORE_WEIGHT = 0.2
"""The score is the mean of about the last five detections."""


@dataclass(frozen=True, slots=True)
class TrackSample:
    time_s: float
    displacement: Vector
    """Since the first detection. Unlike the box's center, it is right while the box is clipped."""
    size: tuple[float, float] | None
    """None if the box is clipped."""


@dataclass(frozen=True, slots=True)
class RegionProposal(ScoredBox):
    """A large box that may be mere scenery, so that only a conclusive label counts."""


def find_clipped_edges(edges: Edges, config: TrackingConfig) -> NDArray[np.bool_]:
    return np.abs(edges - 0.5) >= 0.5 - config.border_width


class Track:
    """A constant-velocity model that tolerates boxes that are clipped, partly hidden or merged.

    Coordinates are fractions of the view. Only the tracker modifies a track.
    """

    def __init__(
        self,
        track_id: int,
        detection: ScoredBox,
        time_s: float,
        velocity: Vector,
        config: TrackingConfig,
    ) -> None:
        self.track_id = track_id
        self.first_box = self.box = detection.box
        """`box` is the latest detection."""
        self.is_proposal = isinstance(detection, RegionProposal)
        self.extent = convert_to_edges(detection.box)
        """The estimated edges of the whole object, which may be hidden or outside the view."""
        self.clipped_edges = find_clipped_edges(self.extent, config)
        self.velocity = velocity
        """Per second."""
        self.score = detection.score
        self.detection_count = 1
        self.hit_count = 0
        """A hit is a detection that is strong enough to confirm the track."""
        self.first_seen_s = self.last_seen_s = self.last_hit_s = self.rest_start_s = time_s
        self.has_rested = False
        self.parent_ids: set[int] = set()
        """The earlier tracks that the first detection overlapped, as a part of them would."""
        self.is_visible = True
        """Whether the latest update found the object."""
        self.thumbnail: ImageArray | None = None
        """The view at the latest detection."""
        self.rest_thumbnail: ImageArray | None = None
        """The view when the object had just come to rest."""
        self.prior_thumbnails: tuple[ImageArray, ...] = ()
        """The view shortly before the first detection, oldest first."""
        self.history = deque([TrackSample(time_s, np.zeros(2), self._measure_size())])
        self._rest_extent = self.extent
        self._config = config

    @property
    def is_confirmed(self) -> bool:
        return self.hit_count >= self._config.min_hit_count

    @property
    def is_clipped(self) -> bool:
        return bool(self.clipped_edges.any())

    @property
    def rest_duration_s(self) -> float:
        return self.last_seen_s - self.rest_start_s

    @property
    def is_at_rest(self) -> bool:
        return self.rest_duration_s >= self._config.min_rest_s

    @property
    def center(self) -> Vector:
        return np.asarray((self.extent[0] + self.extent[1]) / 2)

    @property
    def scale(self) -> Vector:
        """The unit of relative distances: the size, raised across a thin object."""
        size = self.extent[1] - self.extent[0]
        return np.asarray(np.maximum(size, max(math.sqrt(size[0] * size[1]), MIN_SCALE)))

    @property
    def relative_speed(self) -> float:
        """In sizes per second."""
        return math.hypot(*(self.velocity / self.scale))

    @property
    def relative_displacement(self) -> float:
        """The distance from the first detection, in sizes."""
        return math.hypot(*(self.history[-1].displacement / self.scale))

    def predict_box(self, time_s: float) -> Box:
        """Return the latest detection, moved to `time_s` and clipped to the view."""
        shift = self.velocity * (time_s - self.last_seen_s)
        return convert_to_box((convert_to_edges(self.box) + shift).clip(0, 1))

    def add_detection(self, detection: ScoredBox, time_s: float) -> None:
        edges, elapsed_s = convert_to_edges(detection.box), time_s - self.last_seen_s
        self.box, self.clipped_edges = detection.box, find_clipped_edges(edges, self._config)
        self.is_proposal = isinstance(detection, RegionProposal)
        shift = self._measure_shift(self.extent, edges, self.velocity * elapsed_s)
        if elapsed_s > 0:
            smoothing_weight = 1 - math.exp(-elapsed_s / self._config.velocity_smoothing_s)
            weight = max(smoothing_weight, 1 / self.detection_count)
            self.velocity = self.velocity + weight * (shift / elapsed_s - self.velocity)
        displacement = self.history[-1].displacement + shift
        self.history.append(TrackSample(time_s, displacement, self._measure_size()))
        while self.history[0].time_s < time_s - self._config.history_s:
            self.history.popleft()
        self.extent = self._estimate_extent(edges, self.center + shift)
        self.detection_count += 1
        score_weight = max(1 / self.detection_count, MIN_SCORE_WEIGHT)
        self.score += score_weight * (detection.score - self.score)
        self.last_seen_s, self.is_visible = time_s, True
        self.has_rested |= self.is_at_rest
        drift = self._measure_shift(self._rest_extent, self.extent, np.zeros(2)) / self.scale
        if math.hypot(*drift) > self._config.relative_rest_distance:
            self._rest_extent, self.rest_start_s = self.extent, time_s

    def mark_unchanged(self, time_s: float) -> None:
        """The detector missed the object, but its pixels are as they were."""
        self.last_seen_s, self.is_visible, self.velocity = time_s, True, np.zeros(2)

    def _measure_size(self) -> tuple[float, float] | None:
        return None if self.is_clipped else (self.box.width, self.box.height)

    def _measure_shift(self, before: Edges, after: Edges, expected_shift: Vector) -> Vector:
        """Opposite edges vote with `expected_shift`, so that a change of size is no motion."""
        is_clipped = find_clipped_edges(before, self._config) | find_clipped_edges(
            after, self._config
        )
        shifts = after - before
        low_shift, high_shift = np.where(is_clipped, shifts[::-1], shifts)
        shift = compute_median_of_three(low_shift, high_shift, expected_shift)
        return np.where(is_clipped.all(axis=0), expected_shift, shift)

    def _estimate_extent(self, edges: Edges, predicted_center: Vector) -> Edges:
        size = edges[1] - edges[0]
        if sizes := [sample.size for sample in self.history if sample.size]:
            size = np.maximum(size, list(map(statistics.median, zip(*sizes, strict=True))))
        center = compute_median_of_three(edges[0] + size / 2, edges[1] - size / 2, predicted_center)
        return np.array([center - size / 2, center + size / 2])
