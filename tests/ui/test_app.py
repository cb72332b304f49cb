import os
import signal
import subprocess
import sys

import pytest

from desktop.ui.app import DISPLAY_VARIABLES
from desktop.ui.settings import load_settings
from tests.helpers.waiting import TIMEOUT_S, wait_until

RUN_WITHOUT_QT = (
    "import runpy, sys; sys.modules['PySide6'] = None; "
    "runpy.run_module('desktop', run_name='__main__')"
)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses POSIX signals and DISPLAY")


@linux_only
def test_command_opens_window_and_sigint_closes_it(color_model, image_directory):
    command = [sys.executable, "-m", "desktop", image_directory, "--model", color_model]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: load_settings().recent_directories or process.poll() is not None)
        finally:
            process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=TIMEOUT_S)

    assert (process.returncode, "Traceback" in stderr) == (0, False)
    assert load_settings().geometry


@linux_only
def test_missing_display_is_reported():
    environment = {name: os.environ[name] for name in os.environ.keys() - DISPLAY_VARIABLES}

    process = subprocess.run(
        [sys.executable, "-m", "desktop"], env=environment, capture_output=True, text=True
    )

    assert process.returncode == 1
    assert "needs a display" in process.stderr


def test_missing_qt_is_reported_in_one_line():
    process = subprocess.run([sys.executable, "-c", RUN_WITHOUT_QT], capture_output=True, text=True)

    assert process.returncode == 1
    (message,) = process.stderr.splitlines()
    assert "PySide6, which is not installed" in message
