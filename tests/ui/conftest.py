import threading

import pytest

from desktop.ui.theme import apply_theme
from desktop.ui.window import MainWindow
from tests.helpers.samples import UNKNOWN_COLOR, make_image, save_image
from tests.helpers.waiting import wait_until


@pytest.fixture(scope="session", autouse=True)
def light_theme(qapp):
    apply_theme("light")


@pytest.fixture(autouse=True)
def no_leaked_threads():
    """pytest-qt closes the widgets registered with `qtbot.addWidget` before this teardown."""
    initial_threads = set(threading.enumerate())
    yield
    leaked_names = [thread.name for thread in set(threading.enumerate()) - initial_threads]
    assert not leaked_names, f"Threads are still alive after the window closed: {leaked_names}"


@pytest.fixture
def open_window(qtbot, color_model):
    """A factory that shows a `MainWindow` and waits until model loading succeeds or fails."""

    def create_window(model=color_model, strictness=None):
        window = MainWindow(model, strictness)
        qtbot.addWidget(window)
        window.show()
        window.activateWindow()
        wait_until(
            lambda: window.isActiveWindow() and "Opening" not in window.header.model_button.text()
        )
        return window

    return create_window


@pytest.fixture
def window(open_window):
    return open_window()


@pytest.fixture
def image_directory(tmp_path):
    """Three red images, two green, one blue, one out of distribution, and an empty file."""
    directory = tmp_path / "pictures"
    for seed, color in enumerate(["red", "red", "red", "green", "green", "blue"]):
        save_image(make_image(color, seed=seed), directory / f"{seed}-{color}.png")
    save_image(make_image(UNKNOWN_COLOR), directory / "6-yellow.png")
    (directory / "7-broken.png").write_bytes(b"")
    return directory
