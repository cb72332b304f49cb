from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from desktop.ui import thumbnails
from tests.helpers.waiting import wait_until


def test_cache_evicts_least_recently_used_thumbnails(qtbot, tmp_path, monkeypatch):
    image = QImage(10, 10, QImage.Format.Format_RGB32)
    monkeypatch.setattr(thumbnails, "MAX_CACHE_BYTES", 5 * image.sizeInBytes())
    widget = QWidget()
    qtbot.addWidget(widget)
    cache = thumbnails.ThumbnailCache(widget, side_px=10, load_thumbnail=lambda *_: image)
    paths = [tmp_path / str(index) for index in range(8)]

    for path in paths:
        wait_until(lambda path=path: cache.get_thumbnail(path) is not None)
    is_cached = [cache.get_thumbnail(path) is not None for path in paths]
    cache.close()

    assert is_cached == [False] * 3 + [True] * 5
