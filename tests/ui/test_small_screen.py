"""Every page and dialog on an 800 x 480 screen with a task bar, with the window at its smallest."""

from itertools import combinations

import onnx
import pytest
from PySide6.QtCore import QRect, QSize
from PySide6.QtGui import QScreen
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QApplication,
    QComboBox,
    QLabel,
    QLineEdit,
    QScrollArea,
    QWidget,
)

from desktop.live.region import Region
from desktop.ui.camera.preview import CameraPreview
from desktop.ui.settings import edit_settings
from desktop.ui.widgets.layouts import WINDOW_DECORATION_SIZE
from tests.helpers.camera_page import TOP_LEFT_BOX, wait_for_end, write_scenes
from tests.helpers.samples import write_color_model
from tests.helpers.waiting import wait_until
from tests.helpers.window import get_open_dialog, open_directory, press_keys, wait_for_jobs
from tests.ui.test_window import GRAPH_WITHOUT_METADATA

AVAILABLE_SIZE = QSize(800, 444)
CONTROL_CLASSES = (QAbstractButton, QComboBox, QLineEdit, QAbstractSlider, QLabel, CameraPreview)
LONG_NAME = "a name that is much longer than any button is wide"


@pytest.fixture
def small_window(open_window, monkeypatch, tmp_path):
    monkeypatch.setattr(QScreen, "availableSize", lambda _: AVAILABLE_SIZE)
    directories = [tmp_path / f"{LONG_NAME} {index}" for index in range(4)]
    for directory in directories:
        directory.mkdir()
    with edit_settings() as settings:
        settings.recent_directories = list(map(str, directories))
    window = open_window(write_color_model(tmp_path / f"{LONG_NAME}.onnx"))
    assert_fits_screen(window)
    window.resize(window.minimumSize())
    return window


def list_ancestors(widget):
    parent = widget.parentWidget()
    return [] if widget.isWindow() else [parent, *list_ancestors(parent)]


def list_controls(window):
    return [
        widget
        for widget in window.findChildren(QWidget)
        if isinstance(widget, CONTROL_CLASSES)
        and widget.isVisible()
        and widget.window() is window
        and not any(
            isinstance(ancestor, (QAbstractItemView, QComboBox, QLineEdit))
            for ancestor in list_ancestors(widget)
        )
    ]


def assert_fits_screen(window):
    """No control is cut, squeezed or covered by a sibling. Scrolling vertically is allowed."""
    wait_for_jobs(window)
    QApplication.processEvents()
    assert (window.size() + WINDOW_DECORATION_SIZE).boundedTo(AVAILABLE_SIZE) == (
        window.size() + WINDOW_DECORATION_SIZE
    )
    controls = list_controls(window)
    for widget in controls:
        name = f"{type(widget).__name__} {widget.accessibleName() or widget.property('text')}"
        for ancestor in list_ancestors(widget):
            rect = QRect(widget.mapTo(ancestor, widget.rect().topLeft()), widget.size())
            if isinstance(ancestor.parentWidget(), QScrollArea):
                assert rect.right() < ancestor.width(), name
                break
            assert ancestor.rect().contains(rect), name
        if isinstance(widget, QAbstractButton) and widget.text():
            assert widget.width() >= widget.minimumSizeHint().width(), name
            assert widget.height() >= widget.minimumSizeHint().height(), name
        if isinstance(widget, QLabel) and widget.wordWrap() and widget.text():
            assert widget.height() >= widget.heightForWidth(widget.width()), name
    for first, second in combinations(controls, 2):
        if first.parentWidget() is second.parentWidget():
            assert not first.geometry().intersects(second.geometry()), (first, second)


def assert_dialog_fits_screen(window):
    wait_for_jobs(window)
    dialog = get_open_dialog(window)
    assert_fits_screen(dialog)
    dialog.reject()


def test_folder_page_and_its_dialogs(small_window, image_directory):
    assert_fits_screen(small_window)
    browser = open_directory(small_window, image_directory)
    press_keys(small_window, "1")
    assert_fits_screen(small_window)
    assert not browser.detail_panel.correction_panel.label_buttons[0].visibleRegion().isEmpty()
    page = small_window.folder_page
    for open_dialog in (
        page.toolbar.sort_button.click,
        page.toolbar.teach_button.click,
        page.undo_sort,
    ):
        open_dialog()
        assert_dialog_fits_screen(small_window)


def test_camera_page_and_its_dialogs(small_window, tmp_path):
    view = small_window.camera_page
    small_window.open_source(write_scenes(tmp_path / "a.avi", (0.3, {TOP_LEFT_BOX: "red"})))
    view.set_region(Region(0.1, 0.1, 0.5, 0.5))
    wait_for_end(view)
    view.fps_label.setText("120 fps")
    assert_fits_screen(small_window)
    assert view.preview.canvas.height() >= 220
    view.toast.show_message("A message.")
    assert not view.toast.geometry().intersects(view.playback_bar.geometry())
    view.stop()
    assert_fits_screen(small_window)
    view.source_selector.prompt_for_stream()
    assert_dialog_fits_screen(small_window)
    view.output_panel.setup_button.click()
    dialog = get_open_dialog(small_window)
    dialog.forms["serial"].per_label_checkbox.setChecked(True)
    dialog.show_error("An error.")
    for form in dialog.forms.values():
        dialog.tab_widget.setCurrentWidget(form)
        assert_fits_screen(dialog)


def test_teach_page_and_its_dialog(small_window, image_directory, tmp_path):
    page = small_window.teach_page
    small_window.show_page(page)
    assert_fits_screen(small_window)
    page.prompt_for_new_project()
    assert_dialog_fits_screen(small_window)
    page.open_project(LONG_NAME, image_directory.parent)
    assert_fits_screen(small_window)
    page.recorder.preview.open_source(write_scenes(tmp_path / "a.avi", (2, {})))
    wait_until(page.recorder.preview.canvas.isVisible)
    assert_fits_screen(small_window)


def test_dialogs_of_the_header(small_window, tmp_path):
    onnx.save(onnx.parser.parse_model(GRAPH_WITHOUT_METADATA), tmp_path / "external.onnx")
    (tmp_path / "labels.txt").write_text("cherry\nlime\nplum\n")
    for open_dialog in (
        small_window.choose_model,
        lambda: press_keys(small_window, "F1"),
        lambda: small_window.open_model(tmp_path / "external.onnx"),
    ):
        open_dialog()
        assert_dialog_fits_screen(small_window)
