"""A recent event as the strip displays it, with the crop from which a correction is taught."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from desktop.engine.common.arrays import ImageArray
from desktop.engine.imaging.resizing import resize_image
from desktop.engine.inference.results import Result, Status
from desktop.live.events import Event
from desktop.ui.camera.event_counts import ALIGN_LEFT, elide_text
from desktop.ui.theme import create_font, get_label_color, get_theme_colors
from desktop.ui.widgets.icons import render_icon
from desktop.ui.widgets.image_view import convert_to_qimage, paint_image

TILE_SIZE_PX = 64
TILE_STRIDE_PX = 76
CAPTION_HEIGHT_PX = 24
CHECK_RADIUS_PX = 9
THUMBNAIL_SIDE_PX = 3 * TILE_SIZE_PX
"""Stays sharp on high-DPI screens."""


@dataclass(eq=False)
class HistoryEntry:
    """An event without its images, so that all of a long video's can be retained."""

    position_s: float
    result: Result
    """Its `correction` is the label that the user assigned."""
    is_counted: bool = True
    """False once it was reset, or removed because that part of the video is played again."""
    previous_corrections: list[str | None] = field(default_factory=list)
    """The undo stack."""

    @property
    def category(self) -> str:
        return self.result.final_label or Status.UNSURE.value


@dataclass(frozen=True, eq=False)
class EventTile:
    entry: HistoryEntry
    rgb_crop: ImageArray
    thumbnail: QImage

    @classmethod
    def from_event(cls, event: Event) -> Self:
        height, width = event.rgb_crop.shape[:2]
        scale = THUMBNAIL_SIDE_PX / max(width, height)
        thumbnail = resize_image(
            event.rgb_crop, max(round(width * scale), 1), max(round(height * scale), 1)
        )
        entry = HistoryEntry(event.position_s, event.result)
        return cls(entry, event.rgb_crop, convert_to_qimage(thumbnail))

    @property
    def category(self) -> str:
        return self.entry.category


def paint_thumbnail(painter: QPainter, rect: QRectF, thumbnail: QImage) -> None:
    """Paint all of `thumbnail`, centered on a rounded background."""
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(get_theme_colors().sunken))
    painter.drawRoundedRect(rect, 8, 8)
    size = QSizeF(thumbnail.size()).scaled(rect.size(), Qt.AspectRatioMode.KeepAspectRatio)
    image_rect = QRectF(QPointF(), size)
    image_rect.moveCenter(rect.center())
    paint_image(painter, image_rect, thumbnail, 4)


def paint_tile(
    painter: QPainter, rect: QRectF, tile: EventTile, labels: Sequence[str], *, is_latest: bool
) -> None:
    """The caption is painted below `rect`."""
    colors = get_theme_colors()
    paint_thumbnail(painter, rect, tile.thumbnail)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(get_label_color(tile.entry.result.final_label, labels))
    painter.drawEllipse(rect.bottomLeft() + QPointF(4, 13), 3.5, 3.5)
    if tile.entry.result.correction:
        center = rect.topRight() + QPointF(-CHECK_RADIUS_PX - 3, CHECK_RADIUS_PX + 3)
        painter.setBrush(QColor(colors.accent))
        painter.drawEllipse(center, CHECK_RADIUS_PX, CHECK_RADIUS_PX)
        painter.drawPixmap(center - QPointF(6, 6), render_icon("check", colors.on_accent, 12))
    painter.setFont(create_font(12))
    painter.setPen(QColor(colors.text if is_latest else colors.muted))
    caption_rect = QRectF(rect.left() + 11, rect.bottom() + 3, TILE_STRIDE_PX - 13, 20)
    caption = elide_text(painter, tile.category, caption_rect.width())
    painter.drawText(caption_rect, ALIGN_LEFT, caption)
