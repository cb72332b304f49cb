"""The tracked objects as they are displayed: moved to the displayed frame's time, and selected."""

import math

from desktop.engine.inference.boxes import Box
from desktop.live.tracking.frame_processor import TrackedObject

MAX_EXTRAPOLATION_S = 0.6
"""Covers the tracker's lag behind a video. A box stops rather than drift further."""
MAX_AGE_S = 1.0
"""Objects from further away in time, as after a seek, are not displayed."""
SMOOTHING_S = 0.07
"""The time constant with which a box follows a correction by the tracker."""


class ObjectOverlay:
    """Times are on the frames' clock, and boxes are in fractions of the unmirrored frame."""

    def __init__(self) -> None:
        self.frame_time_s = 0.0
        """Of the displayed frame."""
        self.selected_track_id: int | None = None
        self._objects: tuple[TrackedObject, ...] = ()
        self._objects_time_s = self._correction_time_s = 0.0
        self._corrections: dict[int, Box] = {}
        """By track: the displayed box minus the tracker's, at `_correction_time_s`."""

    def set_objects(
        self, objects: tuple[TrackedObject, ...], time_s: float, *, is_smoothed: bool
    ) -> None:
        """If `is_smoothed`, no box jumps: each glides to its new position over the next frames."""
        previous_boxes = {tracked.track_id: self.get_box(tracked) for tracked in self.objects}
        self._objects, self._objects_time_s = objects, time_s
        self._correction_time_s = self.frame_time_s
        self._corrections = {
            tracked.track_id: _add_scaled(previous_box, self._extrapolate_box(tracked), -1)
            for tracked in objects
            if is_smoothed and (previous_box := previous_boxes.get(tracked.track_id))
        }
        if all(tracked.track_id != self.selected_track_id for tracked in objects):
            self.selected_track_id = None

    @property
    def objects(self) -> tuple[TrackedObject, ...]:
        """Oldest first."""
        return self._objects if abs(self.frame_time_s - self._objects_time_s) <= MAX_AGE_S else ()

    @property
    def followed_object(self) -> TrackedObject | None:
        """The selected object, or else the newest one that has a result."""
        selected = [item for item in self.objects if item.track_id == self.selected_track_id]
        classified = [item for item in reversed(self.objects) if item.result]
        return next(iter(selected + classified), None)

    def get_box(self, tracked: TrackedObject) -> Box:
        box = self._extrapolate_box(tracked)
        if correction := self._corrections.get(tracked.track_id):
            elapsed_s = abs(self.frame_time_s - self._correction_time_s)
            return _add_scaled(box, correction, math.exp(-elapsed_s / SMOOTHING_S))
        return box

    def _extrapolate_box(self, tracked: TrackedObject) -> Box:
        elapsed_s = min(self.frame_time_s - self._objects_time_s, MAX_EXTRAPOLATION_S)
        return _add_scaled(tracked.box, Box(*tracked.velocity, 0, 0), elapsed_s)


def _add_scaled(box: Box, offset: Box, factor: float) -> Box:
    return Box(*(value + factor * change for value, change in zip(box, offset, strict=True)))
