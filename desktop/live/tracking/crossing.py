"""Estimates when a counted object passes the region's middle, from which `delay_s` counts."""

import math

import numpy as np

from desktop.live.events import ReferenceTime
from desktop.live.tracking.config import TrackingConfig
from desktop.live.tracking.decisions import Decision
from desktop.live.tracking.geometry import Vector
from desktop.live.tracking.track import Track

MIN_SAMPLE_COUNT = 2


def fit_uniform_motion(track: Track, config: TrackingConfig) -> tuple[Vector, Vector] | None:
    """Return the latest center and the velocity, or None unless the track moves uniformly."""
    if track.rest_duration_s > config.history_s:  # Saves the fit in a still scene.
        return None
    start_s = track.last_seen_s - config.path_window_s
    samples = [sample for sample in track.history if sample.time_s >= start_s]
    if len(samples) < MIN_SAMPLE_COUNT or samples[0].time_s == samples[-1].time_s:
        return None
    times_s = np.array([sample.time_s for sample in samples]) - track.last_seen_s
    centers = np.array([sample.displacement for sample in samples])
    centers += track.center - samples[-1].displacement
    velocity, center = np.polyfit(times_s, centers, 1)
    distance = math.hypot(*(velocity * times_s[0] / track.scale))
    residuals = (centers - center - np.outer(times_s, velocity)) / track.scale
    is_uniform = math.sqrt(np.mean(residuals**2)) <= config.max_path_deviation * distance
    if distance < config.relative_rest_distance or not is_uniform:
        return None
    return center, velocity


def estimate_crossing_time(
    track: Track, middle: Vector, view_size_px: Vector, config: TrackingConfig
) -> float | None:
    """Return when `track` is nearest to `middle`, or None unless it moves uniformly."""
    if (motion := fit_uniform_motion(track, config)) is None:
        return None
    center, velocity = motion
    velocity_px, offset_px = velocity * view_size_px, (middle - center) * view_size_px
    return track.last_seen_s + float(offset_px @ velocity_px / (velocity_px @ velocity_px))


class CrossingEstimator:
    """Refines an event's `ReferenceTime` for as long as its object approaches the middle."""

    def __init__(self, decision: Decision, reference_time: ReferenceTime) -> None:
        self.track = decision.track
        self.is_finished = False
        self._reference_time = reference_time
        # Only an item on a belt can have passed the middle before it was seen.
        self._earliest_s = self.track.first_seen_s if decision.is_in_hand else -math.inf
        self._is_approaching = False

    def update(self, crossing_s: float | None, time_s: float, monotonic_time_s: float) -> None:
        """`crossing_s` and `time_s` are on the frames' clock."""
        if crossing_s is None or crossing_s < self._earliest_s:
            if self._is_approaching:  # It has stopped short of the middle.
                self._reference_time.monotonic_time_s = monotonic_time_s
            self._is_approaching = False
        else:
            self._reference_time.monotonic_time_s = monotonic_time_s + crossing_s - time_s
            self._is_approaching = crossing_s > time_s
            self.is_finished = not self._is_approaching
        self._earliest_s = -math.inf if self._is_approaching else time_s
