"""Polling for a condition that another thread or process brings about."""

import sys
import time

TIMEOUT_S = 30.0
"""Long enough for a loaded machine. Only a failing test waits this long."""
POLL_INTERVAL_S = 0.005


def wait_until(condition, timeout_s=TIMEOUT_S):
    """Return the first truthy value of `condition()`. Qt's events are processed meanwhile."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"The condition is still false after {timeout_s} s."
        _process_qt_events()
        time.sleep(POLL_INTERVAL_S)
    return value


def _process_qt_events():
    qt_core = sys.modules.get("PySide6.QtCore")
    if qt_core and (application := qt_core.QCoreApplication.instance()):
        application.processEvents()
        application.sendPostedEvents(None, qt_core.QEvent.Type.DeferredDelete)
