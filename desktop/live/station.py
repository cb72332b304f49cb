"""The sorting station, with the start-up steps that the window and `watch` share."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from copy import replace
from functools import partial

from desktop.live.capture.frame_grabber import FrameGrabber
from desktop.live.capture.sources import Frame
from desktop.live.capture.video_player import VideoPlayer
from desktop.live.live_classifier import LiveClassifierLoader
from desktop.live.outputs.group import OutputGroup
from desktop.live.tracking.frame_processor import FrameProcessor, FrameResult, PipelineSettings

FRAME_TIMEOUT_S = 0.1
"""Bounds the time until a stop request is noticed while no frames arrive."""
POLL_INTERVAL_S = 0.01


def wait_until(condition: Callable[[], bool], stop_event: threading.Event) -> None:
    """Block until `condition()` is true or `stop_event` is set."""
    # `stop_event.wait` would hold a lock that a signal handler needs in order to set the event.
    while not (condition() or stop_event.is_set()):
        time.sleep(POLL_INTERVAL_S)


class Station:
    """Processes frames and sends their events to `output_group`.

    `on_result` is called for each frame, on the processing thread.
    """

    def __init__(
        self,
        settings: PipelineSettings,
        output_group: OutputGroup,
        *,
        on_result: Callable[[FrameResult], object],
    ) -> None:
        self._output_group = output_group
        self._on_result = on_result
        self._requested_settings = self._applied_settings = settings
        self._processor: FrameProcessor | None = None
        self._classifier_loader = LiveClassifierLoader()
        self._is_blocking = True

    def reconfigure(self, settings: PipelineSettings) -> bool:
        """Takes effect at the next frame. Any thread may call it.

        Returns whether the tracking restarts, in which case the items in view count again.
        """
        previous_settings, self._requested_settings = self._requested_settings, settings
        return not _can_keep_tracks(previous_settings, settings)

    def wait_for_outputs(self, stop_event: threading.Event) -> None:
        """An output that is still connecting would drop the event of the first item."""
        wait_until(lambda: self._output_group.is_ready, stop_event)

    def process_frame(self, frame: Frame) -> None:
        """Waits for the classifier, except within `run`. A seek restarts the tracking."""
        last_frame = self._processor.last_frame if self._processor else None
        is_rewound = last_frame is not None and (
            frame.time_s < last_frame.time_s or frame.segment_index != last_frame.segment_index
        )
        frame_result = self._prepare_processor(is_rewound=is_rewound).process_frame(frame)
        self._publish_result(frame_result)

    def play_video(self, player: VideoPlayer, stop_event: threading.Event) -> None:
        """Process every frame of a subscribed `player`, which waits, until `stop_event` is set."""
        self.wait_for_outputs(stop_event)
        with closing(self):
            while not stop_event.is_set():
                player.consume_frame(self.process_frame, FRAME_TIMEOUT_S)
                if not player.is_playing:
                    self._relabel_last_frame()

    def run(
        self,
        frame_grabber: FrameGrabber,
        stop_event: threading.Event,
        on_poll: Callable[[], object] = lambda: None,
    ) -> None:
        """Process the latest frame until `stop_event` is set. Older frames are skipped.

        `on_poll` is called after each frame, and every `FRAME_TIMEOUT_S` without one.
        """
        self._is_blocking = False
        self._prepare_processor()
        self.wait_for_outputs(stop_event)
        previous_frame = None
        with closing(self):
            while not stop_event.is_set():
                if frame := frame_grabber.wait_for_frame(previous_frame, FRAME_TIMEOUT_S):
                    self.process_frame(frame)
                    previous_frame = frame
                else:
                    self._publish_pending_events()
                on_poll()

    def close(self) -> None:
        """End the worker threads. `run` and `play_video` call it."""
        self._classifier_loader.close()
        if self._processor:
            self._processor.close()

    def _publish_result(self, frame_result: FrameResult) -> None:
        if frame_result.frame.is_preroll:
            frame_result = replace(frame_result, events=())
        classifier = self._applied_settings.classifier
        labels, name = classifier.info.labels, classifier.path.stem
        for event in frame_result.events:
            self._output_group.send_event(replace(event, model_labels=labels, model_name=name))
        self._on_result(frame_result)

    def _relabel_last_frame(self) -> None:
        """A paused video has no next frame at which a new classifier would take effect."""
        settings, applied_settings = self._requested_settings, self._applied_settings
        is_due = settings is not applied_settings and _can_keep_tracks(applied_settings, settings)
        if is_due and (frame_result := self._prepare_processor().repeat_last_frame()):
            self._publish_result(frame_result)

    def _publish_pending_events(self) -> None:
        """The classifier may answer after the last frame, or between the frames of a slow one."""
        if self._processor and (frame_result := self._processor.collect_events()):
            self._publish_result(frame_result)

    def _prepare_processor(self, *, is_rewound: bool = False) -> FrameProcessor:
        """Runs on the processing thread, because opening a model would block the caller's."""
        settings, processor = self._requested_settings, self._processor
        can_keep_tracks = not is_rewound and (
            settings is self._applied_settings or _can_keep_tracks(self._applied_settings, settings)
        )
        get_classifier = partial(self._classifier_loader.get_classifier, settings.classifier)
        if processor and can_keep_tracks:
            is_new_model = settings.classifier.model is not self._applied_settings.classifier.model
            processor.set_classifier(get_classifier(is_blocking=False), is_new_model=is_new_model)
        else:
            if processor:
                processor.close()
            live_settings = replace(settings, classifier=get_classifier(is_blocking=True))
            processor = FrameProcessor(live_settings, is_blocking=self._is_blocking)
        self._processor, self._applied_settings = processor, settings
        return processor


def _can_keep_tracks(first: PipelineSettings, second: PipelineSettings) -> bool:
    """A model with none of the other's labels has another task, for which no item has counted."""
    first_key, second_key = (
        (settings.region, settings.effective_mode, settings.detector)
        for settings in (first, second)
    )
    first_labels, second_labels = first.classifier.info.labels, second.classifier.info.labels
    return first_key == second_key and not set(first_labels).isdisjoint(second_labels)
