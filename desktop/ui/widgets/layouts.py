"""Construction of box layouts, frames and scroll areas. Sizes are in logical pixels."""

from collections.abc import Iterable

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

type LayoutItem = QWidget | QLayout | int | None
"""An int adds fixed spacing of that many pixels, and None adds a stretch."""

WINDOW_DECORATION_SIZE = QSize(8, 36)
"""A typical frame and title bar. Their true size is unknown until a window is shown."""


def get_max_window_size(window: QWidget) -> QSize:
    """Return the largest size at which `window` is entirely on its screen."""
    return window.screen().availableSize() - WINDOW_DECORATION_SIZE


def create_row(*items: LayoutItem, spacing: int = 8, margin: int = 0) -> QHBoxLayout:
    return _populate_layout(QHBoxLayout(), items, spacing, margin)


def create_column(*items: LayoutItem, spacing: int = 8, margin: int = 0) -> QVBoxLayout:
    return _populate_layout(QVBoxLayout(), items, spacing, margin)


def create_frame(layout: QLayout, role: str = "") -> QFrame:
    """Roles in theme.qss: card, bar (top edge), side (right edge), page, tabs."""
    frame = QFrame()
    frame.setProperty("role", role)
    frame.setLayout(layout)
    return frame


def create_scroll_area(layout: QLayout) -> QScrollArea:
    """Return an area that scrolls vertically only."""
    scroll_area = QScrollArea()
    scroll_area.setWidgetResizable(True)
    scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    scroll_area.setWidget(create_frame(layout))
    return scroll_area


def clear_layout(layout: QLayout) -> None:
    """Remove all items from `layout` and delete their widgets, recursively."""
    while (item := layout.takeAt(0)) is not None:
        if (widget := item.widget()) is not None:
            widget.hide()
            widget.deleteLater()
        elif (child_layout := item.layout()) is not None:
            clear_layout(child_layout)


def _populate_layout[Layout: QBoxLayout](
    layout: Layout, items: Iterable[LayoutItem], spacing: int, margin: int
) -> Layout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout
