"""Thumbnails that are decoded on first paint, off the GUI thread, and held in an LRU cache."""

import math
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from PySide6.QtCore import QPoint, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPixmap, QPixmapCache
from PySide6.QtWidgets import QWidget

from desktop.engine.common.concurrency import parallel_map
from desktop.engine.common.errors import ImageError
from desktop.engine.imaging.decoding import read_image
from desktop.engine.imaging.resizing import resize_image
from desktop.ui.jobs import Job, ProgressReporter
from desktop.ui.theme import get_theme_colors
from desktop.ui.widgets.icons import render_icon
from desktop.ui.widgets.image_view import convert_to_qimage, paint_image, paint_placeholder

MAX_CACHE_BYTES = 128 * 2**20
"""About 800 thumbnails of 200 px, which is several screens of scrolling."""
MAX_PIXMAP_CACHE_KB = 96 * 1024
"""Holds a 4K screen of rendered thumbnails (32 MB). Qt's default of 10 MB does not."""
MAX_QUEUE_SIZE = 400
"""More cells than fit on a screen. The oldest requests, long scrolled past, are discarded."""
CORNER_RADIUS_PX = 8
ERROR_ICON_SIZE_PX = 24


def load_square_thumbnail(path: Path, side_px: int) -> QImage:
    """Return the center crop at `side_px`, or a null image if `path` cannot be decoded."""
    try:
        image = read_image(path, side_px, is_thumbnail=True)
    except ImageError:
        return QImage()
    height, width = image.shape[:2]
    crop_side = min(height, width)
    top, left = (height - crop_side) // 2, (width - crop_side) // 2
    crop = image[top : top + crop_side, left : left + crop_side]
    return convert_to_qimage(resize_image(crop, side_px, side_px))


class ThumbnailCache(Job):
    """`side_px` is in logical pixels. Requests are decoded in LIFO order."""

    thumbnail_loaded = Signal()

    def __init__(
        self,
        parent: QWidget,
        side_px: int,
        load_thumbnail: Callable[[Path, int], QImage] = load_square_thumbnail,
    ) -> None:
        super().__init__(parent)
        QPixmapCache.setCacheLimit(MAX_PIXMAP_CACHE_KB)
        self._widget, self._side_px = parent, side_px
        self._load_thumbnail = load_thumbnail
        self._thumbnails: OrderedDict[Path, QImage] = OrderedDict()
        self._queue: deque[Path] = deque()
        self._requested_paths: set[Path] = set()

    def clear(self) -> None:
        self.cancel()
        self._thumbnails.clear()
        self._requested_paths.clear()
        self._queue = deque()  # A cancelled worker may still pop from the old queue.

    def get_thumbnail(self, path: Path) -> QImage | None:
        """On a cache miss, request the thumbnail and return None. `thumbnail_loaded` follows."""
        if path in self._thumbnails:
            self._thumbnails.move_to_end(path)
            return self._thumbnails[path]
        if path not in self._requested_paths:
            self._requested_paths.add(path)
            self._queue.append(path)
            if len(self._queue) > MAX_QUEUE_SIZE:
                self._requested_paths.discard(self._queue.popleft())
        self._start_loading()
        return None

    def paint_thumbnail(self, painter: QPainter, rect: QRectF, path: Path) -> None:
        """Paint the thumbnail, or a placeholder while it loads or if it cannot be decoded."""
        thumbnail = self.get_thumbnail(path)
        if thumbnail is not None and not thumbnail.isNull():
            painter.drawPixmap(rect.topLeft(), self._render_pixmap(thumbnail, round(rect.width())))
            return
        paint_placeholder(painter, rect, CORNER_RADIUS_PX)
        if thumbnail is not None:
            icon = render_icon("warning", get_theme_colors().muted, ERROR_ICON_SIZE_PX)
            offset = QPoint(ERROR_ICON_SIZE_PX // 2, ERROR_ICON_SIZE_PX // 2)
            painter.drawPixmap(rect.center().toPoint() - offset, icon)

    def _render_pixmap(self, thumbnail: QImage, side_px: int) -> QPixmap:
        """Scaling and corner rounding dominate the repaint time, so the result is cached too."""
        pixel_ratio = self._widget.devicePixelRatioF()
        cache_key, pixmap = f"thumbnail {thumbnail.cacheKey()} {side_px} {pixel_ratio}", QPixmap()
        if not QPixmapCache.find(cache_key, pixmap):
            pixmap = QPixmap(QSize(side_px, side_px) * pixel_ratio)
            pixmap.setDevicePixelRatio(pixel_ratio)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                paint_image(painter, QRectF(0, 0, side_px, side_px), thumbnail, CORNER_RADIUS_PX)
            QPixmapCache.insert(cache_key, pixmap)
        return pixmap

    def _start_loading(self, *_: object) -> None:
        """Also the completion callback, for requests that arrived as the worker finished."""
        if self.is_running or not self._queue:
            return
        queue, side_px = self._queue, math.ceil(self._side_px * self._widget.devicePixelRatioF())

        def pop_requests() -> Iterator[Path]:
            while queue:
                yield queue.pop()

        def load_thumbnails(report_progress: ProgressReporter) -> None:
            results = parallel_map(
                lambda path: (path, self._load_thumbnail(path, side_px)), pop_requests()
            )
            with closing(results):
                for path, thumbnail in results:
                    report_progress(path, thumbnail)

        self.start(load_thumbnails, self._start_loading, self._start_loading, self._store_thumbnail)

    def _store_thumbnail(self, path: Path, thumbnail: QImage) -> None:
        self._requested_paths.discard(path)
        self._thumbnails[path] = thumbnail
        while len(self._thumbnails) * thumbnail.sizeInBytes() > MAX_CACHE_BYTES:
            self._thumbnails.popitem(last=False)
        self.thumbnail_loaded.emit()
