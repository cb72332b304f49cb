"""Runs the station without a window, for `watch`."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from desktop.engine.common.errors import SortsightError
from desktop.engine.common.formatting import format_count
from desktop.live.capture.frame_grabber import CaptureState, FrameGrabber
from desktop.live.capture.live_capture import READ_TIMEOUT_MS
from desktop.live.capture.sources import Source, SourceError, SourceKind
from desktop.live.capture.video_files import DamagedVideoError, read_video
from desktop.live.config import StationConfig
from desktop.live.events import Event
from desktop.live.outputs.base import ConnectionState, Output
from desktop.live.outputs.group import OutputGroup, check_outputs
from desktop.live.outputs.registry import OUTPUT_SPECS
from desktop.live.recording import VideoRecorder
from desktop.live.station import Station, wait_until
from desktop.live.tracking.frame_processor import FrameResult, PipelineSettings


class _StatusReporter:
    """Reports each change of the source's or an output's status once."""

    def __init__(self, output_group: OutputGroup, on_message: Callable[[str], object]) -> None:
        self.frame_grabber: FrameGrabber | None = None
        self._output_group = output_group
        self._on_message = on_message
        self._last_messages: dict[str, str] = {}

    def report_changes(self) -> None:
        if grabber := self.frame_grabber:
            message = grabber.status.message or f"Watching {grabber.source.name}."
            self._report_if_changed("source", message)
        for key, output in self._output_group.active_outputs.items():
            if (status := output.status).state is not ConnectionState.CONNECTING:
                message = f"{OUTPUT_SPECS[key].title} output is {status.state}: {status.detail}"
                self._report_if_changed(key, message)

    def _report_if_changed(self, key: str, message: str) -> None:
        if self._last_messages.get(key) != message:
            self._last_messages[key] = message
            self._on_message(message)


def run_headless(
    source: Source,
    settings: PipelineSettings,
    config: StationConfig,
    stop_event: threading.Event,
    *,
    on_event: Callable[[Event], object],
    on_message: Callable[[str], object],
    video_path: Path | None = None,
) -> None:
    """Run until a video ends or `stop_event` is set. No output starts before the first frame.

    Every frame of a video file is processed, at decoding speed. A damaged one is read to its
    end, and then raises `DamagedVideoError`. `video_path` receives the annotated frames.
    """
    output_group, category_counts = OutputGroup(), Counter[str]()
    reporter = _StatusReporter(output_group, on_message)
    recorder = VideoRecorder(video_path, source) if video_path else None

    def handle_result(frame_result: FrameResult) -> None:
        for event in frame_result.events:
            category_counts[event.category] += 1
            on_event(event)
        if recorder:
            recorder.write_frame(frame_result)

    station = Station(settings, output_group, on_result=handle_result)
    _check_config(config, settings.classifier.info.labels, on_message)
    damage_error = None
    with ExitStack() as stack:
        if recorder:
            stack.callback(recorder.close)
        if source.kind is SourceKind.FILE:
            frames = stack.enter_context(closing(read_video(source, on_message)))
            frame = next(frames, None)
        else:
            frame_grabber = reporter.frame_grabber = FrameGrabber(source)
            stack.callback(frame_grabber.stop, READ_TIMEOUT_MS / 1000)
            _wait_for_first_frame(frame_grabber, stop_event)
        stack.callback(output_group.close)
        output_group.configure(config)
        started_outputs = output_group.active_outputs
        if source.kind is SourceKind.FILE:
            station.wait_for_outputs(stop_event)
            try:
                while frame and not stop_event.is_set():
                    reporter.report_changes()
                    station.process_frame(frame)
                    frame = next(frames, None)
            except DamagedVideoError as error:
                damage_error = error
            wait_until(lambda: not output_group.has_scheduled_payloads, stop_event)
        else:
            station.run(frame_grabber, stop_event, reporter.report_changes)
    on_message(_format_summary(category_counts))
    _report_dropped_events(started_outputs, on_message)
    if damage_error:
        raise damage_error


def _check_config(
    config: StationConfig, labels: Sequence[str], on_message: Callable[[str], object]
) -> None:
    check_outputs(config)
    for section in config.sections.values():
        section.check_labels(labels)
        if warning := section.get_label_warning(labels):
            on_message(warning)


def _wait_for_first_frame(frame_grabber: FrameGrabber, stop_event: threading.Event) -> None:
    wait_until(lambda: frame_grabber.status.state is not CaptureState.OPENING, stop_event)
    if frame_grabber.latest_frame is None and not stop_event.is_set():
        raise SourceError(frame_grabber.status.message)


def _format_summary(category_counts: Counter[str]) -> str:
    details = ", ".join(f"{count:,} {name}" for name, count in category_counts.most_common())
    return format_count(category_counts.total(), "item") + (f": {details}" if details else "")


def _report_dropped_events(
    outputs: Mapping[str, Output[Any]], on_message: Callable[[str], object]
) -> None:
    """Dropped events are an error for an output that queues while down, since data was lost."""
    for key, output in outputs.items():
        if output.dropped_count:
            event_count_text = format_count(output.dropped_count, "event")
            message = f"{OUTPUT_SPECS[key].title} output missed {event_count_text}."
            if output.queues_while_down:
                raise SortsightError(f"{message} {output.status.detail}")
            on_message(message)
