"""Camera preview that captures examples for a class at a fixed interval."""

import time

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from desktop.ui.camera.preview import CameraPreview
from desktop.ui.camera.source_selector import SourceSelector
from desktop.ui.settings import load_settings
from desktop.ui.widgets.controls import Button, Label
from desktop.ui.widgets.layouts import create_column, create_row

IMAGES_PER_RECORDING = 20
"""A recording ends by itself after 5 s, so that the user's hands are free for the object."""
CAPTURE_INTERVAL_S = 0.25
"""Consecutive frames would be near-duplicates."""
WARM_UP_S = 1.0
"""A camera's first frames are dark, until its auto-exposure converges."""
PREVIEW_HEIGHT_TO_WIDTH = 0.62
"""Between 16:9 and 4:3, so that neither is letterboxed much."""
MIN_PREVIEW_HEIGHT_PX = 110
"""Fits the message panel that is shown while the camera is off."""
RESERVED_HEIGHT_PX = 240
"""For the other widgets of the side panel, which must stay in view on a small screen."""
RECORDING_COLOR = "#C62828"
IDLE_HINT = "Drag on the picture to record only a part of it."
RECORDING_HINT = "Turn it and move it, so that examples differ."


class ExampleRecorder(QWidget):
    image_captured = Signal(str, object)
    """The label, and an RGB image of shape (height, width, 3)."""
    state_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.recording_label: str | None = None
        """The class being recorded, or None when idle."""
        self._captured_count = 0
        self._next_capture_s: float | None = None
        """In `time.monotonic` seconds. None until the first frame starts the warm-up."""
        self.source_selector, self.preview = SourceSelector(), CameraPreview()
        self.stop_button = Button(
            "", self.stop_camera, "quiet", icon="close", tooltip="Switch it off"
        )
        self.hint_label = Label(role="small", wrap=True)
        self.preview.extra_actions = [("Open a video…", self.source_selector.prompt_for_video)]
        self.source_selector.source_selected.connect(self.preview.open_source)
        self.preview.frame_received.connect(self._capture_if_due)
        self.preview.grabber_changed.connect(self._on_grabber_changed)
        source_row = create_row(self.source_selector, self.stop_button, spacing=4)
        source_row.setStretch(0, 1)
        self.setLayout(create_column(source_row, self.preview, self.hint_label))
        self.stop_camera()

    @property
    def source_address(self) -> str | None:
        return self.preview.grabber.source.address if self.preview.grabber else None

    def toggle_recording(self, label: str) -> None:
        if label == self.recording_label:
            self.stop_recording()
            return
        was_live = self.preview.is_live
        if not was_live:
            self.start_camera()
        if self.preview.grabber is not None:
            self.recording_label, self._captured_count = label, 0
            self._next_capture_s = 0.0 if was_live else None
            self._update_display()

    def stop_recording(self) -> None:
        self.recording_label = None
        self._update_display()

    def suggest_source(self, address: str | None) -> None:
        """Preselect `address` without opening it, unless a source is already open."""
        if address and not self.source_address:
            self.source_selector.set_current_source(address)

    def start_camera(self) -> None:
        self.preview.open_source(self.source_selector.get_current_address())

    def stop_camera(self) -> None:
        self.preview.stop()
        actions = [("Switch it on", self.start_camera), *self.preview.extra_actions]
        self.preview.message_panel.show_message("The camera is off", "", actions, "camera")

    def fit_preview(self, panel_width_px: int, panel_height_px: int) -> None:
        """Size the preview for a side panel that also holds the training panel."""
        height_px = round(PREVIEW_HEIGHT_TO_WIDTH * panel_width_px)
        height_px = min(height_px, panel_height_px - RESERVED_HEIGHT_PX)
        self.hint_label.setVisible(height_px >= MIN_PREVIEW_HEIGHT_PX)
        self.preview.setFixedHeight(max(height_px, MIN_PREVIEW_HEIGHT_PX))

    def _on_grabber_changed(self) -> None:
        grabber = self.preview.grabber
        if grabber:
            self.source_selector.set_current_source(grabber.source.address)
            self.preview.set_mirrored(load_settings().camera_mirrored)
        self.stop_button.setVisible(grabber is not None)
        self.stop_recording()

    def _capture_if_due(self) -> None:
        now_s = time.monotonic()
        if self._next_capture_s is None:
            self._next_capture_s = now_s + WARM_UP_S
        if self.recording_label is None or now_s < self._next_capture_s:
            return
        if (image := self.preview.capture_region()) is None:
            return
        self._next_capture_s = now_s + CAPTURE_INTERVAL_S
        self._captured_count += 1
        self.image_captured.emit(self.recording_label, image)
        if self._captured_count == IMAGES_PER_RECORDING:
            self.recording_label = None
        self._update_display()

    def _update_display(self) -> None:
        overlay_text, hint = "", IDLE_HINT if self.source_address else ""
        if self.recording_label:
            overlay_text = f"Recording  {self._captured_count} of {IMAGES_PER_RECORDING}"
            hint = RECORDING_HINT
        self.preview.canvas.set_overlay(overlay_text, QColor(RECORDING_COLOR))
        self.hint_label.setText(hint)
        self.state_changed.emit()
