"""The live pipeline: motion gate, detector, tracker, classifier and events."""

import math
import time
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import Box, ScoredBox
from desktop.engine.inference.catalog import HAND_DETECTOR
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.detector import Detector
from desktop.engine.inference.main_object import open_default_detector
from desktop.engine.inference.metadata import Mode
from desktop.engine.inference.results import Result
from desktop.live.capture.sources import Frame
from desktop.live.events import Event, ReferenceTime
from desktop.live.region import WHOLE_FRAME, Region
from desktop.live.tracking.classification import CropClassifier
from desktop.live.tracking.config import DEFAULT_CONFIG, TrackingConfig
from desktop.live.tracking.crossing import CrossingEstimator, estimate_crossing_time
from desktop.live.tracking.decisions import Decision, EventDetector
from desktop.live.tracking.item_events import ItemEventDetector
from desktop.live.tracking.label_events import LabelEventDetector
from desktop.live.tracking.motion import downsample_frame, has_pixel_change
from desktop.live.tracking.region_proposals import RegionProposer, verify_large_boxes
from desktop.live.tracking.track import Track
from desktop.live.tracking.tracker import Tracker
from desktop.live.tracking.view import View

WHOLE_VIEW = ScoredBox(Box(0.0, 0.0, 1.0, 1.0), 1.0)


@dataclass(frozen=True)
class PipelineSettings:
    classifier: Classifier
    region: Region = WHOLE_FRAME
    mode: Mode | None = None
    """None selects the model's own."""
    detector: Detector | None = None
    """None selects the bundled detector for the mode. Mode `scene` uses none."""

    @property
    def effective_mode(self) -> Mode:
        return self.mode or self.classifier.info.mode


@dataclass(frozen=True, slots=True)
class TrackedObject:
    track_id: int
    box: Box
    """In fractions of the unmirrored frame, at the frame's time."""
    velocity: tuple[float, float]
    """In fractions of the frame per second."""
    result: Result | None
    """None until the classifier has answered."""


@dataclass(frozen=True, slots=True)
class FrameResult:
    frame: Frame
    objects: tuple[TrackedObject, ...]
    """Oldest first."""
    events: tuple[Event, ...]
    is_repeated: bool = False
    """Whether it only updates the labels of the previous result, which has the same frame."""


