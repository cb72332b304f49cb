import threading

import onnx
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QLabel

from desktop.engine.inference.catalog import get_taught_directory
from desktop.ui.settings import get_settings_path, load_settings
from desktop.ui.theme import DARK_COLORS, LIGHT_COLORS, apply_theme, get_theme_colors
from tests.helpers.samples import make_image, save_image, write_color_model
from tests.helpers.waiting import wait_until
from tests.helpers.window import (
    click_button,
    drop_paths,
    get_open_dialog,
    list_displayed_names,
    open_directory,
    press_keys,
    wait_for_jobs,
)

GRAPH_WITHOUT_METADATA = """
<ir_version: 10, opset_import: ["": 20]>
means (float[N, 3, 32, 32] x) => (float[N, 3] y)
<int64[2] spatial_axes = {2, 3}, float gain = {40.0}>
{
    mean = ReduceMean<keepdims = 0>(x, spatial_axes)
    y = Mul(mean, gain)
}
"""


def get_label_texts(widget):
    return {label.text() for label in widget.findChildren(QLabel)}


def get_background_color(window):
    return window.grab().toImage().pixelColor(5, 300).name().upper()


def test_welcome_screen_shows_labels_and_provider_and_links_to_pages(window):
    welcome = window.folder_page.welcome
    assert "The colors model knows red, green and blue." in welcome.model_summary_label.text()
    assert window.header.model_button.text() == f"colors  ·  {window.classifier.provider}"

    click_button(welcome.teach_button)
    assert window.teach_page.start_panel.isVisible()
    press_keys(window, "Ctrl+1")
    assert welcome.isVisible()


def test_model_chooser_shows_card_and_selection_reclassifies_directory(window, image_directory):
    get_taught_directory().mkdir(parents=True)
    model_path = write_color_model(get_taught_directory() / "farben.onnx", ("rot", "grün", "blau"))
    browser = open_directory(window, image_directory)

    click_button(window.header.model_button)
    dialog = get_open_dialog(window)
    dialog.model_list.setCurrentRow(dialog.model_paths.index(model_path))
    wait_for_jobs(window)
    assert {"Red, green or blue", "rot, grün and blau", "100.0% test"} <= get_label_texts(dialog)
    click_button(dialog.confirm_button)
    wait_for_jobs(window)

    assert browser.filter_list.counts["grün"] == 2
    assert load_settings().model == "farben"


def test_corrupt_model_leaves_previous_model_active(window, tmp_path, color_model):
    truncated_path = tmp_path / "truncated.onnx"
    truncated_path.write_bytes(color_model.read_bytes()[:200])

    drop_paths(window, truncated_path)
    wait_for_jobs(window)

    assert "truncated.onnx is corrupt" in window.toast.text_label.text()
    assert window.classifier.path == color_model
    assert load_settings().model == str(color_model)


def test_directory_scan_is_deferred_until_model_is_loaded(
    open_window, image_directory, color_model, monkeypatch
):
    window = open_window("no-such-model")
    assert "no model named no-such-model" in window.toast.text_label.text()
    open_directory(window, image_directory)
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(color_model), ""))

    click_button(window.folder_page.message_panel.buttons[0])
    click_button(get_open_dialog(window).open_file_button)
    wait_for_jobs(window)

    assert window.folder_page.browser.filter_list.counts["red"] == 3
    assert load_settings().dialog_directories == {"models": str(color_model.parent)}


def test_external_model_prompts_for_normalization_once(open_window, image_directory, tmp_path):
    model_path = tmp_path / "external.onnx"
    onnx.save(onnx.parser.parse_model(GRAPH_WITHOUT_METADATA), model_path)
    (tmp_path / "labels.txt").write_text("cherry\nlime\nplum\n")
    window = open_window()

    drop_paths(window, model_path)
    wait_for_jobs(window)
    dialog = get_open_dialog(window)
    assert not dialog.confirm_button.isEnabled(), "No option may be preselected."
    dialog.normalization_group.button(0).click()
    assert not dialog.confirm_button.isEnabled()
    dialog.resize_group.button(1).click()
    click_button(dialog.confirm_button)
    wait_for_jobs(window)
    assert open_directory(window, image_directory).table[3].label == "lime"
    window.close()

    classifier = open_window(None).classifier
    assert (classifier.path, classifier.info.resize_mode) == (model_path, "centre crop")


def test_settings_persist_across_restart_and_arguments_override_them(open_window, image_directory):
    first_window = open_window()
    open_directory(first_window, image_directory)
    first_window.header.strictness_slider.setValue(80)
    first_window.close()

    classifier = open_window(None).classifier
    assert (classifier.path.stem, classifier.strictness) == ("colors", 0.8)
    assert load_settings().recent_directories == [str(image_directory)]
    assert open_window(strictness=0.1).classifier.strictness == 0.1


def test_newer_settings_format_is_reported(open_window):
    get_settings_path().parent.mkdir(parents=True)
    get_settings_path().write_text('{"format": 2}')

    assert "newer Sortsight" in open_window().toast.text_label.text()


def test_menu_action_changes_theme(window):
    _, light_action, dark_action = window.theme_actions.actions()
    try:
        dark_action.trigger()
        assert get_theme_colors() is DARK_COLORS
        assert get_background_color(window) == DARK_COLORS.window
        light_action.trigger()
        assert get_background_color(window) == LIGHT_COLORS.window
    finally:
        apply_theme("light")


def test_dropped_files_are_displayed_and_accepted_as_copy(window, image_directory):
    action = drop_paths(window, image_directory / "3-green.png", image_directory / "0-red.png")
    wait_for_jobs(window)

    assert action == Qt.DropAction.CopyAction
    assert list_displayed_names(window.folder_page.browser) == ["3-green.png", "0-red.png"]


def test_user_text_is_never_parsed_as_markup(open_window, tmp_path):
    model_path = write_color_model(tmp_path / "markup.onnx", ("<img src=x>", "a&b", "<h1>c"))
    save_image(make_image("red"), tmp_path / "input" / "&amp;.png")
    window = open_window(model_path)
    browser = open_directory(window, tmp_path / "input")

    text_formats = {label.textFormat() for label in window.findChildren(QLabel) if label.text()}
    assert text_formats == {Qt.TextFormat.PlainText}
    assert "&lt;img src=x&gt;" in browser.detail_panel.correction_panel.label_buttons[0].toolTip()


def test_closing_during_scan_joins_every_thread(open_window, tmp_path):
    input_directory = tmp_path / "input"
    png_bytes = save_image(make_image("red"), input_directory / "0.png").read_bytes()
    for index in range(3000):
        (input_directory / f"{index}.png").write_bytes(png_bytes)
    initial_threads = set(threading.enumerate())
    window = open_window()
    drop_paths(window, input_directory)
    wait_until(lambda: window.folder_page.scan.table)

    window.close()

    assert set(threading.enumerate()) <= initial_threads
