"""The event strip with its hints, which moves to the side panel in a short window."""

from PySide6.QtWidgets import QBoxLayout, QWidget

from desktop.engine.inference.metadata import Mode
from desktop.ui.camera.event_strip import RecentEventStrip
from desktop.ui.widgets.controls import Label
from desktop.ui.widgets.layouts import create_column

CORRECTION_HINT = "Wrong? Click it to correct it (C)"
PLACEHOLDER_BY_MODE: dict[Mode, str] = {
    "items": "Each item is counted once, and shows here. Click a wrong one to correct it.\n"
    "Drag on the picture to watch only a part of it.",
    "gestures": "Hold up a gesture. Each is counted once, and shows here.",
    "scene": "Each stable change of the label is counted, and shows here.",
}


class StripSection(QWidget):
    def __init__(self, strip: RecentEventStrip) -> None:
        super().__init__()
        self._strip, self._hint_label = strip, Label(role="small")
        self._is_hidden_if_empty = False
        self.setLayout(create_column(self._hint_label, strip, spacing=4))

    def set_mode(self, mode: Mode) -> None:
        self._strip.set_placeholder_text(PLACEHOLDER_BY_MODE[mode])

    def move_to_layout(self, layout: QBoxLayout, *, is_hidden_if_empty: bool) -> None:
        self._is_hidden_if_empty = is_hidden_if_empty
        if layout.indexOf(self) < 0:
            layout.addWidget(self)
        self.refresh_widgets()

    def refresh_widgets(self) -> None:
        has_tiles = bool(self._strip.tiles)
        self.setVisible(has_tiles or not self._is_hidden_if_empty)
        # The label keeps its height, so that the first event does not resize the preview.
        self._hint_label.setText(CORRECTION_HINT if has_tiles else "")
