"""Runs a `Station` on a worker thread, so that inference never blocks the preview."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QObject, Qt, Signal

from desktop.live.capture.frame_grabber import FrameGrabber
from desktop.live.events import Event
from desktop.live.outputs.group import OutputGroup
from desktop.live.station import Station
from desktop.live.tracking.frame_processor import FrameResult, PipelineSettings, TrackedObject
from desktop.ui.jobs import format_error


@dataclass(frozen=True, slots=True)
class FrameSummary:
    """A `FrameResult` without its image, which would pile up while the GUI thread is busy."""

    time_s: float
    is_played: bool
    """False for a seek's preroll, and for a paused frame whose labels are updated."""
    objects: tuple[TrackedObject, ...]
    events: tuple[Event, ...]


class StationRunner(QObject):
    """Public signals are emitted on the GUI thread, and never for a station that was stopped."""

    frame_processed = Signal(object)
    """A `FrameSummary`."""
    failed = Signal(str)
    """The station raised an exception and was stopped."""
    _callback_posted = Signal(object)

    def __init__(
        self, parent: QObject, output_group: OutputGroup, on_result: Callable[[FrameResult], object]
    ) -> None:
        """`on_result` is called for each frame, on the station's thread."""
        super().__init__(parent)
        self._on_result = on_result
        self._output_group = output_group
        self._station: Station | None = None
        self._grabber: FrameGrabber | None = None
        self._thread: threading.Thread | None = None
        self._stop_event = threading.Event()
        self._callback_posted.connect(self._invoke_callback, Qt.ConnectionType.QueuedConnection)

    def configure_station(
        self, grabber: FrameGrabber | None, settings: PipelineSettings | None
    ) -> None:
        """Start or reconfigure the station. Stop it if `grabber` or `settings` is None."""
        if self._station and settings and grabber is self._grabber:
            is_restarted = self._station.reconfigure(settings)
            if is_restarted and grabber and grabber.player and not grabber.player.is_playing:
                grabber.player.repeat_preroll()
            return
        self._stop_station()
        if grabber and settings:
            self._start_station(grabber, settings)

    def _start_station(self, grabber: FrameGrabber, settings: PipelineSettings) -> None:
        stop_event = self._stop_event = threading.Event()

        def post_to_gui_thread[T](callback: Callable[[T], object], argument: T) -> None:
            self._callback_posted.emit(lambda: stop_event.is_set() or callback(argument))

        def on_result(result: FrameResult) -> None:
            frame = result.frame
            is_played = not (frame.is_preroll or result.is_repeated)
            summary = FrameSummary(frame.time_s, is_played, result.objects, result.events)
            post_to_gui_thread(self.frame_processed.emit, summary)
            if not result.is_repeated:
                self._on_result(result)

        def run_station() -> None:
            try:
                if grabber.player:
                    station.play_video(grabber.player, stop_event)
                else:
                    station.run(grabber, stop_event)
            except Exception as error:
                post_to_gui_thread(self._on_station_failed, format_error(error))

        station = self._station = Station(settings, self._output_group, on_result=on_result)
        self._grabber = grabber
        if grabber.player:
            grabber.player.set_subscribed(True)
        self._thread = threading.Thread(target=run_station, name="sortsight-station", daemon=True)
        self._thread.start()

    def _stop_station(self) -> None:
        self._stop_event.set()
        if self._thread:
            self._thread.join()
        if self._grabber and self._grabber.player:
            self._grabber.player.set_subscribed(False)
        self._station = self._grabber = self._thread = None

    def _invoke_callback(self, callback: Callable[[], object]) -> None:
        callback()

    def _on_station_failed(self, message: str) -> None:
        self._stop_station()
        self.failed.emit(message)
