"""Thumbnail grid for snapshots. Grid items are indices into `snapshots`."""

from pathlib import Path

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QImage, QMouseEvent, QPainter

from desktop.engine.common.errors import ImageError
from desktop.engine.imaging.decoding import read_image
from desktop.engine.projects.snapshots import Snapshot
from desktop.ui.folder.result_grid import BADGE_MARGIN_PX, FONT_SIZE_PX, THUMBNAIL_SIDE_PX
from desktop.ui.theme import get_label_color
from desktop.ui.thumbnails import CORNER_RADIUS_PX, ThumbnailCache
from desktop.ui.widgets.grid import VirtualGrid
from desktop.ui.widgets.image_view import convert_to_qimage, paint_badge, paint_placeholder

MIN_CELL_WIDTH_PX = 104


class SnapshotGrid(VirtualGrid):
    """Only a snapshot that the user has labeled has a colored badge."""

    def __init__(self, labels: tuple[str, ...]) -> None:
        super().__init__(MIN_CELL_WIDTH_PX)
        self.snapshots: list[Snapshot] = []
        self._labels = labels
        self._thumbnail_cache = ThumbnailCache(self, THUMBNAIL_SIDE_PX, _load_whole_thumbnail)
        self._thumbnail_cache.thumbnail_loaded.connect(self.viewport().update)

    def get_selected_snapshots(self) -> list[Snapshot]:
        return [self.snapshots[item] for item in sorted(self.selected_items)]

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """`activated` confirms the model's answer, which a click must not do by accident."""
        self.mousePressEvent(event)

    def describe_item(self, item: int) -> str:
        snapshot = self.snapshots[item]
        return f"{snapshot.path.name}\n{_format_badge(snapshot)}"

    def paint_item(self, painter: QPainter, rect: QRectF, item: int) -> None:
        snapshot = self.snapshots[item]
        paint_placeholder(painter, rect, CORNER_RADIUS_PX)
        self._thumbnail_cache.paint_thumbnail(painter, rect, snapshot.path)
        paint_badge(
            painter,
            rect.bottomLeft() + QPointF(BADGE_MARGIN_PX, -BADGE_MARGIN_PX),
            _format_badge(snapshot),
            get_label_color(snapshot.user_label, self._labels),
            FONT_SIZE_PX,
            rect.width() - 2 * BADGE_MARGIN_PX,
        )


def _load_whole_thumbnail(path: Path, side_px: int) -> QImage:
    """Pad to a transparent square: the center crop of a bottle does not show what it is."""
    try:
        image = convert_to_qimage(read_image(path, side_px, is_thumbnail=True))
    except ImageError:
        return QImage()
    image = image.scaled(
        side_px,
        side_px,
        Qt.AspectRatioMode.KeepAspectRatio,
        Qt.TransformationMode.SmoothTransformation,
    ).convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
    left_px, top_px = (image.width() - side_px) // 2, (image.height() - side_px) // 2
    return image.copy(left_px, top_px, side_px, side_px)


def _format_badge(snapshot: Snapshot) -> str:
    if snapshot.user_label:
        return f"✓ {snapshot.user_label}"
    return f"{snapshot.suggested_label}?" if snapshot.suggested_label else "Unsure"
