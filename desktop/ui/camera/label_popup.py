"""The popup in which the user picks or types the label of one event."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QHideEvent, QImage, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QFrame, QWidget

from desktop.engine.data.labels import normalize_label
from desktop.engine.inference.results import Result, Status
from desktop.ui.camera.event_tile import TILE_SIZE_PX, EventTile, paint_thumbnail
from desktop.ui.folder.correction_panel import CorrectionPanel
from desktop.ui.label_slots import DIGIT_KEYS
from desktop.ui.widgets.controls import ElidedLabel, Label
from desktop.ui.widgets.layouts import create_column, create_row
from desktop.ui.widgets.text import format_result

WIDTH_PX = 320
ANCHOR_SPACING_PX = 6


def check_label(label: str) -> str:
    """Return the reason that `label` cannot be taught, or ""."""
    if normalize_label(label) == Status.UNSURE.value:
        return f"“{label}” is the model's answer for what it does not know. Type another label."
    return ""


class _RankedCorrectionPanel(CorrectionPanel):
    """With more labels than digit keys, those after the best guesses go to other labels."""

    def _map_keys_to_labels(self, result: Result) -> list[str]:
        if len(self._labels) <= len(DIGIT_KEYS):
            return super()._map_keys_to_labels(result)
        guesses = [guess.label for guess in result.top if guess.label in self._labels]
        # From the end, because the labels that the user has added are last.
        labels = list(dict.fromkeys([*guesses, *reversed(self._labels)]))[: len(DIGIT_KEYS)]
        return labels + [""] * (len(self.label_buttons) - len(labels))


class _Thumbnail(QWidget):
    def __init__(self, image: QImage) -> None:
        super().__init__()
        self._image = image
        self.setFixedSize(TILE_SIZE_PX, TILE_SIZE_PX)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            paint_thumbnail(painter, QRectF(self.rect()), self._image)


class LabelPopup(QFrame):
    """Has its own thumbnail, because the tile moves as events arrive. Deleted when it closes."""

    label_selected = Signal(str)
    closed = Signal()

    def __init__(self, parent: QWidget, tile: EventTile, labels: Sequence[str]) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setProperty("role", "popup")
        self.setAccessibleName("Correct the event")
        self.setFixedWidth(WIDTH_PX)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        result = tile.entry.result
        self.error_label = Label(role="danger", wrap=True)
        self.panel = _RankedCorrectionPanel()
        summary = create_column(
            None,
            Label("What is this?", "heading"),
            ElidedLabel(f"The model said: {format_result(result)}", "muted"),
            None,
            spacing=2,
        )
        header = create_row(_Thumbnail(tile.thumbnail), summary, spacing=12)
        self.setLayout(create_column(header, self.panel, self.error_label, spacing=6, margin=12))
        self.panel.set_labels(labels)
        self.panel.show_result(result, selected_count=1)
        self.panel.label_edit.setPlaceholderText("Or type any label")
        self.panel.correction_requested.connect(self._on_label_selected)
        panel = self.panel
        for widget in (panel.heading_label, panel.remove_button, panel.undo_button):
            widget.hide()
        self.error_label.hide()

    def show_at(self, anchor: QRect) -> None:
        """Open above the global `anchor` or, without the room, below it, within the window."""
        self.adjustSize()
        parent = self.parentWidget()
        assert parent is not None
        bounds = parent.window().geometry().intersected(parent.screen().availableGeometry())
        top = anchor.top() - ANCHOR_SPACING_PX - self.height()
        if top < bounds.top():
            top = min(anchor.bottom() + ANCHOR_SPACING_PX, bounds.bottom() - self.height())
        left = min(anchor.left(), bounds.right() - self.width() - ANCHOR_SPACING_PX)
        self.move(QPoint(max(left, bounds.left()), max(top, bounds.top())))
        self.show()
        self.setFocus()

    def event(self, event: QEvent) -> bool:
        is_override = event.type() == QEvent.Type.ShortcutOverride
        if is_override and isinstance(event, QKeyEvent) and _is_label_text(event.text()):
            event.accept()  # The panel has shortcuts for letters, with which a label may start.
            return True
        return super().event(event)

    def hideEvent(self, event: QHideEvent) -> None:
        self.closed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if _is_label_text(event.text()) and not self.panel.label_edit.hasFocus():
            self.panel.label_edit.setFocus()
            QApplication.sendEvent(self.panel.label_edit, event)
        else:
            super().keyPressEvent(event)

    def _on_label_selected(self, label: str | None) -> None:
        if label is None:
            return
        if error := check_label(label):
            self.error_label.setText(error)
            self.error_label.show()
        else:
            self.close()
            self.label_selected.emit(label)


def _is_label_text(text: str) -> bool:
    """Whether a key with `text` starts a typed label."""
    return bool(text.strip()) and text.isprintable() and text not in DIGIT_KEYS
