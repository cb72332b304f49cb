import pytest

from desktop.engine.learning import kinds
from tests.helpers.split_models import record_encoder_runs, write_split_model
from tests.helpers.window import (
    click_button,
    list_displayed_names,
    open_directory,
    press_keys,
    submit_text,
    wait_for_jobs,
)

pytestmark = pytest.mark.usefixtures("color_text_encoder")


def search_text(page, text):
    page.browser.search_edit.clear()
    press_keys(page, "Ctrl+F")
    submit_text(text)
    wait_for_jobs(page)


def test_find_similar_ranks_all_images_and_escape_goes_back(page, open_images, monkeypatch):
    browser, encoder_runs = open_images(), record_encoder_runs(monkeypatch)
    browser.filter_list.select_filter("green")
    browser.grid.select_index(1)
    state = browser.save_state()

    press_keys(page, "S")
    wait_for_jobs(page)
    names = list_displayed_names(browser)
    assert (names[0], names[1], names[2]) == ("4-green.png", "3-green.png", "6-yellow.png")
    assert names[-1] == "7-broken.png"
    assert browser.notice_bar.text_label.text() == "Most like 4-green.png first"
    assert encoder_runs == []

    browser.grid.select_index(2)
    browser.similar_action.trigger()
    wait_for_jobs(page)
    assert list_displayed_names(browser)[0] == "6-yellow.png"
    press_keys(page, "Escape")
    assert browser.save_state() == state


def test_model_without_features_has_no_find_similar(window, image_directory):
    browser = open_directory(window, image_directory)
    assert not browser.detail_panel.similar_button.isVisible()
    assert not browser.similar_action.isEnabled()


def test_enter_ranks_by_description_unless_the_text_is_a_file_name(page, open_images):
    browser = open_images(kind="large")

    search_text(page, "blue things")
    assert list_displayed_names(browser)[0] == "5-blue.png"
    assert len(browser.grid.items) == 8

    search_text(page, "3-green")
    assert list_displayed_names(browser) == ["3-green.png"]
    assert "Most like" not in browser.notice_bar.text_label.text()


def test_another_model_offers_the_large_one_and_keeps_its_labels(
    page, open_images, tmp_path, monkeypatch
):
    write_split_model(tmp_path / "garbage.onnx", kind="large", gain=2.0)
    monkeypatch.setattr(kinds, "get_bundled_directory", lambda: tmp_path)
    browser = open_images()

    search_text(page, "blue things")
    assert "needs the large model" in browser.notice_bar.text_label.text()
    click_button(browser.notice_bar.buttons[0])
    wait_for_jobs(page)

    assert list_displayed_names(browser)[0] == "5-blue.png"
    assert browser.table.classifier.path.stem == "model"
    click_button(browser.notice_bar.buttons[0])
    assert (browser.search_edit.text(), list_displayed_names(browser)[0]) == ("", "0-red.png")
