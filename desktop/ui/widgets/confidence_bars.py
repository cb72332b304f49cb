"""An animated bar chart of the top-k predictions."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QEasingCurve, QRectF, Qt, QVariantAnimation
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from desktop.engine.inference.results import Guess, Result
from desktop.ui.theme import create_font, get_label_color, get_theme_colors

ROW_HEIGHT_PX = 32
TEXT_HEIGHT_PX = 18
BAR_TOP_PX = 20
BAR_HEIGHT_PX = 6
PERCENTAGE_WIDTH_PX = 48
"""Reserved to the right of the label, for text as wide as "100%"."""
ANIMATION_DURATION_MS = 220
"""Long enough to smooth frame-to-frame jitter, short enough to appear immediate."""


class BarState(NamedTuple):
    row_position: float
    """The row index, fractional while the bar moves between rows."""
    length_fraction: float


class ConfidenceBars(QWidget):
    """One bar per guess, by descending confidence. Lengths and row positions are animated.

    Only the result's final label is emphasized. An unsure result has none, and its bars are gray.
    """

    def __init__(self, max_row_count: int = 5) -> None:
        super().__init__()
        self.guesses: tuple[Guess, ...] = ()
        self.emphasized_label: str | None = None
        self._max_row_count = self._row_count = max_row_count
        self._labels: Sequence[str] = ()
        self._start_states: dict[str, BarState] = {}
        self._animation = QVariantAnimation(self)
        self._animation.setStartValue(0.0)
        self._animation.setEndValue(1.0)
        self._animation.setDuration(ANIMATION_DURATION_MS)
        self._animation.setEasingCurve(QEasingCurve.Type.OutCubic)
        self._animation.valueChanged.connect(self._on_animation_step)
        self.setFixedHeight(max_row_count * ROW_HEIGHT_PX)

    def set_labels(self, labels: Sequence[str], max_row_count: int | None = None) -> None:
        """Set the model's labels, which determine the bar colors and the widget's height."""
        self._labels, self._max_row_count = labels, max_row_count or self._max_row_count
        self._row_count = min(self._max_row_count, len(labels))
        self.setFixedHeight(self._row_count * ROW_HEIGHT_PX)
        self.set_result(None)

    def set_result(self, result: Result | None) -> None:
        guesses = result.top[: self._row_count] if result and not result.empty else ()
        emphasized_label = result.final_label if result else None
        if (guesses, emphasized_label) == (self.guesses, self.emphasized_label):
            return
        self._start_states = self.get_bar_states()
        self.guesses, self.emphasized_label = guesses, emphasized_label
        self.setAccessibleName(
            ", ".join(f"{guess.label} {guess.confidence:.0%}" for guess in guesses)
        )
        self._animation.stop()
        self._animation.start()
        self.update()

    def get_bar_states(self) -> dict[str, BarState]:
        """Return each label's bar, interpolated from its start state toward `guesses`."""
        progress = float(self._animation.currentValue())
        states = {}
        for row_index, guess in enumerate(self.guesses):
            start = self._start_states.get(guess.label, BarState(row_index, 0.0))
            states[guess.label] = BarState(
                start.row_position + (row_index - start.row_position) * progress,
                start.length_fraction + (guess.confidence - start.length_fraction) * progress,
            )
        return states

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = get_theme_colors()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for row_index in range(self._row_count):
                self._paint_bar(painter, BarState(row_index, 1.0), QColor(colors.sunken))
            colored_labels = self._labels if self.emphasized_label else ()
            for label, state in self.get_bar_states().items():
                self._paint_bar(painter, state, get_label_color(label, colored_labels))
                is_emphasized = label == self.emphasized_label
                painter.setFont(create_font(bold=is_emphasized))
                painter.setPen(QColor(colors.text if is_emphasized else colors.muted))
                self._paint_caption(painter, state, label)

    def _paint_bar(self, painter: QPainter, state: BarState, color: QColor) -> None:
        top = state.row_position * ROW_HEIGHT_PX + BAR_TOP_PX
        rect = QRectF(0, top, self.width() * state.length_fraction, BAR_HEIGHT_PX)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(color)
        painter.drawRoundedRect(rect, BAR_HEIGHT_PX / 2, BAR_HEIGHT_PX / 2)

    def _paint_caption(self, painter: QPainter, state: BarState, label: str) -> None:
        rect = QRectF(0, state.row_position * ROW_HEIGHT_PX, self.width(), TEXT_HEIGHT_PX)
        elided_label = painter.fontMetrics().elidedText(
            label, Qt.TextElideMode.ElideRight, self.width() - PERCENTAGE_WIDTH_PX
        )
        painter.drawText(rect, Qt.AlignmentFlag.AlignLeft, elided_label)
        painter.drawText(rect, Qt.AlignmentFlag.AlignRight, f"{state.length_fraction:.0%}")

    def _on_animation_step(self) -> None:
        self.update()
