"""List of the status filters and label filters, each with its row count."""

from collections.abc import Sequence

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QListWidget, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from desktop.engine.review.prediction_table import PredictionCounts, RowFilter
from desktop.ui.theme import create_font, get_label_color, get_theme_colors
from desktop.ui.widgets.text import escape_tooltip

type Filter = RowFilter | str
"""A status filter, or a label."""
type ModelIndex = QModelIndex | QPersistentModelIndex

FILTER_TITLES = {
    RowFilter.ALL: "All pictures",
    RowFilter.MISCLASSIFIED: "Mistakes",
    RowFilter.UNSURE: "Unsure",
    RowFilter.ERROR: "Errors",
    RowFilter.CORRECTED: "Corrected",
}
MAX_ALWAYS_LISTED_LABELS = 12
"""For a model with more labels, those with a count of 0 are omitted to keep the list short."""
HEADING_HEIGHT_PX, ROW_HEIGHT_PX = 42, 30
COLOR_MARKER_RADIUS_PX = 4.5


class FilterList(QListWidget):
    filter_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.counts: dict[Filter, int] = {}
        self.entries: list[Filter | None] = []
        """One per list row. None is the heading above the labels."""
        self.selected_filter: Filter = RowFilter.ALL
        self.labels: Sequence[str] = ()
        self.setAccessibleName("Show")
        self.setItemDelegate(_FilterDelegate(self))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.currentRowChanged.connect(self._on_current_row_changed)

    def select_filter(self, row_filter: Filter) -> None:
        if row_filter in self.entries:
            self.setCurrentRow(self.entries.index(row_filter))

    def set_counts(self, counts: PredictionCounts, labels: Sequence[str]) -> None:
        self.labels = labels
        self.counts = {row_filter: counts.by_filter[row_filter] for row_filter in FILTER_TITLES}
        if not counts.ground_truth_count and self.selected_filter is not RowFilter.MISCLASSIFIED:
            del self.counts[RowFilter.MISCLASSIFIED]
        heading_index = len(self.counts)
        always_listed = labels if len(labels) <= MAX_ALWAYS_LISTED_LABELS else ()
        for label, count in counts.by_label.items():
            if count or label == self.selected_filter or label in always_listed:
                self.counts[label] = count
        entries: list[Filter | None] = [*self.counts]
        entries.insert(heading_index, None)
        if self.selected_filter not in entries:
            self.selected_filter = RowFilter.ALL
        if entries != self.entries:
            self._rebuild_items(entries)
        self.viewport().update()

    def _rebuild_items(self, entries: list[Filter | None]) -> None:
        self.entries, scroll_position = entries, self.verticalScrollBar().value()
        self.blockSignals(True)
        self.clear()
        for index, entry in enumerate(entries):
            title = FILTER_TITLES[entry] if isinstance(entry, RowFilter) else entry or "Labels"
            self.addItem(title)
            self.item(index).setToolTip(escape_tooltip(entry) if isinstance(entry, str) else "")
        self.item(entries.index(None)).setFlags(Qt.ItemFlag.NoItemFlags)
        self.select_filter(self.selected_filter)
        self.blockSignals(False)
        self.doItemsLayout()
        self.verticalScrollBar().setValue(scroll_position)

    def _on_current_row_changed(self, index: int) -> None:
        if index >= 0 and (entry := self.entries[index]) is not None:
            self.selected_filter = entry
            self.filter_changed.emit()


class _FilterDelegate(QStyledItemDelegate):
    def __init__(self, filter_list: FilterList) -> None:
        super().__init__(filter_list)
        self._filter_list = filter_list

    def sizeHint(self, option: QStyleOptionViewItem, index: ModelIndex) -> QSize:
        is_heading = self._filter_list.entries[index.row()] is None
        return QSize(0, HEADING_HEIGHT_PX if is_heading else ROW_HEIGHT_PX)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        entry, colors = self._filter_list.entries[index.row()], get_theme_colors()
        row_rect = QRectF(option.rect).adjusted(0, 1, 0, -1)
        text_rect = row_rect.adjusted(10, 0, -10, 0)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if entry is None:
            _paint_heading(painter, text_rect, index.data())
            return
        is_selected = entry == self._filter_list.selected_filter
        painter.setPen(Qt.PenStyle.NoPen)
        if is_selected or option.state & QStyle.StateFlag.State_MouseOver:
            painter.setBrush(QColor(colors.accent_soft if is_selected else colors.sunken))
            painter.drawRoundedRect(row_rect, 7, 7)
        if isinstance(entry, str):
            center = QPointF(text_rect.left() + COLOR_MARKER_RADIUS_PX, text_rect.center().y())
            painter.setBrush(get_label_color(entry, self._filter_list.labels))
            painter.drawEllipse(center, COLOR_MARKER_RADIUS_PX, COLOR_MARKER_RADIUS_PX)
            text_rect.adjust(17, 0, 0, 0)
        count = self._filter_list.counts[entry]
        _paint_title_and_count(painter, text_rect, index.data(), count, is_selected=is_selected)


def _paint_heading(painter: QPainter, rect: QRectF, title: str) -> None:
    painter.setFont(create_font(12, bold=True))
    painter.setPen(QColor(get_theme_colors().muted))
    painter.drawText(rect.adjusted(0, 0, 0, -4), Qt.AlignmentFlag.AlignBottom, title)


def _paint_title_and_count(
    painter: QPainter, rect: QRectF, title: str, count: int, *, is_selected: bool
) -> None:
    colors, count_text = get_theme_colors(), f"{count:,}"
    painter.setFont(create_font(12))
    painter.setPen(QColor(colors.muted))
    painter.drawText(rect, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, count_text)
    title_width_px = int(rect.width()) - painter.fontMetrics().horizontalAdvance(count_text) - 8
    painter.setFont(create_font(bold=is_selected))
    painter.setPen(QColor(colors.text if count or is_selected else colors.muted))
    title = painter.fontMetrics().elidedText(title, Qt.TextElideMode.ElideMiddle, title_width_px)
    painter.drawText(rect, Qt.AlignmentFlag.AlignVCenter, title)
