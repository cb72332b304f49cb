import csv
import threading

import onnx
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

from desktop.engine.inference.boxes import Box
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.metadata import METADATA_KEY, ModelInfo
from desktop.engine.review.prediction_table import RowFilter
from desktop.engine.sorting.undo import list_undoable_sorts
from tests.helpers.color_detector import make_scene
from tests.helpers.samples import COLORS, make_image, save_image
from tests.helpers.sorting import sort_text_files, write_files
from tests.helpers.waiting import wait_until
from tests.helpers.window import (
    click_button,
    drop_paths,
    get_open_dialog,
    list_displayed_names,
    list_visible_files,
    open_directory,
    press_keys,
    submit_text,
    wait_for_jobs,
)


def list_final_labels(browser):
    return [result.final_label for result in browser.table]


def write_padded_model(color_model, output_path, extra_label_count):
    """Prepend the labels "Fruit 0", "Fruit 1", ... to the color model, each with probability 0."""
    labels = (*(f"Fruit {index}" for index in range(extra_label_count)), *COLORS)
    model = onnx.load(color_model)
    graph = model.graph
    next(node for node in graph.node if node.op_type == "Softmax").output[0] = "unpadded"
    pads = [0, extra_label_count, 0, 0]
    graph.initializer.append(onnx.helper.make_tensor("pads", onnx.TensorProto.INT64, [4], pads))
    graph.node.append(onnx.helper.make_node("Pad", ["unpadded", "pads"], ["probabilities"]))
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(labels)
    onnx.helper.set_model_props(model, {METADATA_KEY: ModelInfo(labels, 32, 32).to_json()})
    onnx.save(model, output_path)
    return output_path


def test_dropped_directory_is_classified_and_first_image_is_displayed(window, image_directory):
    browser = open_directory(window, image_directory)

    assert browser.filter_list.counts == {
        RowFilter.ALL: 8, RowFilter.UNSURE: 1, RowFilter.ERROR: 1, RowFilter.CORRECTED: 0,
        "red": 3, "green": 2, "blue": 1,
    }  # fmt: skip
    assert window.folder_page.toolbar.summary_label.text() == "8 pictures"
    wait_until(lambda: browser.detail_panel.image_view.image is not None)
    assert browser.detail_panel.image_view.overlay_text == "red  100%"
    wait_until(lambda: browser.detail_panel.confidence_bars.get_bar_states()["red"][1] > 0.99)


def test_each_thumbnail_displays_its_own_image(window, tmp_path):
    for index, color in enumerate(COLORS.values()):
        image = make_image()
        image[:] = color
        save_image(image, tmp_path / f"{index}.png")
    grid = open_directory(window, tmp_path).grid

    def read_cell_colors():
        screenshot = grid.viewport().grab().toImage()
        return [
            screenshot.pixelColor(grid.get_item_rect(index).center().toPoint())
            for index in range(3)
        ]

    wait_until(lambda: read_cell_colors() == [QColor(*color) for color in COLORS.values()])


def test_filter_search_and_sort_order_select_grid_rows(window, image_directory):
    browser = open_directory(window, image_directory)

    browser.filter_list.select_filter("green")
    assert list_displayed_names(browser) == ["3-green.png", "4-green.png"]
    browser.filter_list.select_filter(RowFilter.ERROR)
    assert list_displayed_names(browser) == ["7-broken.png"]
    assert browser.detail_panel.image_view.overlay_text == "Cannot be read"

    press_keys(window, "Ctrl+F")
    submit_text("1-RED")
    assert browser.no_match_panel.isVisible()
    browser.filter_list.select_filter(RowFilter.ALL)
    assert list_displayed_names(browser) == ["1-red.png"]
    assert list_final_labels(browser)[7] is None, (
        "a digit typed in search_edit must not correct a row"
    )

    browser.search_edit.clear()
    QTest.keyClick(browser.order_combo, Qt.Key.Key_Down)
    assert list_displayed_names(browser)[:2] == ["7-broken.png", "6-yellow.png"]


