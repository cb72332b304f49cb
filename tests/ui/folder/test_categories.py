import pytest

from desktop.engine.review.prediction_table import RowFilter
from tests.helpers.samples import COLORS, make_image, save_image
from tests.helpers.window import (
    click_button,
    get_open_dialog,
    list_displayed_names,
    open_directory,
    press_keys,
    wait_for_jobs,
)

pytestmark = pytest.mark.usefixtures("color_text_encoder")

NAMES = {"sky": COLORS["blue"], "grass": COLORS["green"], "fire": COLORS["red"]}


def submit_names(page, text):
    dialog = get_open_dialog(page)
    dialog.names_edit.setPlainText(text)
    click_button(dialog.confirm_button)
    return dialog


def test_typed_names_are_requested_and_regroup_the_grid(page, open_images, use_model):
    browser, requests = open_images(), []
    page.categories_requested.connect(requests.append)
    press_keys(page, "2")
    wait_for_jobs(page)

    click_button(browser.notice_bar.buttons[0])
    assert "at least two" in submit_names(page, "sky").error_label.text()
    submit_names(page, "sky, grass\nfire")
    assert requests == [list(NAMES)]
    use_model(NAMES, name="mine")

    labels = [browser.table[row].final_label for row in browser.grid.items]
    assert labels == ["sky", "grass", "grass", "fire", "fire", "fire", None, None]
    assert browser.filter_list.counts[RowFilter.CORRECTED] == 0, "`green` is not among the names"
    press_keys(page, "C")
    assert get_open_dialog(page).names_edit.toPlainText() == "sky, grass, fire"


def test_dismissed_offer_stays_dismissed_in_the_next_window(open_window, color_model, tmp_path):
    directory = save_image(make_image("red"), tmp_path / "unlabeled" / "a.png").parent
    visibility_by_window = []
    for _ in range(2):
        window = open_window(color_model)
        open_directory(window, directory)
        notice_bar = window.folder_page.browser.notice_bar
        visibility_by_window.append(notice_bar.isVisible())
        if notice_bar.isVisible():
            click_button(notice_bar.dismiss_button)
        window.close()

    assert visibility_by_window == [True, False]


def test_corrections_to_a_removed_name_can_be_shown_and_removed(page, open_images, use_model):
    browser = open_images()
    press_keys(page, "C")
    submit_names(page, "sky, grass, fire")
    use_model(NAMES, name="mine")
    press_keys(page, "3")
    wait_for_jobs(page)
    press_keys(page, "C")
    submit_names(page, "sky, grass")
    use_model({name: NAMES[name] for name in ("sky", "grass")}, name="mine")

    assert "“fire”" in browser.notice_bar.text_label.text()
    click_button(browser.notice_bar.buttons[0])
    assert list_displayed_names(browser) == ["5-blue.png"]
    click_button(browser.notice_bar.buttons[1])
    wait_for_jobs(page)
    assert browser.table[5].final_label == "sky"
    assert "“fire”" not in browser.notice_bar.text_label.text()


def test_offer_needs_an_unlabeled_directory_and_stays_dismissed(
    page, open_images, image_directory, tmp_path
):
    notice_bar = open_images().notice_bar
    save_image(make_image("red"), tmp_path / "labeled" / "red" / "a.png")
    for directory, is_offered in ((tmp_path / "labeled", False), (image_directory, True)):
        page.open_paths([directory])
        wait_for_jobs(page)
        assert notice_bar.isVisible() == is_offered

    click_button(notice_bar.dismiss_button)
    open_images()
    assert not notice_bar.isVisible()
