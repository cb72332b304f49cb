"""Application startup. Qt is imported lazily, so that its absence gives a one-line error."""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import desktop.engine.inference.runtime  # noqa: F401  On Windows, onnxruntime must load before Qt.
from desktop.engine.common.errors import SortsightError

if TYPE_CHECKING:
    from PySide6.QtCore import QCoreApplication

SIGNAL_POLL_INTERVAL_MS = 200
"""Python runs signal handlers only between bytecodes, never inside Qt's idle event loop."""
WINDOW_ICON_SIZE_PX = 128
DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
QT_DEBIAN_PACKAGES = (
    "libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon0 libxcb-cursor0 "
    "libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxkbcommon-x11-0"
)
HEADLESS_HINT = "The commands classify, sort, teach and watch run without it: see sortsight --help."


def run_application(
    path: Path | None, camera: str | None, model: str | None, strictness: float | None
) -> int:
    """Run the event loop until the main window closes, and return the exit status."""
    _check_qt_installed()
    _check_display()
    try:
        from PySide6.QtGui import QIcon
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        raise SortsightError(
            f"Qt cannot be loaded: {error}. "
            f"On Debian and Ubuntu: sudo apt install {QT_DEBIAN_PACKAGES}"
        ) from error
    from desktop.ui.jobs import format_error
    from desktop.ui.settings import load_settings
    from desktop.ui.theme import LIGHT_COLORS, apply_theme
    from desktop.ui.widgets.icons import render_icon
    from desktop.ui.window import MainWindow

    application = QApplication.instance() or QApplication(["sortsight"])
    application.setApplicationName("Sortsight")
    QApplication.setWindowIcon(QIcon(render_icon("logo", LIGHT_COLORS.accent, WINDOW_ICON_SIZE_PX)))
    apply_theme(load_settings().theme)
    window = MainWindow(model, strictness)
    if camera is not None:
        window.open_source(camera)
    elif path is not None:
        window.open_paths([path])
    window.show()

    # PySide6 passes an exception from a slot to this hook, and the event loop continues.
    sys.excepthook = lambda _type, error, _traceback: window.toast.show_error(format_error(error))
    _install_signal_handlers(application)
    exit_status = application.exec()
    window.close()
    return exit_status


def _check_qt_installed() -> None:
    if find_spec("PySide6") is None:
        raise SortsightError(
            f"The window needs the package PySide6, which is not installed. {HEADLESS_HINT}"
        )


def _check_display() -> None:
    """Without a display, the QApplication constructor aborts the process."""
    if sys.platform == "linux" and not any(map(os.environ.get, DISPLAY_VARIABLES)):
        raise SortsightError(
            "The window needs a display, but neither DISPLAY nor WAYLAND_DISPLAY is set. "
            + HEADLESS_HINT
        )


def _install_signal_handlers(application: QCoreApplication) -> None:
    """Quit the event loop on SIGINT and SIGTERM."""
    from PySide6.QtCore import QTimer

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: QTimer.singleShot(0, application.quit))
    poll_timer = QTimer(application, interval=SIGNAL_POLL_INTERVAL_MS)
    poll_timer.timeout.connect(lambda: None)
    poll_timer.start()
