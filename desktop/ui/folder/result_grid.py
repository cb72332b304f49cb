"""Thumbnail grid for a prediction table. Grid items are row indices of the table."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QContextMenuEvent, QPainter
from PySide6.QtWidgets import QMenu

from desktop.engine.inference.results import Result, Status
from desktop.engine.review.prediction_table import PredictionTable
from desktop.ui.theme import create_font, get_label_color, get_theme_colors
from desktop.ui.thumbnails import ThumbnailCache
from desktop.ui.widgets.grid import VirtualGrid
from desktop.ui.widgets.image_view import elide_badge_text, paint_badge
from desktop.ui.widgets.text import format_result

MIN_CELL_WIDTH_PX = 132
THUMBNAIL_SIDE_PX = 160
"""Above `MIN_CELL_WIDTH_PX`, because cells stretch to fill the grid's width."""
CAPTION_HEIGHT_PX = 22
FONT_SIZE_PX = 12
BADGE_MARGIN_PX = 5


def format_corrected_result(result: Result) -> str:
    """Like `format_result`, except that a user's correction takes precedence.

    A pending row, which has neither a prediction nor an error, is an ellipsis.
    """
    if result.correction:
        return f"✓ {result.correction}"
    return format_result(result) if result.top or result.error else "…"


class ResultGrid(VirtualGrid):
    def __init__(self) -> None:
        super().__init__(MIN_CELL_WIDTH_PX, CAPTION_HEIGHT_PX)
        self._table: PredictionTable | None = None
        self.context_menu = QMenu(self)
        self.thumbnail_cache = ThumbnailCache(self, THUMBNAIL_SIDE_PX)
        self.thumbnail_cache.thumbnail_loaded.connect(self.viewport().update)

    def set_table(self, table: PredictionTable) -> None:
        self._table = table
        self.thumbnail_cache.clear()
        self.clear_items()

    def clear_items(self) -> None:
        """Remove all items, which also resets the selection and the scroll position."""
        self.set_items(self.items[:0])

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """The press of the right button has already selected the item under the pointer."""
        if self.current_item is not None:
            self.context_menu.popup(event.globalPos())

    def describe_item(self, item: int) -> str:
        assert self._table is not None
        result, path = self._table[item], self._table.get_path(item)
        return f"{path.name}\n{result.error or format_corrected_result(result)}"

    def paint_item(self, painter: QPainter, rect: QRectF, item: int) -> None:
        table = self._table
        assert table is not None
        result, path, colors = table[item], table.get_path(item), get_theme_colors()
        badge_text = format_corrected_result(result)
        caption, caption_color = path.name, colors.muted
        if result.correction and result.top:
            if result.top[0].label != result.correction:
                caption = f"guess: {result.top[0].label}"
        elif ground_truth := table.get_ground_truth(item):
            caption = f"actual: {ground_truth}"
            if result.status is Status.UNSURE:
                # Accuracy includes the top-1 label of a rejected prediction, so it is displayed.
                badge_text = f"{result.top[0].label}?"
            if table.is_misclassified(item):
                caption, caption_color = f"✗ {caption}", colors.danger

        image_rect = rect.adjusted(0, 0, 0, -CAPTION_HEIGHT_PX)
        max_badge_width_px = image_rect.width() - 2 * BADGE_MARGIN_PX
        is_elided = elide_badge_text(badge_text, FONT_SIZE_PX, max_badge_width_px) != badge_text
        if is_elided and result.label and not result.correction:
            badge_text = result.label  # The tooltip and the detail panel have the confidence.
        self.thumbnail_cache.paint_thumbnail(painter, image_rect, path)
        paint_badge(
            painter,
            image_rect.bottomLeft() + QPointF(BADGE_MARGIN_PX, -BADGE_MARGIN_PX),
            badge_text,
            get_label_color(result.final_label, table.classifier.info.labels),
            FONT_SIZE_PX,
            max_badge_width_px,
        )
        caption_rect = rect.adjusted(3, image_rect.height(), -3, 0)
        _paint_caption(painter, caption_rect, caption, QColor(caption_color))


def _paint_caption(painter: QPainter, rect: QRectF, text: str, color: QColor) -> None:
    painter.setFont(create_font(FONT_SIZE_PX))
    painter.setPen(color)
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(rect.width()))
    painter.drawText(rect, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)
