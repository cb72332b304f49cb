"""An image scaled to fit its widget, with the predicted label as an overlay."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QBrush, QColor, QFontMetrics, QImage, QPainter, QPaintEvent, QTransform
from PySide6.QtWidgets import QSizePolicy, QWidget

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.results import Result
from desktop.ui.theme import (
    create_font,
    get_contrasting_text_color,
    get_label_color,
    get_theme_colors,
)
from desktop.ui.widgets.text import format_result

CORNER_RADIUS_PX = 10
OUTLINE_COLOR = QColor(128, 128, 128, 48)
"""Translucent gray separates a white or black image from the background in either theme."""
MAX_BILINEAR_DOWNSCALE_FACTOR = 2
"""QPainter's bilinear sampling skips source pixels beyond this factor, which causes aliasing."""

# A badge's proportions follow its font size, so that it has the same shape at every size.
BADGE_PADDING_EM = 0.6
BADGE_HEIGHT_EM = 1.75
BADGE_RADIUS_FRACTION = 0.28

OVERLAY_MARGIN_PX = 10
OVERLAY_WIDTH_EM = 28
"""The overlay's font size is the image width divided by this, within the two limits below."""
MIN_OVERLAY_FONT_SIZE_PX = 14
MAX_OVERLAY_FONT_SIZE_PX = 26
MIN_OVERLAY_AREA_SIZE = QSizeF(150, 75)
"""On a smaller image the badge would be unreadable, so it is anchored to the widget instead."""


def convert_to_qimage(image: ImageArray, *, bgr: bool = False) -> QImage:
    """Copy a (height, width, 3) uint8 array to RGB32, which Qt paints fastest. Thread-safe."""
    image = np.ascontiguousarray(image)
    height, width = image.shape[:2]
    pixel_format = QImage.Format.Format_BGR888 if bgr else QImage.Format.Format_RGB888
    buffer_view = QImage(image.data, width, height, 3 * width, pixel_format)
    return buffer_view.convertToFormat(QImage.Format.Format_RGB32)


def measure_badge(text: str, font_size_px: int, max_width_px: float) -> QSizeF:
    metrics = QFontMetrics(create_font(font_size_px, bold=True))
    text_width_px = metrics.horizontalAdvance(elide_badge_text(text, font_size_px, max_width_px))
    padding_px = font_size_px * BADGE_PADDING_EM
    return QSizeF(text_width_px + 2 * padding_px, round(font_size_px * BADGE_HEIGHT_EM))


def elide_badge_text(text: str, font_size_px: int, max_width_px: float) -> str:
    metrics = QFontMetrics(create_font(font_size_px, bold=True))
    max_text_width_px = int(max_width_px - 2 * font_size_px * BADGE_PADDING_EM)
    return metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, max_text_width_px)


def paint_badge(
    painter: QPainter,
    bottom_left: QPointF,
    text: str,
    color: QColor,
    font_size_px: int,
    max_width_px: float,
) -> None:
    """Paint `text`, elided to `max_width_px`, on a rounded rectangle of `color`."""
    painter.setFont(create_font(font_size_px, bold=True))
    text = elide_badge_text(text, font_size_px, max_width_px)
    size = measure_badge(text, font_size_px, max_width_px)
    height = size.height()
    rect = QRectF(bottom_left - QPointF(0, height), size)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(color)
    painter.drawRoundedRect(rect, height * BADGE_RADIUS_FRACTION, height * BADGE_RADIUS_FRACTION)
    painter.setPen(get_contrasting_text_color(color))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)


def paint_image(
    painter: QPainter, rect: QRectF, image: QImage, radius_px: float, *, mirrored: bool = False
) -> None:
    """Fill the rounded `rect` with `image`, center-cropped to the aspect ratio of `rect`."""
    scale = max(rect.width() / image.width(), rect.height() / image.height())
    transform = QTransform().translate(rect.center().x(), rect.center().y())
    transform.scale(-scale if mirrored else scale, scale)
    brush = QBrush(image)
    brush.setTransform(transform.translate(-image.width() / 2, -image.height() / 2))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(brush)
    painter.drawRoundedRect(rect, radius_px, radius_px)
    painter.setPen(OUTLINE_COLOR)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), radius_px, radius_px)


