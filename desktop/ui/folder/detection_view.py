"""An image view that can show a box for each detected object."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from desktop.engine.inference.results import Detection
from desktop.ui.widgets.image_view import ImageView
from desktop.ui.widgets.object_boxes import ObjectBox, paint_object_boxes


class DetectionView(ImageView):
    def __init__(self) -> None:
        super().__init__()
        self.object_boxes: list[ObjectBox] = []
        self._labels: Sequence[str] = ()

    def set_detections(self, detections: Sequence[Detection], labels: Sequence[str]) -> None:
        self.object_boxes = [ObjectBox(item.box, item.result) for item in detections]
        self._labels = labels
        self.update()

    def paint_annotations(self, painter: QPainter, image_rect: QRectF) -> None:
        paint_object_boxes(painter, image_rect, self.object_boxes, self._labels)
