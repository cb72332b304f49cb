"""The start screen, with an entry point to each of the three pages."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QLayout, QWidget

from desktop.engine.inference.classifier import Classifier
from desktop.ui.widgets.controls import Button, Label
from desktop.ui.widgets.icons import IconWidget
from desktop.ui.widgets.layouts import clear_layout, create_column, create_frame, create_row
from desktop.ui.widgets.text import format_label_list

MAX_LISTED_LABEL_COUNT = 6
"""Keeps the model summary on one line."""
MAX_DIRECTORY_NAME_WIDTH_PX = 110
"""The recent directories must fit in one row at the minimum window width."""
MIN_TALL_HEIGHT_PX = 440
"""On a shorter screen, the cards omit their icons."""
TALL_CARD_HEIGHT_PX, SHORT_CARD_HEIGHT_PX = 232, 168
CARD_WIDTH_PX = 238


class WelcomeScreen(QWidget):
    recent_directory_selected = Signal(Path)

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.folder_button = Button("Open a folder…", role="primary")
        self.camera_button = Button("Start the camera")
        self.teach_button = Button("Teach a model")
        self.model_summary_label = Label(role="muted", wrap=True)
        self._recent_layout = create_row(spacing=2)
        labels = (Label("What would you like to sort?", "display"), self.model_summary_label)
        for label in labels:
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        card_row = self._create_card_row()
        recent_row = create_row(None, self._recent_layout, None)
        layout = create_column(None, *labels, 20, card_row, 12, recent_row, None)
        layout.setContentsMargins(16, 8, 16, 8)
        self.setLayout(layout)

    def resizeEvent(self, event: QResizeEvent) -> None:
        is_tall = self.height() >= MIN_TALL_HEIGHT_PX
        for card in self._cards:
            card.findChildren(IconWidget)[0].setVisible(is_tall)
            card.setFixedHeight(TALL_CARD_HEIGHT_PX if is_tall else SHORT_CARD_HEIGHT_PX)

    def show_model(self, classifier: Classifier | None) -> None:
        self.model_summary_label.setText(
            f"The {classifier.path.stem} model knows "
            f"{format_label_list(classifier.info.labels, MAX_LISTED_LABEL_COUNT)}.\n"
            "Your pictures stay on this computer."
            if classifier
            else "No model is open. Choose one at the top, or teach your own."
        )

    def show_recent_directories(self, directories: Sequence[Path]) -> None:
        clear_layout(self._recent_layout)
        if directories:
            self._recent_layout.addWidget(Label("Recent  ", "muted"))
        for directory in directories:
            self._recent_layout.addWidget(self._create_recent_button(directory))

    def _create_recent_button(self, directory: Path) -> Button:
        elided_name = self.fontMetrics().elidedText(
            directory.name, Qt.TextElideMode.ElideMiddle, MAX_DIRECTORY_NAME_WIDTH_PX
        )
        return Button(
            elided_name,
            lambda: self.recent_directory_selected.emit(directory),
            "quiet",
            icon="folder",
            tooltip=str(directory),
        )

    def _create_card_row(self) -> QLayout:
        folder_card = _create_card(
            "folder",
            "A folder of pictures",
            "Label every picture, correct the misses, and sort them. Or drop a folder here.",
            self.folder_button,
        )
        camera_card = _create_card(
            "camera",
            "Things before a camera",
            "Name and count each item live, from a camera, a video or a stream.",
            self.camera_button,
        )
        teach_card = _create_card(
            "teach",
            "Something of your own",
            "Show it ten examples of each class, and it learns them in seconds.",
            self.teach_button,
        )
        self._cards = (folder_card, camera_card, teach_card)
        return create_row(None, *self._cards, None, spacing=16)


def _create_card(icon: str, title: str, description: str, button: Button) -> QFrame:
    labels = (Label(title, "heading"), Label(description, "muted", wrap=True))
    layout = create_column(IconWidget(icon, 22), 6, *labels, None, button, spacing=6, margin=18)
    card = create_frame(layout, "card")
    card.setFixedWidth(CARD_WIDTH_PX)
    return card
