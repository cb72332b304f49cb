"""Simulated user input for the main window, and queries of its state."""

import cv2
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog

from desktop.ui.jobs import Job
from tests.helpers.waiting import wait_until

VIDEO_FPS = 30


def wait_for_jobs(window):
    """Process events until no `Job` under `window` is running."""
    QApplication.processEvents()
    wait_until(lambda: not any(job.is_running for job in window.findChildren(Job)))


def click_button(button):
    assert button.isVisible() and button.isEnabled()
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)


def press_keys(window, key_sequence):
    """Send `key_sequence`, such as "Ctrl+Z", to the focused widget."""
    if not window.isActiveWindow():
        window.activateWindow()
        wait_until(window.isActiveWindow)
    QTest.keySequence(QApplication.focusWidget() or window, key_sequence)


def submit_text(text):
    """Type `text` into the focused widget and press Return."""
    line_edit = QApplication.focusWidget()
    QTest.keyClicks(line_edit, text)
    QTest.keyClick(line_edit, Qt.Key.Key_Return)


def drop_paths(widget, *paths):
    """Drop with a proposed `MoveAction`, as file managers do, and return the accepted action."""
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    event_arguments = (
        QPointF(5, 5),
        Qt.DropAction.MoveAction | Qt.DropAction.CopyAction,
        mime_data,
        Qt.MouseButton.LeftButton,
        Qt.KeyboardModifier.ShiftModifier,
    )
    QApplication.sendEvent(widget, QDragEnterEvent(*event_arguments))
    drop_event = QDropEvent(*event_arguments)
    QApplication.sendEvent(widget, drop_event)
    return drop_event.dropAction()


def get_open_dialog(window):
    (dialog,) = filter(QDialog.isVisible, window.findChildren(QDialog))
    return dialog


def open_directory(window, directory):
    """Drop `directory` on the window, wait for the scan, and return the result browser."""
    drop_paths(window, directory)
    wait_for_jobs(window)
    return window.folder_page.browser


def list_displayed_names(browser):
    return [browser.table.get_path(item).name for item in browser.grid.items]


def list_visible_files(directory):
    """Return sorted relative POSIX paths, excluding hidden files and directories."""
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return sorted(
        path.as_posix() for path in paths if not any(part.startswith(".") for part in path.parts)
    )


def write_video(path, rgb_frames):
    """Encode (height, width, 3) uint8 frames as MJPG at `VIDEO_FPS`."""
    height, width = rgb_frames[0].shape[:2]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), VIDEO_FPS, (width, height))
    for frame in rgb_frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path