class FrameProcessor:
    """Decides by frame timestamps alone, so that a video always yields the same events.

    Unless `is_blocking`, the classifier runs on its own thread, and `close` ends that thread.
    """

    def __init__(
        self,
        settings: PipelineSettings,
        *,
        is_blocking: bool = True,
        hand_detector: Detector | None = None,
        config: TrackingConfig = DEFAULT_CONFIG,
    ) -> None:
        mode = settings.effective_mode
        config = _adapt_config(config, mode)
        self.settings, self._config = settings, config
        self._view = View.from_region(settings.region, config)
        self._crop_classifier = CropClassifier(settings.classifier, is_blocking=is_blocking)
        self._detector = (
            None if mode == "scene" else settings.detector or open_default_detector(mode)
        )
        threshold = self._detector.info.threshold if self._detector else 0.0
        self._tracker = Tracker(threshold, config)
        self._proposer = RegionProposer(self._view, threshold, config) if mode == "items" else None
        self._event_detector = self._create_event_detector(hand_detector)
        self._crossing_estimators: list[CrossingEstimator] = []
        self.last_frame: Frame | None = None
        self._now_s, self._update_time_s = 0.0, -math.inf
        self._keyframe_thumbnail: ImageArray | None = None
        self._detections: list[ScoredBox] = []

    def set_classifier(self, classifier: Classifier, *, is_new_model: bool) -> None:
        """A new model classifies the objects in view again, which gives none a second event."""
        self._crop_classifier.set_classifier(classifier, is_new_model=is_new_model)

    def process_frame(self, frame: Frame) -> FrameResult:
        monotonic_time_s = time.monotonic()
        if self.last_frame:
            interval_s = max(frame.time_s - self.last_frame.time_s, 0.0)
            self._now_s += min(interval_s, self._config.max_frame_interval_s)
        self.last_frame = frame
        if not self._is_update_due():
            return self._create_result(frame, self._event_detector.collect_decisions())
        self._update_time_s = self._now_s
        bgr_view = self._view.box.crop_image(frame.bgr)
        thumbnail = downsample_frame(bgr_view)
        detections = self._detect_objects(bgr_view, thumbnail)
        if self._proposer:
            detections = verify_large_boxes(
                detections, thumbnail, self._tracker.background, self._now_s, self._config
            )
            detections = self._proposer.update(detections, thumbnail, self._now_s)
        tracks = self._tracker.update(detections, self._now_s, thumbnail)
        decisions = self._event_detector.update(tracks, frame.bgr, self._now_s)
        return self._create_result(frame, decisions, monotonic_time_s)

    def collect_events(self) -> FrameResult | None:
        """Return the events that the classifier has completed since the last frame, if any."""
        decisions = self._event_detector.collect_decisions()
        if not decisions or self.last_frame is None:
            return None
        return self._create_result(self.last_frame, decisions)

    def repeat_last_frame(self) -> FrameResult | None:
        """Return the last frame's objects as the current classifier labels them."""
        if self.last_frame is None:
            return None
        decisions = self._event_detector.collect_decisions()
        return replace(self._create_result(self.last_frame, decisions), is_repeated=True)

    def close(self) -> None:
        self._crop_classifier.close()

    def _create_event_detector(self, hand_detector: Detector | None) -> EventDetector:
        view, crop_classifier, config = self._view, self._crop_classifier, self._config
        match self.settings.effective_mode:
            case "gestures":
                crop_hand = partial(view.crop_object, mode="gestures")
                return LabelEventDetector(crop_classifier, crop_hand, view, config)
            case "scene":
                return LabelEventDetector(
                    crop_classifier, lambda frame, _: view.box.crop_image(frame), view, config
                )
            case "items":
                detector = hand_detector or Detector.open(HAND_DETECTOR)
                return ItemEventDetector(
                    self._tracker,
                    crop_classifier,
                    lambda frame: detector.detect(view.box.crop_image(frame), bgr=True),
                    view,
                    config,
                )

    def _is_update_due(self) -> bool:
        elapsed_s, config = self._now_s - self._update_time_s, self._config
        tracks = [track for track in self._tracker.tracks if track.is_visible]
        is_steady = tracks and all(track.is_confirmed and not track.is_at_rest for track in tracks)
        is_urgent = any(
            track.detection_count == 1
            or track.relative_speed * elapsed_s >= config.max_relative_step
            for track in tracks
        )
        if is_urgent:
            return elapsed_s >= config.min_detection_interval_s
        if is_steady:
            return elapsed_s >= config.steady_detection_interval_s
        return elapsed_s >= config.detection_interval_s

    def _detect_objects(self, bgr_view: ImageArray, thumbnail: ImageArray) -> list[ScoredBox]:
        """The motion gate: while no pixel changes, the previous detections are repeated."""
        if self._detector is None:
            return [WHOLE_VIEW]
        keyframe_thumbnail = self._keyframe_thumbnail
        if keyframe_thumbnail is None or has_pixel_change(thumbnail, keyframe_thumbnail):
            min_score = self._config.weak_score_ratio * self._detector.info.threshold
            self._detections = self._detector.detect(bgr_view, bgr=True, min_score=min_score)
            self._keyframe_thumbnail = thumbnail
        return self._detections

    def _create_result(
        self, frame: Frame, decisions: list[Decision], update_monotonic_s: float | None = None
    ) -> FrameResult:
        """`update_monotonic_s` is when the frame was received, if it updated the tracks."""
        events = tuple(self._create_event(frame, decision) for decision in decisions)
        if events or update_monotonic_s is not None:
            self._update_crossings(frame, update_monotonic_s or time.monotonic())
        objects = tuple(
            self._describe_object(track)
            for track in self._tracker.tracks
            if track.is_confirmed
            and self._update_time_s - track.last_seen_s <= self._config.tentative_timeout_s
            and self._event_detector.is_displayed(track)
        )
        return FrameResult(frame, objects, events)

    def _describe_object(self, track: Track) -> TrackedObject:
        is_moving = not track.is_at_rest or track.relative_speed > self._config.min_relative_speed
        box = track.predict_box(self._now_s) if is_moving else track.box
        velocity_x, velocity_y = (track.velocity * self._view.box[2:] * is_moving).tolist()
        return TrackedObject(
            track.track_id,
            self._view.convert_to_frame(box),
            (velocity_x, velocity_y),
            self._event_detector.get_result(track),
        )

    def _create_event(self, frame: Frame, decision: Decision) -> Event:
        reference_time = ReferenceTime(time.monotonic())
        if self.settings.effective_mode == "items":
            self._crossing_estimators.append(CrossingEstimator(decision, reference_time))
        return Event(
            datetime.now().astimezone(),
            frame.time_s,
            decision.classification.result,
            decision.classification.bgr_crop[..., ::-1].copy(),
            decision.track.track_id,
            self._view.convert_to_frame(decision.track.box),
            reference_time=reference_time,
        )

    def _update_crossings(self, frame: Frame, monotonic_time_s: float) -> None:
        view_size_px = self._view.get_size_px(frame.bgr)
        for estimator in self._crossing_estimators:
            crossing_s = estimate_crossing_time(
                estimator.track, self._view.region_center, view_size_px, self._config
            )
            estimator.update(crossing_s, self._now_s, monotonic_time_s)
        self._crossing_estimators = [
            estimator
            for estimator in self._crossing_estimators
            if not estimator.is_finished and estimator.track in self._tracker.tracks
        ]


def _adapt_config(config: TrackingConfig, mode: Mode) -> TrackingConfig:
    if mode == "items":
        return config
    # A hand or a scene that changes its appearance is still the same one.
    config = replace(config, min_replaced_distance=math.inf)
    if mode == "scene":
        return replace(config, view_margin=0, relative_view_margin=0)
    timeout_s = config.hand_timeout_s
    return replace(config, lost_timeout_s=timeout_s, occluded_timeout_s=timeout_s)
