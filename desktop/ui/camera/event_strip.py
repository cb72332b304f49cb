"""A horizontal strip of the latest events, which the mouse and the keyboard can activate."""

from collections import deque
from collections.abc import Sequence
from itertools import islice

from PySide6.QtCore import QEvent, QPoint, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QCursor,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QWheelEvent,
)
from PySide6.QtWidgets import QToolTip, QWidget

from desktop.ui.camera.event_tile import (
    CAPTION_HEIGHT_PX,
    TILE_SIZE_PX,
    TILE_STRIDE_PX,
    EventTile,
    paint_tile,
)
from desktop.ui.theme import get_theme_colors
from desktop.ui.widgets.text import escape_tooltip, format_result

MAX_TILE_COUNT = 40
"""Enough to fill a strip 3,000 px wide."""
MAX_CROP_BYTES = 128 * 2**20
"""Holds 40 whole frames of 720p, or five of 4K."""
WHEEL_STEP = 120
"""The angle delta of one notch of a mouse wheel."""
INDEX_OFFSETS: dict[int, int] = {
    Qt.Key.Key_Left: -1,
    Qt.Key.Key_Right: 1,
    Qt.Key.Key_Home: -MAX_TILE_COUNT,
    Qt.Key.Key_End: MAX_TILE_COUNT,
}


class RecentEventStrip(QWidget):
    """The most recent tile is first. The current one is tracked by identity as others arrive."""

    tile_activated = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.tiles: deque[EventTile] = deque(maxlen=MAX_TILE_COUNT)
        self.edited_tile: EventTile | None = None
        """Is outlined."""
        self._current_tile: EventTile | None = None
        self._labels: Sequence[str] = ()
        self._placeholder_text = ""
        self._scroll_position = 0.0
        """In tiles. A touchpad scrolls by fractions of one."""
        self.setFixedHeight(TILE_SIZE_PX + CAPTION_HEIGHT_PX)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMouseTracking(True)
        self._on_tiles_changed()

    def set_labels(self, labels: Sequence[str]) -> None:
        """The model's labels, which determine the colors."""
        self._labels = labels
        self.update()

    def set_placeholder_text(self, text: str) -> None:
        self._placeholder_text = text
        self.update()

    def add_tile(self, tile: EventTile) -> None:
        tiles = self.tiles
        tiles.appendleft(tile)
        while len(tiles) > 1 and sum(other.rgb_crop.nbytes for other in tiles) > MAX_CROP_BYTES:
            tiles.pop()
        self._on_tiles_changed()

    def remove_uncounted_tiles(self) -> None:
        self.tiles = deque((tile for tile in self.tiles if tile.entry.is_counted), MAX_TILE_COUNT)
        self._on_tiles_changed()

    def activate_current_tile(self) -> None:
        """Without focus, that is the latest one."""
        if self.tiles:
            self.tile_activated.emit(self.tiles[self._get_current_index()])

    def get_tile_rect(self, index: int) -> QRectF:
        left_px = (index - int(self._scroll_position)) * TILE_STRIDE_PX
        return QRectF(left_px, 0, TILE_SIZE_PX, TILE_SIZE_PX)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            tile = self._find_tile_at(event.pos())
            text = f"{describe_tile(tile)}\nClick to correct it" if tile else ""
            QToolTip.showText(event.globalPos(), escape_tooltip(text), self)
            return True
        is_override = event.type() == QEvent.Type.ShortcutOverride
        if is_override and isinstance(event, QKeyEvent) and event.key() in INDEX_OFFSETS:
            event.accept()  # The page's shortcuts would seek in the video.
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.tiles and (offset := INDEX_OFFSETS.get(event.key())):
            index = min(max(self._get_current_index() + offset, 0), len(self.tiles) - 1)
            self._current_tile = self.tiles[index]
            self._on_tiles_changed()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.activate_current_tile()
        else:
            event.ignore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        tile = self._find_tile_at(event.position().toPoint())
        if tile and event.button() == Qt.MouseButton.LeftButton:
            self.tile_activated.emit(tile)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._find_tile_at(event.position().toPoint()):
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        else:
            self.unsetCursor()
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        delta, previous_position = event.angleDelta(), self._scroll_position
        self._scroll_to(previous_position - (delta.x() or delta.y()) / WHEEL_STEP)
        event.setAccepted(self._scroll_position != previous_position)

    def paintEvent(self, event: QPaintEvent) -> None:
        first_index = int(self._scroll_position)
        visible_tiles = islice(self.tiles, first_index, first_index + self._count_visible_tiles())
        outlined_tile = self._find_outlined_tile()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if not self.tiles:
                self._paint_placeholder(painter)
            for index, tile in enumerate(visible_tiles, first_index):
                rect = self.get_tile_rect(index)
                paint_tile(painter, rect, tile, self._labels, is_latest=index == 0)
                if tile is outlined_tile:
                    painter.setPen(QPen(QColor(get_theme_colors().accent), 3))
                    painter.setBrush(Qt.BrushStyle.NoBrush)
                    painter.drawRoundedRect(rect.adjusted(1.5, 1.5, -1.5, -1.5), 6, 6)

    def _paint_placeholder(self, painter: QPainter) -> None:
        colors = get_theme_colors()
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colors.sunken))
        painter.drawRoundedRect(self.rect(), 10, 10)
        painter.setPen(QColor(colors.muted))
        text_flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
        painter.drawText(self.rect().adjusted(16, 0, -16, 0), text_flags, self._placeholder_text)

    def _count_visible_tiles(self) -> int:
        return max((self.width() + TILE_STRIDE_PX - TILE_SIZE_PX) // TILE_STRIDE_PX, 1)

    def _get_current_index(self) -> int:
        tile = self._current_tile
        return self.tiles.index(tile) if tile and self.hasFocus() and tile in self.tiles else 0

    def _find_tile_at(self, point: QPoint) -> EventTile | None:
        column = point.x() // TILE_STRIDE_PX
        index = int(self._scroll_position) + column
        is_tile = 0 <= column < self._count_visible_tiles() and index < len(self.tiles)
        return self.tiles[index] if is_tile else None

    def _find_outlined_tile(self) -> EventTile | None:
        if self.edited_tile:
            return self.edited_tile
        if self.hasFocus() and self.tiles:
            return self.tiles[self._get_current_index()]
        position = self.mapFromGlobal(QCursor.pos())
        is_hovered = self.underMouse() and self.rect().contains(position)
        return self._find_tile_at(position) if is_hovered else None

    def _scroll_to(self, position: float) -> None:
        self._scroll_position = max(min(position, len(self.tiles) - self._count_visible_tiles()), 0)
        self.update()

    def _on_tiles_changed(self) -> None:
        """Scroll to the current tile."""
        index = self._get_current_index()
        min_position = index + 1 - self._count_visible_tiles()
        self._scroll_to(min(max(self._scroll_position, min_position), index))
        description = describe_tile(self.tiles[index]) if self.tiles else "none"
        self.setAccessibleName(f"Latest events: {description}")


def describe_tile(tile: EventTile) -> str:
    result = tile.entry.result
    text = format_result(result)
    return f"{text}, corrected to {result.correction}" if result.correction else text
