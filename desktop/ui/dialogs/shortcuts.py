"""The help dialog that lists the keyboard shortcuts."""

from itertools import starmap

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QFormLayout, QWidget

from desktop.ui.dialogs.base import Dialog
from desktop.ui.widgets.controls import Label
from desktop.ui.widgets.layouts import create_column, create_row

SHORTCUTS_BY_SECTION = {
    "Everywhere": {
        "Ctrl+O": "Open a folder",
        "Ctrl+1": "Folder",
        "Ctrl+2": "Camera",
        "Ctrl+3": "Teach",
        "Ctrl+L": "Choose a model",
        "Ctrl+T": "Teach, on that page",
        "F1": "This list",
        "Ctrl+Q": "Quit",
    },
    "In a folder": {
        "1 to 0": "Correct to that label",
        "L": "Type another label",
        "R": "Repeat the typed label",
        "Backspace": "Remove the correction",
        "Ctrl+Z": "Undo a correction",
        "Space": "Enlarge the picture",
        "W": "Why: the heat map",
        "B": "Show the objects’ boxes",
        "S": "Find similar pictures",
        "Ctrl+F": "Search by name or description",
        "Esc": "Back from similar pictures",
        "C": "My own categories",
        "Ctrl+S": "Sort",
        "Ctrl+E": "Save as CSV",
        "F5": "Read it again",
    },
    "With a camera or a video": {
        "Space": "Stop or pause",
        "M": "Mirror",
        "C": "Correct the latest event",
        "Left": "Back 1 s; 10 s with Shift",
        "Right": "Ahead 1 s; 10 s with Shift",
        "Home": "Back to the start",
    },
}


class ShortcutsDialog(Dialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "Keys", "Close", min_width_px=600)
        general, folder, camera = starmap(_create_section, SHORTCUTS_BY_SECTION.items())
        left_column = create_column(general, camera, spacing=12)
        self.set_content(create_row(left_column, folder, spacing=32))
        self.cancel_button.hide()


def _create_section(heading: str, descriptions: dict[str, str]) -> QFormLayout:
    layout = QFormLayout()
    layout.setHorizontalSpacing(16)
    layout.setVerticalSpacing(6)
    layout.addRow(Label(heading, "heading"))
    for keys, description in descriptions.items():
        # Empty for text that is not a key sequence, such as "1 to 0".
        native_text = QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText)
        layout.addRow(Label(native_text or keys, "muted"), Label(description))
    return layout