def test_class_directories_provide_accuracy_and_misclassified_rows(window, tmp_path):
    for seed, (ground_truth, color) in enumerate([("red",) * 2] * 3 + [("blue", "green")]):
        save_image(make_image(color, seed=seed), tmp_path / ground_truth / f"{seed}.png")
    browser = open_directory(window, tmp_path)

    summary = window.folder_page.toolbar.summary_label.text()
    assert summary == "4 pictures  ·  75.0% right  ·  1 mistake"
    browser.filter_list.select_filter(RowFilter.MISCLASSIFIED)
    assert list_displayed_names(browser) == ["3.png"]
    assert browser.detail_panel.description_label.text() == "Actual: blue. Predicted: green."


def test_strictness_change_reapplies_thresholds_without_inference(window, tmp_path, monkeypatch):
    save_image(make_image((220, 110, 30)), tmp_path / "orange.png")
    browser = open_directory(window, tmp_path)
    assert list_final_labels(browser) == ["red"]
    monkeypatch.setattr(
        Classifier, "run_inference", lambda *_, **__: pytest.fail("run_inference was called")
    )
    table = browser.table

    window.header.strictness_slider.setValue(100)

    wait_until(lambda: browser.filter_list.counts[RowFilter.UNSURE] == 1)
    assert browser.table is table


def test_digit_key_corrects_and_advances_and_undo_restores_selection(window, image_directory):
    browser = open_directory(window, image_directory)

    press_keys(window, "2")
    press_keys(window, "3")
    wait_for_jobs(window)
    assert list_final_labels(browser)[:3] == ["green", "blue", "red"]
    assert browser.grid.current_item == 2

    press_keys(window, "Ctrl+Z")
    wait_for_jobs(window)
    assert list_final_labels(browser)[:3] == ["green", "red", "red"]
    assert browser.grid.current_item == 1

    press_keys(window, "Left")
    press_keys(window, "Backspace")
    wait_for_jobs(window)
    assert browser.filter_list.counts[RowFilter.CORRECTED] == 0


def test_queued_corrections_persist_when_window_closes_immediately(open_window, image_directory):
    first_window = open_window()
    open_directory(first_window, image_directory)
    for key in "333":
        press_keys(first_window, key)
    first_window.close()

    browser = open_directory(open_window(), image_directory)
    assert list_final_labels(browser)[:4] == ["blue", "blue", "blue", "green"]


def test_undo_restores_last_row_of_an_emptied_filter(window, image_directory):
    browser = open_directory(window, image_directory)
    browser.filter_list.select_filter(RowFilter.UNSURE)

    press_keys(window, "1")
    wait_for_jobs(window)
    assert browser.no_match_panel.isVisible()
    press_keys(window, "Ctrl+Z")
    wait_for_jobs(window)

    assert list_displayed_names(browser) == ["6-yellow.png"]


def test_multi_row_correction_is_a_single_undo_step(window, image_directory):
    browser = open_directory(window, image_directory)
    third_cell_center = browser.grid.get_item_rect(2).center().toPoint()
    QTest.mouseClick(browser.grid.viewport(), Qt.LeftButton, Qt.ShiftModifier, third_cell_center)

    press_keys(window, "3")
    wait_for_jobs(window)
    assert browser.filter_list.counts["blue"] == 4
    press_keys(window, "Ctrl+Z")
    wait_for_jobs(window)
    assert browser.filter_list.counts["blue"] == 1


def test_with_83_labels_digits_map_to_top_k_and_any_label_can_be_typed(
    open_window, image_directory, tmp_path, color_model
):
    window = open_window(write_padded_model(color_model, tmp_path / "many.onnx", 80))
    browser = open_directory(window, image_directory)
    second_ranked_label = browser.table[0].top[1].label

    press_keys(window, "2")
    press_keys(window, "L")
    submit_text("fruit 77")
    wait_until(lambda: browser.grid.current_item == 2)
    press_keys(window, "R")
    press_keys(window, "L")
    submit_text("<b>new</b>")
    wait_for_jobs(window)

    expected_labels = [second_ranked_label, "Fruit 77", "Fruit 77", "<b>new</b>"]
    assert list_final_labels(browser)[:4] == expected_labels
    assert "Fruit 3" not in browser.filter_list.counts


