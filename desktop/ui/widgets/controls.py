"""Labels, buttons and inputs, styled by their `role` property. They never parse text as markup."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QIcon, QKeySequence, QPainter, QPaintEvent, QShortcut, QWheelEvent
from PySide6.QtWidgets import QComboBox, QLabel, QLineEdit, QProgressBar, QPushButton, QWidget

from desktop.ui.theme import get_theme_colors
from desktop.ui.widgets.icons import render_icon
from desktop.ui.widgets.text import escape_mnemonics, escape_tooltip

BUTTON_ICON_SIZE_PX = 16
ICON_TEXT_SPACING_PX = 3
"""QPushButton leaves almost no space between its icon and its text."""
MIN_ELIDED_WIDTH_PX = 24
"""Enough for the ellipsis and one character."""


def set_role(widget: QWidget, role: str) -> None:
    """Change the `role` property that theme.qss selects on, and reapply the style."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().polish(widget)


class Label(QLabel):
    """Plain text. Roles: display, title, heading, section, muted, small, good, warning, danger."""

    def __init__(self, text: str = "", role: str = "", *, wrap: bool = False) -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        self.setProperty("role", role)


class ElidedLabel(Label):
    """A single line that is elided in the middle, for names and paths of any length."""

    def minimumSizeHint(self) -> QSize:
        return QSize(MIN_ELIDED_WIDTH_PX, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        elided_text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideMiddle, self.width()
        )
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), elided_text)


class Button(QPushButton):
    """Roles: primary, quiet, tab. `icon` is the stem of a file in icons/."""

    def __init__(
        self,
        text: str = "",
        on_click: Callable[[], object] | None = None,
        role: str = "",
        *,
        icon: str = "",
        tooltip: str = "",
    ) -> None:
        super().__init__(escape_mnemonics(text))
        self._icon_name = icon
        self.setProperty("role", role)
        self.setToolTip(escape_tooltip(tooltip))
        self.setAccessibleName(text or tooltip)
        self.setAutoDefault(False)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.set_icon(icon)
        if on_click:
            self.clicked.connect(lambda: on_click())  # Drops the signal's `checked` argument.

    def set_icon(self, name: str) -> None:
        self._icon_name = name
        if name:
            colors = get_theme_colors()
            has_accent_background = self.property("role") == "primary" and self.isEnabled()
            color = colors.on_accent if has_accent_background else colors.muted
            padding_px = ICON_TEXT_SPACING_PX if self.text() else 0
            self.setIcon(QIcon(render_icon(name, color, BUTTON_ICON_SIZE_PX, padding_px)))
            self.setIconSize(QSize(BUTTON_ICON_SIZE_PX + padding_px, BUTTON_ICON_SIZE_PX))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.StyleChange, QEvent.Type.EnabledChange):
            self.set_icon(self._icon_name)
        super().changeEvent(event)


def add_shortcut(parent: QWidget, key_sequence: str, callback: Callable[[], object]) -> QShortcut:
    """The shortcut is active while `parent` is visible, unless a focused input consumes the key."""
    shortcut = QShortcut(QKeySequence(key_sequence), parent)
    shortcut.activated.connect(callback)
    return shortcut


def create_progress_bar() -> QProgressBar:
    progress_bar = QProgressBar()
    progress_bar.setTextVisible(False)
    return progress_bar


class _SidePanelComboBox(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


def create_combo_box(accessible_name: str) -> QComboBox:
    """For a scroll area: the wheel scrolls past it, and a long item does not widen it."""
    combo_box = _SidePanelComboBox()
    combo_box.setAccessibleName(accessible_name)
    combo_box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    combo_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return combo_box


def create_line_edit(placeholder: str) -> QLineEdit:
    line_edit = QLineEdit()
    line_edit.setPlaceholderText(placeholder)
    line_edit.setAccessibleName(placeholder)
    return line_edit
