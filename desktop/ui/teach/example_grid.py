"""Thumbnail grid for the examples of one class. Grid items are indices into `paths`."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PySide6.QtCore import QMimeData, QPoint, QRectF, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QDrag,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication

from desktop.ui.thumbnails import ThumbnailCache
from desktop.ui.widgets.grid import VirtualGrid

MIN_CELL_WIDTH_PX = 68
THUMBNAIL_SIDE_PX = 80
"""Above `MIN_CELL_WIDTH_PX`, because cells stretch to fill the grid's width."""
MAX_VISIBLE_ROWS = 2
"""Further rows scroll, so that several classes fit on the screen."""
EXAMPLES_MIME_TYPE = "application/x-sortsight-examples"
"""Not a list of URLs, with which a file manager could move the files out of the project."""


def get_dragged_examples(mime_data: QMimeData) -> list[Path]:
    if not mime_data.hasFormat(EXAMPLES_MIME_TYPE):
        return []
    return list(map(Path, json.loads(bytes(mime_data.data(EXAMPLES_MIME_TYPE).data()))))


class ExampleGrid(VirtualGrid):
    delete_pressed = Signal()
    menu_requested = Signal(QPoint)
    """The global position of a context menu for the selected examples."""

    def __init__(self, thumbnail_cache: ThumbnailCache) -> None:
        super().__init__(MIN_CELL_WIDTH_PX)
        self.paths: Sequence[Path] = ()
        self._thumbnail_cache = thumbnail_cache
        self._press_position: QPoint | None = None
        """Set while the left button is down on an example, until a drag starts."""
        thumbnail_cache.thumbnail_loaded.connect(self.viewport().update)

    def set_paths(self, paths: Sequence[Path]) -> None:
        """Display `paths` in reverse order, so that the newest example is first."""
        if paths != self.paths:
            self.paths, self.selected_items = paths, set()
            self.set_items(np.arange(len(paths))[::-1])
            self._update_height()
            self.selection_changed.emit()

    def get_selected_paths(self) -> list[Path]:
        return [self.paths[item] for item in self.selected_items]

    def paint_item(self, painter: QPainter, rect: QRectF, item: int) -> None:
        self._thumbnail_cache.paint_thumbnail(painter, rect, self.paths[item])

    def describe_item(self, item: int) -> str:
        return self.paths[item].name

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._update_height()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Without focus, the event propagates to the parent and scrolls the class list."""
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.delete_pressed.emit()
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A press on a selected example keeps the selection, for a drag or a context menu."""
        position = event.position().toPoint()
        index = self.find_index_at(position)
        if index is None or event.modifiers() or self.items[index] not in self.selected_items:
            super().mousePressEvent(event)
        can_drag = index is not None and event.button() == Qt.MouseButton.LeftButton
        self._press_position = position if can_drag and not event.modifiers() else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (position := self._press_position) is None:
            return
        offset = event.position().toPoint() - position
        if offset.manhattanLength() >= QApplication.startDragDistance():
            self._press_position = None
            self._start_drag(position)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        position, self._press_position = self._press_position, None
        if position is not None and (index := self.find_index_at(position)) is not None:
            self.select_index(index)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if not self.selected_items:
            self.select_index(0)
        position = event.globalPos()
        if event.reason() == QContextMenuEvent.Reason.Keyboard:
            rect = self.get_item_rect(self.find_index(self.current_item) or 0)
            position = self.viewport().mapToGlobal(rect.center().toPoint())
        self.menu_requested.emit(position)

    def _start_drag(self, position: QPoint) -> None:
        rect = self.get_item_rect(self.find_index_at(position) or 0).toRect()
        mime_data, drag = QMimeData(), QDrag(self)
        paths = list(map(str, self.get_selected_paths()))
        mime_data.setData(EXAMPLES_MIME_TYPE, json.dumps(paths).encode())
        drag.setMimeData(mime_data)
        drag.setPixmap(self.viewport().grab(rect))
        drag.setHotSpot(position - rect.topLeft())
        drag.exec(Qt.DropAction.MoveAction)

    def _update_height(self) -> None:
        row_count = min(math.ceil(len(self.items) / self.column_count), MAX_VISIBLE_ROWS)
        _, cell_height_px = self.get_cell_size()
        self.setFixedHeight(row_count * cell_height_px)
