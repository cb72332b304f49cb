"""Live display of a capture source at its own frame rate, or of its error and recovery actions."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QResizeEvent
from PySide6.QtWidgets import QStackedLayout, QWidget

from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.errors import SortsightError
from desktop.live.capture.frame_grabber import CaptureState, CaptureStatus, FrameGrabber
from desktop.live.capture.sources import Frame, list_cameras, parse_source
from desktop.live.capture.video_player import VideoPlayer
from desktop.live.region import WHOLE_FRAME, Region
from desktop.live.tracking.motion import downsample_frame, has_pixel_change
from desktop.ui.camera.canvas import RegionCanvas
from desktop.ui.widgets.controls import Button, Label
from desktop.ui.widgets.layouts import create_column, create_frame, create_row
from desktop.ui.widgets.messages import MessageAction, MessagePanel

STATUS_POLL_INTERVAL_MS = 200
"""A failed source delivers no frame that could trigger an update, so its status is polled."""
SWITCH_TIMEOUT_S = 0.2
"""Wait for the previous capture thread when switching sources; short, since it blocks the GUI."""
STOP_TIMEOUT_S = 1.0
"""Longer on stop, since another page or program may open the camera next."""
STATIC_SCENE_FRAME_COUNT = 60
"""Frames without motion (2 s at 30 fps) after which the scene is considered static."""
STATIC_SCENE_REDRAW_STRIDE = 3
"""Only sensor noise changes in a static scene, so drawing every third frame saves CPU unseen."""
BANNER_MAX_WIDTH_PX = 400


class CameraPreview(QWidget):
    """Owns the `FrameGrabber` of the source that it displays."""

    frame_received = Signal()
    region_changed = Signal()
    """Emitted for a drag by the user, not for `set_region`."""
    grabber_changed = Signal()
    _frame_available = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.grabber: FrameGrabber | None = None
        self.extra_actions: Sequence[MessageAction] = ()
        """Offered in `message_panel` after Retry."""
        self._address: str | None = None
        self._frame: Frame | None = None
        self._displayed_status: CaptureStatus | None = None
        self._stopping_grabbers: list[FrameGrabber] = []
        """Grabbers whose threads had not ended at the last timeout."""
        self._is_signal_pending = False
        self._motion_reference: ImageArray | None = None
        self._static_frame_count = 0
        self._create_widgets()
        self._status_timer = QTimer(self, interval=STATUS_POLL_INTERVAL_MS)
        self._status_timer.timeout.connect(self._update_status)
        self._frame_available.connect(self._show_latest_frame, Qt.ConnectionType.QueuedConnection)
        self.canvas.region_dragged.connect(self.region_changed)
        self.stop()

    def _create_widgets(self) -> None:
        self.canvas = RegionCanvas()
        self.message_panel = MessagePanel()
        self.status_label = Label(wrap=True)
        self.retry_button = Button("Retry", self._on_retry_clicked)
        banner_layout = create_row(6, self.status_label, self.retry_button, margin=8)
        banner_layout.setStretch(1, 1)
        self._banner = create_frame(banner_layout, "card")
        self._banner.setCursor(Qt.CursorShape.ArrowCursor)
        self._banner.setMaximumWidth(BANNER_MAX_WIDTH_PX)
        centered_row = create_row(None, self._banner, None)
        centered_row.setStretch(1, 100)
        self._banner_layout = create_column(None, centered_row, None, margin=12)
        self.canvas.setLayout(self._banner_layout)
        self._banner.hide()
        self._stack = QStackedLayout(self)
        self._stack.addWidget(self.message_panel)
        self._stack.addWidget(self.canvas)

    @property
    def region(self) -> Region | None:
        return self.canvas.region

    @property
    def is_live(self) -> bool:
        return self.grabber is not None and self.grabber.status.state is CaptureState.LIVE

    @property
    def player(self) -> VideoPlayer | None:
        return self.grabber.player if self.grabber else None

    def set_region(self, region: Region | None) -> None:
        self.canvas.region = region
        self.canvas.update()

    def set_mirrored(self, mirrored: bool) -> None:
        self.canvas.is_flipped = mirrored
        self._draw_frame()

    def capture_region(self) -> ImageArray | None:
        """Return an unmirrored RGB copy of the latest frame's region, or None if not live."""
        if self._frame is None or not self.is_live:
            return None
        return (self.region or WHOLE_FRAME).crop(self._frame.bgr)[..., ::-1].copy()

    def open_source(self, address: str | None) -> None:
        """Start capturing from `address`, or from the first camera if it is None."""
        self._release_grabber(SWITCH_TIMEOUT_S)
        self._address = address
        try:
            source = parse_source(address) if address else next(iter(list_cameras()), None)
        except SortsightError as error:
            self._show_message("No picture", str(error))
        else:
            if source is None:
                hint = "Plug one in, or use a video or a stream."
                self._show_message("No camera found", hint, icon="camera")
            else:
                self.grabber = FrameGrabber(source, self._notify_frame_available)
                self._status_timer.start()
                self._update_status()
        self.grabber_changed.emit()

    def stop(self) -> None:
        """Release the source and end its capture thread."""
        self._release_grabber(STOP_TIMEOUT_S)
        self._show_message("The camera is off", "", icon="camera", retry_text="Start")
        self.grabber_changed.emit()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.stop()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._draw_frame()

    def _reopen_source(self) -> None:
        self.open_source(self._address)

    def _on_retry_clicked(self) -> None:
        if self.player and self.player.is_at_end:
            self.player.play()
        else:
            self._reopen_source()

    def _release_grabber(self, timeout_s: float) -> None:
        self._status_timer.stop()
        grabbers = self._stopping_grabbers + ([self.grabber] if self.grabber else [])
        self._stopping_grabbers = [
            grabber for grabber in grabbers if not grabber.stop(timeout_s / len(grabbers))
        ]
        self.grabber = self._frame = self._displayed_status = None
        self.canvas.set_image(None)

    def _show_message(
        self, title: str, text: str, *, icon: str = "warning", retry_text: str = "Retry"
    ) -> None:
        actions = [(retry_text, self._reopen_source), *self.extra_actions]
        self.message_panel.show_message(title, text, actions, icon)
        self._stack.setCurrentWidget(self.message_panel)

    def _notify_frame_available(self) -> None:
        """Runs on the capture thread. Signals are coalesced, so a busy GUI queues at most one."""
        if not self._is_signal_pending:
            self._is_signal_pending = True
            self._frame_available.emit()

    def _show_latest_frame(self) -> None:
        self._is_signal_pending = False
        frame = self.grabber.latest_frame if self.grabber else None
        if frame is None or frame is self._frame:
            return
        self._frame = frame
        self._update_status()
        self._stack.setCurrentWidget(self.canvas)
        self.canvas.object_overlay.frame_time_s = frame.time_s
        is_paused = self.player is not None and self.player.is_paused
        if self.canvas.image is None or is_paused or self._should_redraw(frame):
            self._draw_frame()
        self.frame_received.emit()

    def _should_redraw(self, frame: Frame) -> bool:
        """Update the motion state with `frame`, and throttle redrawing in a static scene."""
        if not self.isVisible():
            return False
        downsampled, reference = downsample_frame(frame.bgr), self._motion_reference
        if reference is None or has_pixel_change(downsampled, reference):
            self._motion_reference, self._static_frame_count = downsampled, 0
        self._static_frame_count += 1
        return (
            self._static_frame_count < STATIC_SCENE_FRAME_COUNT
            or self._static_frame_count % STATIC_SCENE_REDRAW_STRIDE == 0
        )

    def _draw_frame(self) -> None:
        if self._frame is not None:
            self.canvas.show_frame(self._frame.bgr)

    def _update_status(self) -> None:
        if self.grabber is None or (status := self.grabber.status) == self._displayed_status:
            return
        self._displayed_status = status
        self._banner.setVisible(status.state is not CaptureState.LIVE)
        # At the top, it leaves the objects of a video's last frame in view.
        self._banner_layout.setStretch(0, 0 if status.state is CaptureState.ENDED else 1)
        self.canvas.is_dimmed = status.state in (CaptureState.DOWN, CaptureState.FROZEN)
        self.canvas.update()
        self.status_label.setText(status.message)
        self.retry_button.setText("Play again" if self.player else "Retry")
        if status.state is CaptureState.OPENING:
            self.message_panel.show_message(status.message, icon="camera")
            self._stack.setCurrentWidget(self.message_panel)
        elif self.grabber.latest_frame is None:
            self._show_message("No picture", status.message)
