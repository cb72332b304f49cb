import threading

from desktop.engine.inference.native_model import NativeModel
from desktop.engine.review.prediction_table import RowFilter
from desktop.ui.theme import get_label_color
from tests.helpers.samples import COLORS, UNKNOWN_COLOR
from tests.helpers.split_models import record_encoder_runs
from tests.helpers.waiting import wait_until
from tests.helpers.window import (
    click_button,
    get_open_dialog,
    list_displayed_names,
    list_visible_files,
    press_keys,
    wait_for_jobs,
)

REORDERED_COLORS = {"amber": UNKNOWN_COLOR} | dict(sorted(COLORS.items()))


def test_new_head_keeps_the_view_keys_colors_and_undo(page, open_images, use_model, monkeypatch):
    browser = open_images()
    grid, scroll_bar = browser.grid, browser.grid.verticalScrollBar()
    grid.select_index(3)
    press_keys(page, "1")
    wait_for_jobs(page)
    browser.filter_list.select_filter("red")
    browser.search_edit.setText("png")
    grid.select_index(1)
    grid.select_index(2, extend=True)
    scroll_bar.setValue(37)
    colors = [get_label_color(label, list(COLORS)) for label in COLORS]
    encoder_runs = record_encoder_runs(monkeypatch)

    use_model(REORDERED_COLORS, name="taught")

    assert encoder_runs == []
    assert browser.table[6].label == "amber"
    assert (browser.filter_list.selected_filter, browser.search_edit.text()) == ("red", "png")
    assert (grid.items.tolist(), grid.selected_items) == ([0, 1, 2, 3], {1, 2})
    assert (grid.current_item, scroll_bar.value()) == (2, 37)
    buttons = browser.detail_panel.correction_panel.label_buttons
    assert [button.label for button in buttons[:5]] == [*COLORS, "amber", ""]
    assert browser.filter_list.entries[-4:] == [*COLORS, "amber"]
    assert [get_label_color(label, list(REORDERED_COLORS)) for label in COLORS] == colors
    press_keys(page, "Ctrl+Z")
    wait_for_jobs(page)
    assert browser.table[3].final_label == "green"


def test_rows_stay_selected_while_another_encoder_reads_them(
    page, open_images, use_model, monkeypatch
):
    browser = open_images()
    browser.filter_list.select_filter("green")
    browser.grid.select_index(1)
    predict, release_event = NativeModel.predict, threading.Event()
    monkeypatch.setattr(
        NativeModel, "predict", lambda *args, **kw: release_event.wait(60) and predict(*args, **kw)
    )
    try:
        use_model(REORDERED_COLORS, gain=2.0, waits=False)
        wait_until(lambda: page.toolbar.summary_label.text().startswith("0"))
        assert browser.grid.describe_item(4) == "4-green.png\n…"
        assert browser.filter_list.counts[RowFilter.ERROR] == 0
        click_button(page.toolbar.cancel_button)
        assert not page.toolbar.sort_button.isEnabled()
    finally:
        release_event.set()
    click_button(page.toolbar.continue_button)
    wait_for_jobs(page)

    assert list_displayed_names(browser) == ["3-green.png", "4-green.png"]
    assert browser.grid.current_item == 4
    assert page.toolbar.summary_label.text() == "8 pictures"


def test_model_that_arrives_during_a_sort_waits_for_it(
    page, open_images, use_model, image_directory
):
    (image_directory / "7-broken.png").unlink()
    browser = open_images()
    click_button(page.toolbar.sort_button)
    use_model(REORDERED_COLORS, name="taught")
    click_button(get_open_dialog(page).confirm_button)
    wait_for_jobs(page)

    assert "unsure/6-yellow.png" in list_visible_files(image_directory.with_name("pictures sorted"))
    assert browser.table[6].label == "amber"
