"""Frame display with selectable objects, and a region that the user can draw, move and resize."""

from collections.abc import Sequence
from dataclasses import astuple

import cv2
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPainterPath, QPen
from PySide6.QtWidgets import QApplication

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import Box
from desktop.live.region import MIN_SIDE_FRACTION, Region
from desktop.live.tracking.frame_processor import TrackedObject
from desktop.ui.camera.object_overlay import ObjectOverlay
from desktop.ui.widgets.image_view import ImageView
from desktop.ui.widgets.object_boxes import (
    ObjectBox,
    clamp_point,
    convert_to_rect,
    paint_object_boxes,
    place_badge,
)

HANDLE_RADIUS_PX = 5
HANDLE_CLEARANCE_PX = 8
"""From a handle's center to the nearest badge."""
HANDLE_HIT_DISTANCE_PX = 12
"""Manhattan distance. It exceeds the radius so that a handle is easy to hit."""
MIN_DRAG_SIZE_PX = 16
"""A smaller rectangle is taken for an accidental click and discarded."""
IMAGE_CORNER_RADIUS_PX = 10
OUTLINE_COLOR = QColor("#FFFFFF")
MASK_COLOR = QColor(0, 0, 0, 85)


class RegionCanvas(ImageView):
    """`region` is in the camera's coordinates. `is_flipped` mirrors only the display."""

    region_dragged = Signal()
    selection_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.region: Region | None = None
        self.object_overlay = ObjectOverlay()
        self.has_boxes = True
        self.labels: Sequence[str] = ()
        """The model's labels, which determine the boxes' colors."""
        self.is_flipped = False
        self.is_dimmed = False
        self._image_buffer: object = None
        self._drag_rect: QRectF | None = None
        self._drag_anchor = QPointF()
        """The cursor's offset in the region while moving it; otherwise the fixed corner."""
        self._is_moving_region = False
        self._press_point = QPointF()
        self._pressed_track_id: int | None = None
        """Found at the press, because the object may have moved on by the release."""
        self.setMouseTracking(True)

    def show_frame(self, bgr_frame: ImageArray) -> None:
        """Display a (height, width, 3) frame. OpenCV scales and flips it faster than Qt does."""
        frame_size = QSize(bgr_frame.shape[1], bgr_frame.shape[0])
        device_size = self.size() * self.devicePixelRatioF()
        scaled_size = frame_size.scaled(device_size, Qt.AspectRatioMode.KeepAspectRatio)
        width, height = max(scaled_size.width(), 1), max(scaled_size.height(), 1)
        bgra_frame = cv2.cvtColor(cv2.resize(bgr_frame, (width, height)), cv2.COLOR_BGR2BGRA)
        if self.is_flipped:
            cv2.flip(bgra_frame, 1, bgra_frame)
        self.set_image(
            QImage(bgra_frame.data, width, height, 4 * width, QImage.Format.Format_RGB32)
        )
        self._image_buffer = bgra_frame  # The QImage does not own its memory.

    def paint_annotations(self, painter: QPainter, image_rect: QRectF) -> None:
        region_rect = self._get_region_rect() if self._drag_rect is None else self._drag_rect
        mask_path = QPainterPath()
        mask_path.addRoundedRect(image_rect, IMAGE_CORNER_RADIUS_PX, IMAGE_CORNER_RADIUS_PX)
        if self.is_dimmed:
            painter.fillPath(mask_path, MASK_COLOR)
        if region_rect is not None:
            region_rect = QRectF(region_rect.toRect())
            mask_path.addRect(region_rect)  # The odd-even fill rule leaves the region unmasked.
            painter.fillPath(mask_path, MASK_COLOR)
            painter.setPen(QPen(OUTLINE_COLOR, 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(region_rect)
        handle_rects = self.list_handle_rects()
        paint_object_boxes(painter, image_rect, self.list_object_boxes(), self.labels, handle_rects)
        painter.setPen(QPen(MASK_COLOR, 1))
        painter.setBrush(OUTLINE_COLOR)
        for handle_rect in handle_rects:
            painter.drawEllipse(handle_rect.center(), HANDLE_RADIUS_PX, HANDLE_RADIUS_PX)

    def place_overlay(self, badge_rect: QRectF, area: QRectF) -> QRectF:
        handle_rects = self.list_handle_rects()
        if not any(map(badge_rect.intersects, handle_rects)):
            return badge_rect
        anchor_rect = QRectF(badge_rect.bottomLeft(), badge_rect.bottomRight())
        return place_badge(badge_rect.size(), anchor_rect, area, handle_rects, ())

    def list_handle_rects(self) -> list[QRectF]:
        """Return the area around each resize handle, which no badge may cover."""
        region_rect = self._get_region_rect() if self._drag_rect is None else self._drag_rect
        corners = [] if region_rect is None else _list_corners(QRectF(region_rect.toRect()))
        extent = QPointF(HANDLE_CLEARANCE_PX, HANDLE_CLEARANCE_PX)
        return [QRectF(corner - extent, corner + extent) for corner in corners]

    def list_object_boxes(self) -> list[ObjectBox]:
        """Return the boxes as they are painted."""
        selected_track_id = self.object_overlay.selected_track_id
        return [
            ObjectBox(
                self._get_displayed_box(item), item.result, item.track_id == selected_track_id
            )
            for item in self._list_boxed_objects()
        ]

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or self.image is None:
            return
        point, region_rect = self._clamp_to_image(event.position()), self._get_region_rect()
        self._is_moving_region, self._drag_anchor = False, point
        self._press_point, self._pressed_track_id = point, self._find_track_id(point)
        if region_rect is None:
            return
        if (handle_index := self._find_handle_index(point)) is not None:
            opposite_index = (handle_index + 2) % 4
            self._drag_anchor = _list_corners(region_rect)[opposite_index]
        elif region_rect.contains(point):
            self._is_moving_region, self._drag_anchor = True, point - region_rect.topLeft()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point, region_rect = self._clamp_to_image(event.position()), self._get_region_rect()
        if not event.buttons() & Qt.MouseButton.LeftButton or self.image is None:
            self.setCursor(self._get_cursor_shape(point))
            return
        distance_px = (point - self._press_point).manhattanLength()
        if self._drag_rect is None and distance_px < QApplication.startDragDistance():
            return
        if region_rect is not None and self._is_moving_region:
            bounds = self.get_image_rect().adjusted(
                0, 0, -region_rect.width(), -region_rect.height()
            )
            region_rect.moveTopLeft(clamp_point(point - self._drag_anchor, bounds))
            self._drag_rect = region_rect
        else:
            self._drag_rect = QRectF(self._drag_anchor, point).normalized()
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag_rect, self._drag_rect = self._drag_rect, None
        self.update()
        if drag_rect is None and event.button() == Qt.MouseButton.LeftButton:
            self.object_overlay.selected_track_id = self._pressed_track_id
            self.selection_changed.emit()
        if drag_rect is None or min(drag_rect.width(), drag_rect.height()) < MIN_DRAG_SIZE_PX:
            return
        image_rect = self.get_image_rect()
        region = Region(
            max(0.0, (drag_rect.x() - image_rect.x()) / image_rect.width()),
            max(0.0, (drag_rect.y() - image_rect.y()) / image_rect.height()),
            drag_rect.width() / image_rect.width(),
            drag_rect.height() / image_rect.height(),
        )
        if min(region.width, region.height) >= MIN_SIDE_FRACTION:
            # The round trip rounds the region as the settings and `--roi` store it.
            self.region = Region.parse(str(self._apply_flip(region)))
            self.region_dragged.emit()

    def _apply_flip(self, region: Region) -> Region:
        """Convert between camera and display coordinates, in either direction."""
        return region.flip_horizontally() if self.is_flipped else region

    def _get_region_rect(self) -> QRectF | None:
        """Return the region in widget coordinates."""
        if self.region is None:
            return None
        return convert_to_rect(Box(*astuple(self._apply_flip(self.region))), self.get_image_rect())

    def _get_displayed_box(self, tracked: TrackedObject) -> Box:
        box = self.object_overlay.get_box(tracked)
        return box._replace(x=1 - box.x - box.width) if self.is_flipped else box

    def _find_track_id(self, point: QPointF) -> int | None:
        """Return the smallest object at `point`, which may lie inside a larger one."""
        image_rect = self.get_image_rect()
        objects = [
            tracked
            for tracked in self._list_boxed_objects()
            if convert_to_rect(self._get_displayed_box(tracked), image_rect).contains(point)
        ]
        smallest = min(objects, key=lambda item: item.box.width * item.box.height, default=None)
        return smallest.track_id if smallest else None

    def _list_boxed_objects(self) -> Sequence[TrackedObject]:
        return self.object_overlay.objects if self.has_boxes else ()

    def _clamp_to_image(self, point: QPointF) -> QPointF:
        return clamp_point(point, self.get_image_rect())

    def _find_handle_index(self, point: QPointF) -> int | None:
        """Return the index in `_list_corners` of the resize handle at `point`."""
        region_rect = self._get_region_rect()
        for index, corner in enumerate([] if region_rect is None else _list_corners(region_rect)):
            if (corner - point).manhattanLength() <= HANDLE_HIT_DISTANCE_PX:
                return index
        return None

    def _get_cursor_shape(self, point: QPointF) -> Qt.CursorShape:
        shapes = Qt.CursorShape
        if (handle_index := self._find_handle_index(point)) is not None:
            return shapes.SizeBDiagCursor if handle_index % 2 else shapes.SizeFDiagCursor
        if self._find_track_id(point) is not None:
            return shapes.PointingHandCursor
        region_rect = self._get_region_rect()
        is_inside = region_rect is not None and region_rect.contains(point)
        return shapes.SizeAllCursor if is_inside else shapes.CrossCursor


def _list_corners(rect: QRectF) -> list[QPointF]:
    """Return the corners clockwise from the top left."""
    return [rect.topLeft(), rect.topRight(), rect.bottomRight(), rect.bottomLeft()]
