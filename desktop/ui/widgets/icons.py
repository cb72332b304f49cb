"""Rendering of the SVG files in icons/, in the theme's colors."""

from functools import cache

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QGuiApplication, QPainter, QPaintEvent, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QWidget

from desktop.ui.theme import ICON_DIRECTORY, get_theme_colors


@cache
def render_icon(name: str, color: str, size_px: int = 16, right_padding_px: int = 0) -> QPixmap:
    """Render icons/`name`.svg in `color`, at the highest device pixel ratio of any screen."""
    pixel_ratio = max(screen.devicePixelRatio() for screen in QGuiApplication.screens())
    pixmap = QPixmap(QSize(size_px + right_padding_px, size_px) * pixel_ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        icon_rect = QRectF(0, 0, pixmap.height(), pixmap.height())
        QSvgRenderer(str(ICON_DIRECTORY / f"{name}.svg")).render(painter, icon_rect)
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
        painter.fillRect(pixmap.rect(), QColor(color))
    pixmap.setDevicePixelRatio(pixel_ratio)
    return pixmap


class IconWidget(QWidget):
    """An icon in the accent color. `has_background` adds a rounded square of twice `size_px`."""

    def __init__(self, name: str, size_px: int = 24, *, has_background: bool = True) -> None:
        super().__init__()
        self._name, self._size_px, self._has_background = name, size_px, has_background
        side_px = size_px * 2 if has_background else size_px
        self.setFixedSize(side_px, side_px)

    def set_icon(self, name: str) -> None:
        self._name = name
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = get_theme_colors()
        padding_px = (self.width() - self._size_px) // 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            if self._has_background:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(colors.accent_soft))
                painter.drawRoundedRect(self.rect(), padding_px, padding_px)
            pixmap = render_icon(self._name, colors.accent, self._size_px)
            painter.drawPixmap(padding_px, padding_px, pixmap)