def test_saliency_overlay_highlights_the_object(window, tmp_path):
    image = make_image()
    image[10:50, 10:50] = COLORS["blue"]
    save_image(image, tmp_path / "corner.png")
    detail_panel = open_directory(window, tmp_path).detail_panel
    wait_until(lambda: detail_panel.image_view.image is not None)

    press_keys(window, "W")

    wait_until(lambda: detail_panel.image_view.image.pixelColor(30, 30).red() > 100)
    assert detail_panel.image_view.image.pixelColor(140, 100).red() < 100


def test_boxes_follow_the_key_the_row_and_the_strictness(window, color_detectors, tmp_path):
    objects = {Box(0.1, 0.1, 0.2, 0.3): "red", Box(0.6, 0.6, 0.3, 0.3): (30, 80, 220)}
    save_image(make_scene(objects), tmp_path / "scenes" / "a.png")
    save_image(make_scene({}), tmp_path / "scenes" / "b.png")
    browser = open_directory(window, tmp_path / "scenes")
    panel = browser.detail_panel

    def list_box_labels():
        return [item.result.label for item in panel.enlarged_view.object_boxes]

    press_keys(window, "B")
    wait_until(lambda: list_box_labels() == ["red", "blue"])
    browser.table.set_strictness(1.0)
    panel.show_row(browser.table, 0, 1)
    assert list_box_labels() == ["red", None]
    press_keys(window, "B")
    assert list_box_labels() == []

    press_keys(window, "B")
    panel.show_row(browser.table, 1, 1)
    wait_until(lambda: "No object was found" in panel.description_label.text())
    assert list_box_labels() == []


def test_csv_export_includes_corrections(window, image_directory, tmp_path, monkeypatch):
    csv_path = tmp_path / "results.csv"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(csv_path), ""))
    open_directory(window, image_directory)

    press_keys(window, "3")
    press_keys(window, "Ctrl+E")
    wait_for_jobs(window)

    rows = list(csv.DictReader(csv_path.read_text(encoding="utf-8-sig").splitlines()))
    assert [row["label"] for row in rows[:2]] == ["blue", "red"]
    assert len(rows) == 8


def test_sort_previews_then_copies_and_undo_reverts_it(window, image_directory):
    (image_directory / "7-broken.png").unlink()
    output_directory = image_directory.with_name("pictures sorted")
    open_directory(window, image_directory)
    press_keys(window, "3")
    wait_for_jobs(window)

    click_button(window.folder_page.toolbar.sort_button)
    wait_for_jobs(window)
    dialog = get_open_dialog(window)
    assert dialog.operation_tree.group_counts == {"red/": 2, "green/": 2, "blue/": 2, "unsure/": 1}
    assert dialog.summary_label.text().startswith("7 files would be copied.")
    assert not output_directory.exists()

    click_button(dialog.confirm_button)
    wait_for_jobs(window)
    assert list_visible_files(output_directory)[:2] == ["blue/0-red.png", "blue/5-blue.png"]
    assert len(list_visible_files(output_directory)) == 7
    assert len(list_visible_files(image_directory)) == 7

    click_button(window.toast.buttons[0])
    wait_for_jobs(window)
    assert list_visible_files(output_directory) == []
    assert window.toast.text_label.text() == "7 files taken back."


def test_move_reports_unsorted_files_and_is_undoable_after_restart(open_window, image_directory):
    expected_files, window = list_visible_files(image_directory), open_window()
    open_directory(window, image_directory)
    press_keys(window, "Ctrl+S")
    dialog = get_open_dialog(window)
    dialog.move_radio.setChecked(True)
    click_button(dialog.confirm_button)
    wait_for_jobs(window)
    assert dialog.summary_label.text() == "7 files moved, 1 not sorted."
    assert list_visible_files(image_directory) == ["7-broken.png"]
    window.close()

    window = open_window()
    window.folder_page.undo_sort()
    wait_for_jobs(window)
    click_button(get_open_dialog(window).confirm_button)
    wait_for_jobs(window)

    assert list_visible_files(image_directory) == expected_files


def test_moved_source_files_are_not_reported_as_errors(window, image_directory):
    drop_paths(window, image_directory / "0-red.png", image_directory / "5-blue.png")
    wait_for_jobs(window)
    click_button(window.folder_page.toolbar.sort_button)
    get_open_dialog(window).move_radio.setChecked(True)
    click_button(get_open_dialog(window).confirm_button)
    wait_for_jobs(window)
    assert window.folder_page.message_panel.title_label.text() == "All sorted"

    click_button(window.folder_page.message_panel.buttons[1])
    wait_for_jobs(window)

    assert window.folder_page.browser.isVisible()
    assert list_final_labels(window.folder_page.browser) == ["red", "blue"]


