"""Drag and drop of local files."""

from pathlib import Path

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QDropEvent


def get_local_paths(mime_data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in mime_data.urls() if url.isLocalFile()]


def accept_drop_as_copy(event: QDropEvent) -> list[Path]:
    """Return the dropped paths. After a `MoveAction` the file manager would delete the files."""
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()
    return get_local_paths(event.mimeData())
