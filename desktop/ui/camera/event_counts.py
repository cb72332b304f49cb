"""The number of events in each category."""

from collections import Counter
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from desktop.ui.theme import create_font, get_label_color, get_theme_colors

ROW_HEIGHT_PX = 26
ROW_INDENT_PX = 18
COUNT_COLUMN_WIDTH_PX = 64
ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class EventCountList(QWidget):
    """A row per event category, in descending order of count."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()
        self._labels: Sequence[str] = ()
        self._on_counts_changed()

    def set_labels(self, labels: Sequence[str]) -> None:
        """The model's labels, which determine the colors."""
        self._labels = labels
        self.update()

    def add_event(self, category: str) -> None:
        self.counts[category] += 1
        self._on_counts_changed()

    def remove_event(self, category: str) -> None:
        self.counts -= Counter([category])
        self._on_counts_changed()

    def clear_events(self) -> None:
        self.counts.clear()
        self._on_counts_changed()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if not self.counts:
                painter.setPen(QColor(get_theme_colors().muted))
                painter.drawText(self.rect(), ALIGN_LEFT, "Nothing yet")
            for index, (category, count) in enumerate(self.counts.most_common()):
                self._paint_row(painter, index, category, count)

    def _paint_row(self, painter: QPainter, index: int, category: str, count: int) -> None:
        text_width_px = self.width() - ROW_INDENT_PX
        text_rect = QRectF(ROW_INDENT_PX, index * ROW_HEIGHT_PX, text_width_px, ROW_HEIGHT_PX)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(get_label_color(category, self._labels))
        painter.drawEllipse(QPointF(5, text_rect.center().y()), 5, 5)
        painter.setPen(QColor(get_theme_colors().text))
        painter.setFont(create_font())
        caption = elide_text(painter, category, text_width_px - COUNT_COLUMN_WIDTH_PX)
        painter.drawText(text_rect, ALIGN_LEFT, caption)
        painter.setFont(create_font(15, bold=True))
        painter.drawText(text_rect, ALIGN_RIGHT, f"{count:,}")

    def _on_counts_changed(self) -> None:
        self.setFixedHeight(max(len(self.counts), 1) * ROW_HEIGHT_PX)
        self.setAccessibleName(
            ", ".join(f"{count} {category}" for category, count in self.counts.most_common())
        )
        self.update()


def elide_text(painter: QPainter, text: str, max_width_px: float) -> str:
    return painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(max_width_px))