def paint_placeholder(painter: QPainter, rect: QRectF, radius_px: float) -> None:
    """Fill the rounded `rect` of an image that is not available."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(get_theme_colors().sunken))
    painter.drawRoundedRect(rect, radius_px, radius_px)


class ImageView(QWidget):
    """Paints the image, then `paint_annotations`, then the overlay badge."""

    def __init__(self) -> None:
        super().__init__()
        self.image: QImage | None = None
        self.overlay_text = ""
        self.mirrored = False
        self._downscaled_image: QImage | None = None
        self._overlay_color = QColor()
        self.setMinimumSize(160, 110)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def set_image(self, image: QImage | None) -> None:
        self.image, self._downscaled_image = image, None
        self.update()

    def set_overlay(self, text: str, color: QColor) -> None:
        self.overlay_text, self._overlay_color = text, color
        self.setAccessibleName(text)
        self.update()

    def set_result(self, result: Result | None, labels: Sequence[str]) -> None:
        label = result.label if result else None
        self.set_overlay(format_result(result) if result else "", get_label_color(label, labels))

    def get_image_rect(self) -> QRectF:
        """Return the letterboxed image's bounds in widget coordinates, aligned to pixels."""
        widget_rect = QRectF(self.rect())
        if self.image is None:
            return widget_rect
        size = QSizeF(self.image.size()).scaled(
            widget_rect.size(), Qt.AspectRatioMode.KeepAspectRatio
        )
        image_rect = QRectF(QPointF(), size)
        image_rect.moveCenter(widget_rect.center())
        return QRectF(image_rect.toRect())

    def paint_annotations(self, painter: QPainter, image_rect: QRectF) -> None:
        """Override to paint on top of the image."""

    def place_overlay(self, badge_rect: QRectF, area: QRectF) -> QRectF:
        """Override to move the overlay badge within `area`."""
        return badge_rect

    def paintEvent(self, event: QPaintEvent) -> None:
        image_rect = self.get_image_rect()
        with QPainter(self) as painter:
            if self.image is None:
                paint_placeholder(painter, image_rect, CORNER_RADIUS_PX)
            else:
                image = self._downscale_image(self.image, image_rect)
                paint_image(painter, image_rect, image, CORNER_RADIUS_PX, mirrored=self.mirrored)
                self.paint_annotations(painter, image_rect)
            if self.overlay_text:
                self._paint_overlay(painter, image_rect)

    def _downscale_image(self, image: QImage, image_rect: QRectF) -> QImage:
        """Return `image`, or a cached antialiased copy if it is much larger than `image_rect`."""
        size = (image_rect.size() * self.devicePixelRatioF()).toSize()
        if image.width() <= MAX_BILINEAR_DOWNSCALE_FACTOR * size.width() or size.isEmpty():
            return image
        if self._downscaled_image is None or self._downscaled_image.size() != size:
            mode = Qt.TransformationMode.SmoothTransformation
            self._downscaled_image = image.scaled(size, mode=mode)
        return self._downscaled_image

    def _paint_overlay(self, painter: QPainter, image_rect: QRectF) -> None:
        fits_image = image_rect.size().boundedTo(MIN_OVERLAY_AREA_SIZE) == MIN_OVERLAY_AREA_SIZE
        area = image_rect if fits_image else QRectF(self.rect())
        font_size_px = max(round(area.width() / OVERLAY_WIDTH_EM), MIN_OVERLAY_FONT_SIZE_PX)
        font_size_px = min(font_size_px, MAX_OVERLAY_FONT_SIZE_PX)
        text, max_width_px = self.overlay_text, area.width() - 2 * OVERLAY_MARGIN_PX
        rect = QRectF(QPointF(), measure_badge(text, font_size_px, max_width_px))
        rect.moveBottomLeft(area.bottomLeft() + QPointF(OVERLAY_MARGIN_PX, -OVERLAY_MARGIN_PX))
        bottom_left = self.place_overlay(rect, area).bottomLeft()
        paint_badge(painter, bottom_left, text, self._overlay_color, font_size_px, max_width_px)
