"""A virtualized grid: painting costs time per visible cell, independent of the item count.

QListView lays out every row again on each insertion, with a call into Python per row.
"""

import math

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from desktop.engine.common.arrays import IntArray
from desktop.ui.theme import get_theme_colors
from desktop.ui.widgets.text import escape_tooltip

CELL_PADDING_PX = 5
SCROLL_STEP_PX = 32
SELECTION_OUTSET_PX = 3
"""The selection outline lies within the cell padding, so it never overlaps a neighbor."""
SELECTION_RADIUS_PX = 11
"""The thumbnail's corner radius plus the outset, so that the corners are concentric."""


class VirtualGrid(QAbstractScrollArea):
    """A scrollable, selectable grid. Subclasses implement `paint_item` and `describe_item`.

    An item is an integer ID, and an index is a position in `items`, which has shape (item_count,).
    """

    selection_changed = Signal()
    """The user or `select_index` changed `current_item` or `selected_items`."""
    activated = Signal()

    def __init__(self, min_cell_width_px: int, caption_height_px: int = 0) -> None:
        super().__init__()
        self.items: IntArray = np.arange(0)
        self.current_item: int | None = None
        self.selected_items: set[int] = set()
        self.caption_height_px = caption_height_px
        self._anchor_item: int | None = None
        self._min_cell_width_px = min_cell_width_px
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalScrollBar().setSingleStep(SCROLL_STEP_PX)
        self.viewport().setAutoFillBackground(False)

    def paint_item(self, painter: QPainter, rect: QRectF, item: int) -> None:
        raise NotImplementedError

    def describe_item(self, item: int) -> str:
        """Return plain text for the tooltip and for screen readers."""
        raise NotImplementedError

    def set_items(self, items: IntArray) -> None:
        """Replace the items, and deselect those that are not in `items`."""
        self.items = items
        selected = np.fromiter(self.selected_items, int, len(self.selected_items))
        self.selected_items = set(selected[np.isin(selected, items)].tolist())
        if self.find_index(self.current_item) is None:
            self.current_item = None
        self._update_scroll_range()

    def find_index(self, item: int | None) -> int | None:
        if item is None:
            return None
        indices = np.flatnonzero(self.items == item)
        return int(indices[0]) if len(indices) else None

    def select_index(self, index: int, *, extend: bool = False) -> None:
        """Select and scroll to `index`, clamped. `extend` selects the range from the anchor."""
        if not len(self.items):
            return
        index = min(max(index, 0), len(self.items) - 1)
        anchor_index = self.find_index(self._anchor_item) if extend else None
        self.current_item = int(self.items[index])
        if anchor_index is None:
            anchor_index, self._anchor_item = index, self.current_item
        first_index, last_index = sorted((anchor_index, index))
        self.selected_items = set(self.items[first_index : last_index + 1].tolist())
        self._scroll_to_index(index)
        self._notify_selection_changed()

    def select_next_item(self) -> None:
        """Select the item after the last selected one, or the last item."""
        indices = np.flatnonzero(np.isin(self.items, list(self.selected_items)))
        if len(indices):
            self.select_index(int(indices[-1]) + 1)

    @property
    def column_count(self) -> int:
        return max(1, self._get_content_width() // self._min_cell_width_px)

    def get_cell_size(self) -> tuple[int, int]:
        """Return (width, height) in pixels, including the padding and the caption."""
        width = self._get_content_width() // self.column_count
        return width, width + self.caption_height_px

    def get_item_rect(self, index: int) -> QRectF:
        """Return the cell without its padding, in viewport coordinates."""
        width, height = self.get_cell_size()
        row, column = divmod(index, self.column_count)
        top = row * height - self.verticalScrollBar().value()
        padding = CELL_PADDING_PX
        return QRectF(column * width, top, width, height).adjusted(
            padding, padding, -padding, -padding
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        scroll_offset, (_, cell_height) = self.verticalScrollBar().value(), self.get_cell_size()
        start_index = scroll_offset // cell_height * self.column_count
        stop_row = math.ceil((scroll_offset + self.viewport().height()) / cell_height)
        stop_index = min(stop_row * self.column_count, len(self.items))
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            # Thumbnails load in LIFO order, so reversing makes the top left cell load first.
            for index in reversed(range(start_index, stop_index)):
                item, rect = int(self.items[index]), self.get_item_rect(index)
                if item in self.selected_items:
                    _paint_selection(painter, rect)
                self.paint_item(painter, rect, item)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_scroll_range()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.find_index_at(event.position().toPoint())
        if index is None:
            return
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.current_item = self._anchor_item = int(self.items[index])
            self.selected_items ^= {self.current_item}
            self._notify_selection_changed()
        else:
            extend = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self.select_index(index, extend=extend)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.find_index_at(event.position().toPoint()) is not None:
            self.activated.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (offset := self._get_index_offsets().get(event.key())) is not None:
            index = self.find_index(self.current_item)
            extend = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self.select_index(0 if index is None else index + offset, extend=extend)
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self.selected_items = set(self.items.tolist())
            self._notify_selection_changed()
        elif event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.activated.emit()
        else:
            event.ignore()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            index = self.find_index_at(event.pos())
            text = "" if index is None else self.describe_item(int(self.items[index]))
            QToolTip.showText(event.globalPos(), escape_tooltip(text), self)
            return True
        return super().viewportEvent(event)

    def _get_index_offsets(self) -> dict[int, int]:
        """Return how far each navigation key moves the current index."""
        _, cell_height = self.get_cell_size()
        items_per_page = self.column_count * max(1, self.viewport().height() // cell_height)
        return {
            Qt.Key.Key_Left: -1,
            Qt.Key.Key_Right: 1,
            Qt.Key.Key_Up: -self.column_count,
            Qt.Key.Key_Down: self.column_count,
            Qt.Key.Key_PageUp: -items_per_page,
            Qt.Key.Key_PageDown: items_per_page,
            Qt.Key.Key_Home: -len(self.items),
            Qt.Key.Key_End: len(self.items),
        }

    def _get_content_width(self) -> int:
        """Always excludes the scroll bar, so that the cells do not resize when it appears."""
        scroll_bar_width = self.verticalScrollBar().sizeHint().width()
        return max(self.width() - scroll_bar_width, 2 * CELL_PADDING_PX + 1)

    def find_index_at(self, point: QPoint) -> int | None:
        width, height = self.get_cell_size()
        row, column = (point.y() + self.verticalScrollBar().value()) // height, point.x() // width
        index = row * self.column_count + column
        return index if column < self.column_count and 0 <= index < len(self.items) else None

    def _scroll_to_index(self, index: int) -> None:
        rect, scroll_bar = self.get_item_rect(index), self.verticalScrollBar()
        overflow = max(rect.bottom() + CELL_PADDING_PX - self.viewport().height(), 0)
        scroll_bar.setValue(round(scroll_bar.value() + min(rect.top() - CELL_PADDING_PX, overflow)))

    def _update_scroll_range(self) -> None:
        _, cell_height = self.get_cell_size()
        content_height = math.ceil(len(self.items) / self.column_count) * cell_height
        self.verticalScrollBar().setRange(0, max(0, content_height - self.viewport().height()))
        self.verticalScrollBar().setPageStep(self.viewport().height())
        self.viewport().update()

    def _notify_selection_changed(self) -> None:
        item = self.current_item
        self.setAccessibleName("" if item is None else self.describe_item(item))
        self.viewport().update()
        self.selection_changed.emit()


def _paint_selection(painter: QPainter, item_rect: QRectF) -> None:
    colors, outset = get_theme_colors(), SELECTION_OUTSET_PX
    painter.setPen(QPen(QColor(colors.accent), 2))
    painter.setBrush(QColor(colors.accent_soft))
    outline = item_rect.adjusted(-outset, -outset, outset, outset)
    painter.drawRoundedRect(outline, SELECTION_RADIUS_PX, SELECTION_RADIUS_PX)