@pytest.mark.parametrize("path_template", ["", "relative", "{image_directory}/0-red.png"])
def test_invalid_output_directory_shows_error_and_keeps_dialog_open(
    window, image_directory, path_template
):
    expected_files = list_visible_files(image_directory)
    open_directory(window, image_directory)
    click_button(window.folder_page.toolbar.sort_button)
    dialog = get_open_dialog(window)

    dialog.directory_edit.setText(path_template.format(image_directory=image_directory))
    click_button(dialog.confirm_button)
    wait_for_jobs(window)

    assert dialog.error_label.isVisible()
    assert "went wrong" not in dialog.error_label.text()
    assert list_visible_files(image_directory) == expected_files


def test_cancel_retains_partial_results_and_continue_completes_scan(
    window, image_directory, monkeypatch
):
    classify, release_event = Classifier.classify, threading.Event()

    def classify_after_release(self, path):
        assert path.name < "3" or release_event.wait(60)
        return classify(self, path)

    monkeypatch.setattr(Classifier, "classify", classify_after_release)
    page = window.folder_page
    drop_paths(window, image_directory)
    try:
        wait_until(lambda: page.toolbar.summary_label.text() == "3 of 8 pictures")
        assert not page.toolbar.sort_button.isEnabled()
        click_button(page.toolbar.cancel_button)
    finally:
        release_event.set()
    assert page.toolbar.summary_label.text() == "Stopped at 3 of 8 pictures"

    click_button(page.toolbar.continue_button)
    wait_for_jobs(window)
    assert list_displayed_names(page.browser) == list_visible_files(image_directory)


def test_empty_directory_shows_message_with_open_action(
    window, tmp_path, image_directory, monkeypatch
):
    (tmp_path / "empty").mkdir()
    open_directory(window, tmp_path / "empty")
    assert window.folder_page.message_panel.isVisible()
    assert window.folder_page.message_panel.title_label.text() == "No pictures here"

    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(image_directory))
    click_button(window.folder_page.message_panel.buttons[0])
    wait_for_jobs(window)
    assert window.folder_page.browser.isVisible()


def test_opening_another_directory_replaces_running_scan(window, image_directory, tmp_path):
    image_path = save_image(make_image("blue"), tmp_path / "other" / "only.png")
    drop_paths(window, image_directory)
    wait_until(lambda: window.folder_page.scan.table is not None)

    assert list_displayed_names(open_directory(window, image_path.parent)) == ["only.png"]


def test_sort_preview_names_skipped_libraries_and_counts_companions(window, image_directory):
    save_image(make_image("red"), image_directory / "a.photoslibrary" / "1.png")
    (image_directory / "0-red.xmp").touch()
    open_directory(window, image_directory)
    press_keys(window, "Ctrl+S")
    wait_for_jobs(window)
    dialog = get_open_dialog(window)
    assert "with 1 companion file, 1 not sorted, 1 folder skipped." in dialog.summary_label.text()
    flags = Qt.MatchFlag.MatchStartsWith | Qt.MatchFlag.MatchRecursive
    assert dialog.operation_tree.findItems("a.photoslibrary: It is", flags)


def test_incomplete_undo_offers_to_forget_the_rest(window, tmp_path):
    source_directory = write_files(tmp_path / "in", {"a.jpg": "cat", "b.jpg": "dog"})
    sort_text_files(source_directory, tmp_path / "out", move=True)
    (tmp_path / "out" / "cat" / "a.jpg").unlink()
    window.folder_page.undo_sort(tmp_path / "out")
    wait_for_jobs(window)
    dialog = get_open_dialog(window)
    assert dialog.summary_label.text().startswith("1 file taken back, 1 left alone.")
    assert list_undoable_sorts(tmp_path / "out") == [1]

    click_button(dialog.forget_button)
    wait_for_jobs(window)

    assert list_undoable_sorts(tmp_path / "out") == []
