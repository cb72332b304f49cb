"""Modes `gestures` and `scene`: an event at each stable change of a track's label."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.results import Result
from desktop.live.tracking.appearance import compute_patch_distance
from desktop.live.tracking.classification import Classification, CropClassifier
from desktop.live.tracking.config import DEFAULT_CONFIG, TrackingConfig
from desktop.live.tracking.decisions import Decision
from desktop.live.tracking.motion import has_pixel_change
from desktop.live.tracking.track import Track
from desktop.live.tracking.view import View


class LabelDebouncer:
    """Reports a label once it has been held, and again only after another label or emptiness."""

    def __init__(self, config: TrackingConfig = DEFAULT_CONFIG) -> None:
        self._config = config
        self._reported_label: str | None = None
        self._label: str | None = None
        """None stands for an empty scene."""
        self._held_s = 0.0
        self._last_time_s = -math.inf
        self._is_paused = False

    @property
    def is_stable(self) -> bool:
        return not self._is_paused and self._label == self._reported_label

    def rename_label(self, label: str) -> None:
        """A new model has another `label` for the same image, which is no change of the scene."""
        if self._label is not None and self._label == self._reported_label:
            self._label = self._reported_label = label

    def update(self, result: Result, time_s: float) -> bool:
        """Return whether `result`, of the image at `time_s`, completes the hold of a new label."""
        if result.label is None and not result.empty:
            self._is_paused = True
            return False
        elapsed_s = time_s - self._last_time_s
        max_pause_s = self._config.max_unsure_s + self._config.label_interval_s
        if result.label != self._label or (self._is_paused and elapsed_s > max_pause_s):
            self._label, self._held_s = result.label, 0.0
        elif not self._is_paused:
            self._held_s += elapsed_s
        self._last_time_s, self._is_paused = time_s, False
        if self._held_s < self._config.hold_s or self._label == self._reported_label:
            return False
        self._reported_label = self._label
        return self._label is not None


@dataclass
class _LabeledTrack:
    track: Track
    debouncer: LabelDebouncer
    future: Future[Classification] | None = None
    latest: Classification | None = None
    sample_time_s: float = -math.inf
    thumbnail: ImageArray | None = None
    box: Box | None = None
    """`thumbnail` and `box` are those of the latest classification."""
    is_refreshed: bool = False


class LabelEventDetector:
    """Implements `EventDetector`. `crop_track` takes a frame and a box in the view."""

    def __init__(
        self,
        crop_classifier: CropClassifier,
        crop_track: Callable[[ImageArray, Box], ImageArray],
        view: View,
        config: TrackingConfig = DEFAULT_CONFIG,
    ) -> None:
        self._crop_classifier = crop_classifier
        self._crop_track = crop_track
        self._view = view
        self._config = config
        self._states: dict[int, _LabeledTrack] = {}

    def update(
        self, tracks: Sequence[Track], bgr_frame: ImageArray, time_s: float
    ) -> list[Decision]:
        decisions = self.collect_decisions()
        self._states = {
            track.track_id: self._states.get(track.track_id)
            or _LabeledTrack(track, LabelDebouncer(self._config))
            for track in tracks
        }
        for state in self._states.values():
            track = state.track
            if track.is_visible and self.is_displayed(track) and self._is_sample_due(state, time_s):
                state.sample_time_s = time_s
                state.future = self._sample_label(state, bgr_frame)
        return decisions + self.collect_decisions()

    def collect_decisions(self) -> list[Decision]:
        decisions = []
        for state in self._states.values():
            decisions += self._collect_classification(state)
            if state.latest and not state.future and self._crop_classifier.is_stale(state.latest):
                state.future = self._crop_classifier.submit_crop(state.latest.bgr_crop)
                decisions += self._collect_classification(state)
        return decisions

    def is_displayed(self, track: Track) -> bool:
        return self._view.is_in_region(track.center)

    def get_result(self, track: Track) -> Result | None:
        latest = self._states[track.track_id].latest
        return self._crop_classifier.get_result(latest) if latest else None

    def _collect_classification(self, state: _LabeledTrack) -> list[Decision]:
        if not (state.future and state.future.done()):
            return []
        previous, latest = state.latest, state.future.result()
        state.latest, state.future = latest, None
        if previous and previous.model_index != latest.model_index and latest.result.label:
            state.debouncer.rename_label(latest.result.label)
        is_event = state.debouncer.update(latest.result, state.sample_time_s)
        return [Decision(state.track, latest, is_in_hand=True)] if is_event else []

    def _is_sample_due(self, state: _LabeledTrack, time_s: float) -> bool:
        track, config, elapsed_s = state.track, self._config, time_s - state.sample_time_s
        if state.future or track.hit_count < config.min_hit_count - 1:
            return False
        if elapsed_s < config.label_interval_s:
            return False
        if elapsed_s >= config.label_refresh_s or not state.debouncer.is_stable:
            return True
        if state.thumbnail is None or state.box is None or track.thumbnail is None:
            return True
        distance = compute_patch_distance(state.thumbnail, state.box, track.thumbnail, track.box)
        return distance > config.max_held_distance

    def _sample_label(self, state: _LabeledTrack, bgr_frame: ImageArray) -> Future[Classification]:
        """Reuse the latest output if no pixel has changed, after one refresh against blur."""
        track = state.track
        is_static = (
            state.thumbnail is not None
            and track.thumbnail is not None
            and not has_pixel_change(state.thumbnail, track.thumbnail)
        )
        if is_static and state.is_refreshed and state.latest:
            return self._crop_classifier.reuse_output(state.latest)
        state.thumbnail, state.box, state.is_refreshed = track.thumbnail, track.box, is_static
        return self._crop_classifier.submit_crop(self._crop_track(bgr_frame, track.box))
