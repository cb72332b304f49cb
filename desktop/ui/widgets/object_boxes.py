"""Painting of objects' boxes, each with a badge for its label, on top of an image."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from desktop.engine.inference.boxes import Box
from desktop.engine.inference.results import Result
from desktop.ui.theme import get_label_color
from desktop.ui.widgets.image_view import measure_badge, paint_badge
from desktop.ui.widgets.text import format_result

LINE_WIDTH_PX, EMPHASIZED_LINE_WIDTH_PX = 2.5, 5
CORNER_RADIUS_PX = 4
HALO_COLOR = QColor(0, 0, 0, 90)
"""Separates a line from a background of the same color."""
UNLABELED_COLOR = QColor("#E5E7EB")
"""The gray of an unsure badge would vanish on a belt."""
BADGE_GAP_PX = 3
IMAGE_WIDTH_EM = 64
"""The font size is the image's width divided by this, within the two limits below."""
MIN_FONT_SIZE_PX, MAX_FONT_SIZE_PX = 11, 20
MAX_BADGE_WIDTH_EM = 16


@dataclass(frozen=True, slots=True)
class ObjectBox:
    box: Box
    """In fractions of the image as it is displayed."""
    result: Result | None
    """Without one, the box has no badge."""
    is_emphasized: bool = False


def convert_to_rect(box: Box, image_rect: QRectF) -> QRectF:
    """Convert from fractions of the image to widget coordinates."""
    return QRectF(
        image_rect.x() + box.x * image_rect.width(),
        image_rect.y() + box.y * image_rect.height(),
        box.width * image_rect.width(),
        box.height * image_rect.height(),
    )


def paint_object_boxes(
    painter: QPainter,
    image_rect: QRectF,
    objects: Sequence[ObjectBox],
    labels: Sequence[str],
    reserved_rects: Sequence[QRectF] = (),
) -> None:
    """Everything stays inside `image_rect`, and no badge covers one of `reserved_rects`."""
    font_size_px = round(image_rect.width() / IMAGE_WIDTH_EM)
    font_size_px = min(max(font_size_px, MIN_FONT_SIZE_PX), MAX_FONT_SIZE_PX)
    bounds = image_rect.adjusted(BADGE_GAP_PX, BADGE_GAP_PX, -BADGE_GAP_PX, -BADGE_GAP_PX)
    max_width_px = min(MAX_BADGE_WIDTH_EM * font_size_px, bounds.width())
    rects = [convert_to_rect(item.box, image_rect).intersected(bounds) for item in objects]
    visible_objects = [pair for pair in zip(objects, rects, strict=True) if not pair[1].isEmpty()]
    for item, rect in visible_objects:
        _paint_outline(painter, rect, item, labels)
    badge_rects: list[QRectF] = []
    for item, rect in visible_objects:
        if item.result:
            text, color = format_result(item.result), get_label_color(item.result.label, labels)
            size = measure_badge(text, font_size_px, max_width_px)
            badge_rect = place_badge(size, rect, bounds, reserved_rects, badge_rects)
            paint_badge(painter, badge_rect.bottomLeft(), text, color, font_size_px, max_width_px)
            badge_rects.append(badge_rect)


def place_badge(
    size: QSizeF,
    box_rect: QRectF,
    bounds: QRectF,
    reserved_rects: Sequence[QRectF],
    badge_rects: Sequence[QRectF],
) -> QRectF:
    """Return the first position near `box_rect` that is free, or else covers only other badges."""
    left_xs = [box_rect.left() - 1]
    left_xs += [
        x for rect in reserved_rects for x in (rect.right() + 1, rect.left() - size.width() - 1)
    ]
    left_xs.sort(key=lambda x: abs(x - box_rect.left() + 1))
    top_ys = (
        box_rect.top() - size.height() - BADGE_GAP_PX,
        box_rect.top() + BADGE_GAP_PX,
        box_rect.bottom() + BADGE_GAP_PX,
        box_rect.bottom() - size.height() - BADGE_GAP_PX,
    )
    max_corner = bounds.bottomRight() - QPointF(size.width(), size.height())
    corner_bounds = QRectF(bounds.topLeft(), max_corner)
    candidates = [
        QRectF(clamp_point(QPointF(x, y), corner_bounds), size) for x in left_xs for y in top_ys
    ]

    def get_conflicts(rect: QRectF) -> tuple[bool, ...]:
        is_detached = rect.left() > box_rect.right() or rect.right() < box_rect.left()
        covers_badge = any(map(rect.intersects, badge_rects))
        return any(map(rect.intersects, reserved_rects)), is_detached, covers_badge

    return min(candidates, key=get_conflicts)


def clamp_point(point: QPointF, bounds: QRectF) -> QPointF:
    return QPointF(
        min(max(point.x(), bounds.left()), bounds.right()),
        min(max(point.y(), bounds.top()), bounds.bottom()),
    )


def _paint_outline(painter: QPainter, rect: QRectF, item: ObjectBox, labels: Sequence[str]) -> None:
    label = item.result.label if item.result else None
    color = get_label_color(label, labels) if label else UNLABELED_COLOR
    width_px = EMPHASIZED_LINE_WIDTH_PX if item.is_emphasized else LINE_WIDTH_PX
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (QPen(HALO_COLOR, width_px + 2), QPen(color, width_px)):
        painter.setPen(pen)
        painter.drawRoundedRect(rect, CORNER_RADIUS_PX, CORNER_RADIUS_PX)
