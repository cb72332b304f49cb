from copy import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from desktop.engine.inference.results import Guess, Result, Status
from desktop.ui.camera import event_strip
from tests.helpers.camera_page import TOP_LEFT_BOX, list_box_labels, wait_for_label, write_scenes
from tests.helpers.events import make_event
from tests.helpers.samples import open_color_model
from tests.helpers.waiting import wait_until
from tests.helpers.window import press_keys


@pytest.fixture
def corrections(view):
    corrections = []
    view.correction_requested.connect(lambda crop, label: corrections.append((crop, label)))
    return corrections


def add_events(view, *events, is_from_video=False):
    for event in events:
        view.history.add_event(event, is_from_video=is_from_video)


def click_tile(view, index):
    strip = view.event_strip
    position = strip.get_tile_rect(index).center().toPoint()
    QTest.mouseClick(strip, Qt.MouseButton.LeftButton, pos=position)
    return QApplication.activePopupWidget()


def type_text(popup, text):
    """A newline is the Return key."""
    for character in text:
        key = Qt.Key.Key_Return if character == "\n" else character
        QTest.keyClick(popup.focusWidget(), key)


def test_digit_corrects_the_clicked_event_while_others_arrive(view, corrections, qtbot):
    top = (Guess("blue", 0.5), Guess("green", 0.4))
    event = replace(make_event(None), result=Result(Status.UNSURE, top))
    add_events(view, event, make_event("red"))
    with qtbot.waitSignal(view.correction_started):
        popup = click_tile(view, 1)
    position = popup.pos()
    add_events(view, make_event("red"))
    assert popup.pos() == position
    key_labels = [button.label for button in popup.panel.label_buttons[:4]]
    assert key_labels == ["red", "green", "blue", ""], "the digit keys of the Folder page"

    type_text(popup, "2")

    [(crop, label)] = corrections
    assert crop is event.rgb_crop and label == "green"
    assert view.count_list.counts == {"red": 2, "green": 1}
    assert [tile.category for tile in view.event_strip.tiles] == ["red", "red", "green"]
    assert QApplication.activePopupWidget() is None
    view.revert_correction(crop)
    assert view.count_list.counts == {"red": 2, "unsure": 1}


def test_keyboard_alone_types_a_new_label_in_a_small_window(view, corrections):
    view.resize(780, 350)
    add_events(view, make_event("green"), *[make_event("red")] * 5)
    wait_until(view.event_strip.isVisible)
    view.event_strip.setFocus()
    press_keys(view, "End")
    press_keys(view, "C")
    popup = QApplication.activePopupWidget()
    type_text(popup, "Unsure\n")
    wait_until(popup.error_label.isVisible)
    popup.setFocus()
    type_text(popup, "light 1\n")
    assert wait_until(lambda: corrections)[0][1] == "light 1"
    assert view.count_list.counts == {"red": 5, "light 1": 1}


def test_correction_counts_only_while_its_event_does(view, corrections):
    add_events(view, make_event("red"), make_event("red"), is_from_video=True)
    type_text(click_tile(view, 1), "2")
    popup = click_tile(view, 0)
    view.history.rewind_video(0.0)
    type_text(popup, "2")
    assert len(corrections) == 2
    assert not view.count_list.counts and not view.event_strip.tiles


def test_oldest_crops_are_released_above_the_memory_limit(view, monkeypatch):
    crop = np.zeros((100, 100, 3), np.uint8)
    monkeypatch.setattr(event_strip, "MAX_CROP_BYTES", 3 * crop.nbytes)
    add_events(view, *[replace(make_event("red"), rgb_crop=crop)] * 5)
    assert len(view.event_strip.tiles) == 3
    assert view.count_list.counts == {"red": 5}


def test_taught_model_relabels_a_paused_video(view, tmp_path):
    add_events(view, make_event("red"))
    type_text(click_tile(view, 0), "1")
    view.open_source(write_scenes(tmp_path / "a.avi", (10.0, {TOP_LEFT_BOX: "red"})))
    wait_for_label(view, "red")
    view.preview.player.set_paused(True)
    view.set_classifier(open_color_model(tmp_path / "taught.onnx", "cherry", "green", "blue"))
    wait_until(lambda: list_box_labels(view) == ["cherry"])
    assert view.preview.player.is_paused and view.preview.player.position_s > 0
    assert view.count_list.counts == {"red": 1}


def test_toasts_cover_neither_the_strip_nor_each_other(window):
    view = window.camera_page
    window.show_page(view)
    view.toast.show_error("The serial output has no text for plum.")
    window.toast.show_message("Added 1 example.")
    QApplication.processEvents()
    tops_and_bottoms = [
        widget.mapToGlobal(point).y()
        for widget in (view.toast, window.toast, view.event_strip)
        for point in (widget.rect().topLeft(), widget.rect().bottomLeft())
    ]
    assert tops_and_bottoms == sorted(tops_and_bottoms)
