"""Buttons, keyboard shortcuts and a line edit that assign a corrected label."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QRectF, QStringListModel, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QCompleter, QGridLayout, QSizePolicy, QWidget

from desktop.engine.data.labels import normalize_label
from desktop.engine.inference.results import Result
from desktop.ui.label_slots import DIGIT_KEYS, get_label_slots
from desktop.ui.theme import (
    create_font,
    get_contrasting_text_color,
    get_label_color,
    get_theme_colors,
)
from desktop.ui.widgets.controls import Button, Label, add_shortcut, create_line_edit
from desktop.ui.widgets.layouts import create_column, create_row
from desktop.ui.widgets.text import escape_tooltip

REPEAT_KEY = "R"
"""Assigns the label that was last typed."""
BUTTON_COLUMN_COUNT = 2


class LabelButton(Button):
    """Shows a shortcut key on a badge in the label's color, followed by the label."""

    def __init__(self, shortcut_key: str) -> None:
        super().__init__()
        self.shortcut_key, self.label, self._color = shortcut_key, "", QColor()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def set_label(self, label: str, model_labels: Sequence[str]) -> None:
        """An empty `label` hides the button."""
        self.label, self._color = label, get_label_color(label, model_labels)
        self.setAccessibleName(f"Correct to {label}")
        self.setToolTip(escape_tooltip(f"Correct to {label} ({self.shortcut_key})"))
        self.setVisible(bool(label))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        badge_rect = QRectF(6, self.height() / 2 - 10, 20, 20)
        text_rect = QRectF(self.rect()).adjusted(33, 0, -4, 0)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self._color)
            painter.drawRoundedRect(badge_rect, 5, 5)
            painter.setFont(create_font(12, bold=True))
            painter.setPen(get_contrasting_text_color(self._color))
            painter.drawText(badge_rect, Qt.AlignmentFlag.AlignCenter, self.shortcut_key)
            painter.setFont(create_font())
            painter.setPen(QColor(get_theme_colors().text))
            elided_label = painter.fontMetrics().elidedText(
                self.label, Qt.TextElideMode.ElideMiddle, int(text_rect.width())
            )
            painter.drawText(text_rect, Qt.AlignmentFlag.AlignVCenter, elided_label)


class CorrectionPanel(QWidget):
    """Up to ten labels each have a fixed digit key. With more, digits map to the top-k labels."""

    correction_requested = Signal(object)
    """The label to assign, or None to remove the correction."""

    def __init__(self) -> None:
        super().__init__()
        self._labels: Sequence[str] = ()
        self._last_typed_label = ""
        self.heading_label = Label("Correct to", "section")
        self.remove_button = Button(
            "",
            lambda: self.correction_requested.emit(None),
            "quiet",
            icon="close",
            tooltip="Remove the correction (Backspace)",
        )
        self.undo_button = Button(
            role="quiet", icon="undo", tooltip="Undo the last correction (Ctrl+Z)"
        )
        self.label_buttons = [self._create_label_button(key) for key in DIGIT_KEYS + REPEAT_KEY]
        self._button_grid = QGridLayout()
        self._button_grid.setSpacing(6)
        self._completion_model = QStringListModel(self)
        self.label_edit = create_line_edit("Another or a new label (L)")
        self._install_completer()
        add_shortcut(self, "L", self.label_edit.setFocus)
        add_shortcut(self, "Backspace", self.remove_button.click)
        add_shortcut(self, "Ctrl+Z", self.undo_button.click)
        header_row = create_row(
            self.heading_label, None, self.remove_button, self.undo_button, spacing=0
        )
        self.setLayout(create_column(header_row, self._button_grid, self.label_edit, spacing=6))

    def _create_label_button(self, shortcut_key: str) -> LabelButton:
        button = LabelButton(shortcut_key)
        button.setParent(self)
        button.clicked.connect(partial(self._on_label_button_activated, button))
        add_shortcut(self, shortcut_key, partial(self._on_label_button_activated, button))
        return button

    def _install_completer(self) -> None:
        completer = QCompleter(self._completion_model, self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        self.label_edit.setCompleter(completer)
        # Queued, so that the slot runs after the completer has written to the line edit.
        for signal in (self.label_edit.returnPressed, completer.activated):
            signal.connect(self._on_label_submitted, Qt.ConnectionType.QueuedConnection)

    def set_labels(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._completion_model.setStringList(list(labels))

    def show_result(self, result: Result, selected_count: int) -> None:
        for button, label in zip(self.label_buttons, self._map_keys_to_labels(result), strict=True):
            self._button_grid.removeWidget(button)
            button.set_label(label, self._labels)
        for index, button in enumerate(button for button in self.label_buttons if button.label):
            self._button_grid.addWidget(button, *divmod(index, BUTTON_COLUMN_COUNT))
        self.heading_label.setText(
            f"Correct {selected_count:,} pictures to" if selected_count > 1 else "Correct to"
        )
        self.remove_button.setEnabled(selected_count > 1 or bool(result.correction))
        self.remove_button.setVisible(self.remove_button.isEnabled())

    def _map_keys_to_labels(self, result: Result) -> list[str]:
        """Return one label per digit key, then the repeat key's label. "" marks an unused key."""
        has_fixed_keys = len(self._labels) <= len(DIGIT_KEYS)
        if has_fixed_keys:
            labels_by_slot = {slot: label for label, slot in get_label_slots(self._labels).items()}
        else:
            labels_by_slot = dict(enumerate(guess.label for guess in result.top))
        labels = [labels_by_slot.get(slot, "") for slot in range(len(DIGIT_KEYS))]
        is_repeat_redundant = has_fixed_keys and self._last_typed_label in labels
        return [*labels, "" if is_repeat_redundant else self._last_typed_label]

    def _on_label_button_activated(self, button: LabelButton, *_: object) -> None:
        if button.label:
            self.correction_requested.emit(button.label)

    def _on_label_submitted(self) -> None:
        text = " ".join(self.label_edit.text().split())
        if not text:
            return
        known_labels = self._completion_model.stringList()
        matches = (
            label for label in known_labels if normalize_label(label) == normalize_label(text)
        )
        self._last_typed_label = text if text in known_labels else next(matches, text)
        if self._last_typed_label not in known_labels:
            self._completion_model.setStringList([*known_labels, self._last_typed_label])
        self.label_edit.clear()
        self.correction_requested.emit(self._last_typed_label)
