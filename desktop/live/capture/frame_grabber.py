"""A capture thread that owns a source, keeps its latest frame and reconnects after failures."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum

from desktop.live.capture.cameras import is_permission_pending, request_permission
from desktop.live.capture.live_capture import FREEZE_TIMEOUT_S, read_live_images
from desktop.live.capture.sources import Frame, Source, SourceError, SourceKind
from desktop.live.capture.video_player import VideoPlayer

OPENING_TIMEOUT_S = 60.0
"""Reports a driver that never returns. A slow camera takes 20 s to open."""
RECONNECT_INTERVAL_S = 1.0
PERMISSION_POLL_INTERVAL_S = 0.1


class CaptureState(StrEnum):
    OPENING = "opening"
    LIVE = "live"
    FROZEN = "frozen"
    DOWN = "down"
    """A camera or a stream is reopened automatically; a file is not."""
    ENDED = "ended"


@dataclass(frozen=True)
class CaptureStatus:
    state: CaptureState
    message: str = ""


class FrameGrabber:
    """Starts capturing on construction. A video file is played in real time, by `player`.

    `on_frame` is called on the capture thread and must return quickly. Construct it on the main
    thread, where macOS can prompt for camera access.
    """

    def __init__(self, source: Source, on_frame: Callable[[], None] = lambda: None) -> None:
        self.source = source
        self.latest_frame: Frame | None = None
        self.frame_count = 0
        is_file = source.kind is SourceKind.FILE
        self.player = VideoPlayer(source, self._publish_frame) if is_file else None
        self._on_frame = on_frame
        self._status = CaptureStatus(CaptureState.OPENING, f"Opening {source.name}…")
        self._start_time_s = self._last_frame_time_s = time.monotonic()
        self._frame_condition = threading.Condition()
        self._stop_event = threading.Event()
        self._thread = threading.Thread(
            target=self._run_capture_loop, name="sortsight-capture", daemon=True
        )
        if source.kind is SourceKind.CAMERA:
            request_permission()
        self._thread.start()

    @property
    def status(self) -> CaptureStatus:
        # Computed on the caller's thread, because the capture thread may be blocked in a read.
        status, name = self._status, self.source.name
        idle_time_s = time.monotonic() - self._last_frame_time_s
        if self.source.kind is SourceKind.FILE:
            return status
        if status.state is CaptureState.LIVE and idle_time_s > FREEZE_TIMEOUT_S:
            return CaptureStatus(CaptureState.FROZEN, f"{name} is frozen. Reconnecting…")
        if status.state is CaptureState.OPENING and idle_time_s > OPENING_TIMEOUT_S:
            message = f"{name} does not respond within {OPENING_TIMEOUT_S:g} s."
            return CaptureStatus(CaptureState.DOWN, message)
        return status

    def wait_for_frame(self, previous_frame: Frame | None, timeout_s: float) -> Frame | None:
        """Return the latest frame once it is not `previous_frame`; None on timeout or stop."""
        with self._frame_condition:
            self._frame_condition.wait_for(
                lambda: self.latest_frame is not previous_frame or self._stop_event.is_set(),
                timeout_s,
            )
            return None if self.latest_frame is previous_frame else self.latest_frame

    def stop(self, timeout_s: float = 1.0) -> bool:
        """Return False if the thread is still blocked in the driver; it exits after that call."""
        self._stop_event.set()
        if self.player:
            self.player.stop()
        with self._frame_condition:
            self._frame_condition.notify_all()
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _run_capture_loop(self) -> None:
        while not self._stop_event.is_set():
            try:
                if self.player:
                    self._play_video(self.player)
                else:
                    self._capture_live_frames()
            except SourceError as error:
                self._status = CaptureStatus(CaptureState.DOWN, str(error))
            except Exception as error:  # Its text may contain a stream's password.
                message = f"Cannot read {self.source.name}: unexpected {type(error).__name__}."
                self._status = CaptureStatus(CaptureState.DOWN, message)
            if self.player:
                self.player.wait_for_seek()
            else:
                self._stop_event.wait(RECONNECT_INTERVAL_S)

    def _play_video(self, player: VideoPlayer) -> None:
        warnings: list[str] = []
        if player.play_to_end(warnings.append):
            message = " ".join([f"{self.source.name} has ended.", *warnings])
            self._status = CaptureStatus(CaptureState.ENDED, message)

    def _capture_live_frames(self) -> None:
        while self.source.kind is SourceKind.CAMERA and is_permission_pending():
            if self._stop_event.wait(PERMISSION_POLL_INTERVAL_S):
                return
        previous_image = self.latest_frame.bgr if self.latest_frame else None
        with closing(read_live_images(self.source, self._stop_event, previous_image)) as images:
            for image in images:
                self._publish_frame(Frame(image, time.monotonic() - self._start_time_s))

    def _publish_frame(self, frame: Frame) -> None:
        with self._frame_condition:
            self.latest_frame = frame
            self.frame_count += 1
            self._last_frame_time_s = time.monotonic()
            self._status = CaptureStatus(CaptureState.LIVE)
            self._frame_condition.notify_all()
        if not self._stop_event.is_set():
            self._on_frame()
