import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog
from skimage import data

from desktop.engine.data.layouts import NOTHING_DIRECTORY
from desktop.engine.imaging.decoding import read_image
from desktop.engine.inference.catalog import get_taught_directory
from desktop.engine.learning.few_shot import train_few_shot_model
from desktop.engine.projects import planning
from desktop.engine.projects.config import ProjectConfig, save_config
from desktop.engine.projects.project import get_model_path
from desktop.engine.review.corrections import CorrectionStore
from desktop.live.region import Region
from desktop.ui.teach import recorder
from tests.helpers.samples import make_image, sample_crops, save_image, write_color_model
from tests.helpers.teaching import count_examples, create_project, rename_class, select_base_item
from tests.helpers.waiting import TIMEOUT_S, wait_until
from tests.helpers.window import (
    click_button,
    drop_paths,
    get_open_dialog,
    list_visible_files,
    open_directory,
    press_keys,
    submit_text,
    wait_for_jobs,
    write_video,
)


@pytest.fixture(autouse=True)
def short_recordings(monkeypatch):
    monkeypatch.setattr(recorder, "CAPTURE_INTERVAL_S", 0)
    monkeypatch.setattr(recorder, "IMAGES_PER_RECORDING", 6)


def record_examples(window, video_path, label):
    page = window.teach_page
    page.recorder.source_selector.source_selected.emit(str(video_path))
    wait_until(
        lambda: page.recorder.preview.is_live and page.recorder.preview.capture_region() is not None
    )
    click_button(page.class_list.cards[label].record_button)
    wait_until(lambda: page.recorder.recording_label is None)
    wait_for_jobs(window)


def train_model(window):
    page = window.teach_page
    click_button(page.training_panel.teach_button)
    wait_until(page.training_panel.cancel_button.isHidden)
    assert window.training.status.result, page.training_panel.warning_label.text()
    wait_for_jobs(window)


def test_recording_saves_region_crops_in_class_directory(window, tmp_path):
    directory = create_project(window, "parts", "nuts", "bolts")
    video_path = write_video(tmp_path / "clip.avi", [make_image("red")] * 600)
    window.teach_page.recorder.preview.set_region(Region(0, 0, 0.5, 0.5))

    record_examples(window, video_path, "nuts")
    record_examples(window, video_path, NOTHING_DIRECTORY)

    saved_files = list_visible_files(directory)
    assert [path.split("/")[0] for path in saved_files] == ["_nothing"] * 6 + ["nuts"] * 6
    assert read_image(directory / saved_files[0]).shape == (60, 80, 3)
    assert not window.teach_page.training_panel.teach_button.isEnabled(), (
        "the empty scene must not count as a class"
    )


def test_leaving_page_stops_camera(window, tmp_path):
    create_project(window, "parts")
    video_path = write_video(tmp_path / "a.avi", [make_image()] * 99)
    window.teach_page.recorder.source_selector.source_selected.emit(str(video_path))
    assert window.teach_page.recorder.preview.grabber is not None

    press_keys(window, "Ctrl+1")

    assert window.teach_page.recorder.preview.grabber is None


def test_import_skips_duplicates_and_counts_unreadable_files(window, image_directory):
    directory = create_project(window, "parts", "nuts")
    expected_files = list_visible_files(image_directory)
    card = window.teach_page.class_list.cards["nuts"]

    assert drop_paths(card, image_directory / "0-red.png") == Qt.DropAction.CopyAction
    drop_paths(card, image_directory)
    wait_for_jobs(window)

    message = window.toast.text_label.text()
    assert message == "Added 6 examples; 1 there already; 1 could not be read."
    assert (card.count_label.text(), len(list_visible_files(directory))) == ("7 examples", 7)
    assert list_visible_files(image_directory) == expected_files


def test_undo_restores_removed_examples_and_classes(window, image_directory):
    directory = create_project(window, "parts", "nuts")
    drop_paths(window.teach_page.class_list.cards["nuts"], image_directory)
    wait_for_jobs(window)
    expected_files, card = list_visible_files(directory), window.teach_page.class_list.cards["nuts"]

    card.grid.select_index(0)
    QTest.keyClick(card.grid, Qt.Key.Key_Delete)
    wait_for_jobs(window)
    assert list_visible_files(directory) == expected_files[:-1]
    click_button(window.toast.buttons[0])
    wait_for_jobs(window)

    click_button(card.remove_button)
    wait_for_jobs(window)
    assert "nuts" not in window.teach_page.class_list.cards
    click_button(window.toast.buttons[0])
    wait_for_jobs(window)
    assert list_visible_files(directory) == expected_files


@pytest.mark.parametrize(
    ("new_label", "expected_text"), [("BOLTS", "already"), ("../up", "not a valid")]
)
def test_invalid_class_name_shows_error_and_retains_old_label(window, new_label, expected_text):
    directory = create_project(window, "parts", "nuts", "bolts")

    rename_class(window, "nuts", new_label)

    assert expected_text in window.toast.text_label.text()
    assert window.teach_page.class_list.cards["nuts"].name_edit.text() == "nuts"
    assert sorted(path.name for path in directory.iterdir()) == ["bolts", "nuts"]


def test_new_project_rejects_existing_model_name(window):
    get_taught_directory().mkdir(parents=True)
    (get_taught_directory() / "parts.onnx").touch()
    press_keys(window, "Ctrl+3")
    click_button(window.teach_page.start_panel.buttons[0])

    get_open_dialog(window).name_edit.setText("Parts")
    click_button(get_open_dialog(window).confirm_button)

    assert "already" in get_open_dialog(window).error_label.text()


@pytest.mark.parametrize(
    ("key", "expected_mode"), [(Qt.Key.Key_Down, "gestures"), (Qt.Key.Key_End, "scene")]
)
def test_registered_directory_and_mode_persist_across_restart(
    open_window, tmp_path, monkeypatch, key, expected_mode
):
    save_image(make_image("red"), tmp_path / "hands" / "train" / "fist" / "a.png")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "hands"))
    window = open_window()
    press_keys(window, "Ctrl+3")
    click_button(window.teach_page.start_panel.buttons[1])
    wait_for_jobs(window)
    QTest.keyClick(window.teach_page.training_panel.mode_combo, key)
    window.close()

    window = open_window()
    press_keys(window, "Ctrl+3")
    wait_for_jobs(window)

    assert window.teach_page.class_list.cards["fist"].count_label.text() == "1 example"
    assert window.teach_page.training_panel.selected_mode == expected_mode


def test_model_that_cannot_be_extended_offers_its_sure_answers(
    window, image_directory, monkeypatch
):
    monkeypatch.setattr(planning, "DEFAULT_KIND", "fast")
    monkeypatch.setattr(planning, "is_text_encoder_available", lambda: False)
    CorrectionStore("colors").set_label([image_directory / "6-yellow.png"], "blue")
    open_directory(window, image_directory)

    click_button(window.folder_page.toolbar.teach_button)
    wait_for_jobs(window)
    click_button(get_open_dialog(window).confirm_button)
    wait_for_jobs(window)

    assert count_examples("my-colors") == {"blue": 2, "green": 2, "red": 3}
    assert window.classifier.path.stem == "my-colors"


def test_cancel_after_worker_has_finished_leaves_model_unchanged(window, tmp_path, monkeypatch):
    worker_started, worker_released = threading.Event(), threading.Event()

    def train_when_released(*arguments, **options):
        worker_started.set()
        worker_released.wait(TIMEOUT_S)
        return train_few_shot_model(*arguments, **options)

    monkeypatch.setattr(
        "desktop.engine.projects.training.train_few_shot_model", train_when_released
    )
    for label, photo in {"cat": data.chelsea(), "cup": data.coffee()}.items():
        for index, crop in enumerate(sample_crops(photo, 3)):
            save_image(crop, tmp_path / "in" / label / f"{index}.jpg")
    page, model_path = window.teach_page, get_model_path("mine")
    save_config("mine", ProjectConfig(kind="fast"))
    model_path.parent.mkdir(parents=True)
    expected = write_color_model(model_path, kind="taught").read_bytes()
    press_keys(window, "Ctrl+3")
    page.open_project("mine", tmp_path / "in")
    wait_for_jobs(window)

    click_button(page.training_panel.teach_button)
    wait_until(worker_started.is_set)
    worker_released.set()
    # No events are processed here, so the result is still queued when Cancel is pressed.
    for thread in threading.enumerate():
        if thread.name == "sortsight-job":
            thread.join()
    page.training_panel.cancel_button.click()
    wait_until(lambda: list(model_path.parent.glob(".*")) == [])

    assert (model_path.read_bytes(), window.training.status) == (expected, None)
    assert page.training_panel.teach_button.isVisible()


def test_end_to_end_record_train_watch_correct_retrain_sort_undo(window, tmp_path):
    page, photos = window.teach_page, {"cat": data.chelsea(), "cup": data.coffee()}
    create_project(window, "mine", *photos)
    select_base_item(window, "Fast")
    for label, photo in photos.items():
        video_path = write_video(tmp_path / f"{label}.avi", sample_crops(photo, 450))
        record_examples(window, video_path, label)

    train_model(window)
    assert window.classifier.info.labels == ("cat", "cup")
    assert page.class_list.cards["cat"].accuracy_label.isVisible()

    click_button(page.training_panel.live_button)
    wait_until(lambda: window.camera_page.confidence_bars.emphasized_label == "cup")
    window.camera_page.stop()

    directory = tmp_path / "new"
    images = [*sample_crops(data.rocket(), 4), *sample_crops(photos["cat"], 1, seed=1)]
    for index, image in enumerate(images):
        save_image(image, directory / f"{index}.jpg")
    open_directory(window, directory)
    press_keys(window, "L")
    submit_text("rocket")
    wait_until(lambda: window.folder_page.browser.grid.current_item == 1)
    for _ in range(3):
        press_keys(window, "R")
    wait_for_jobs(window)
    click_button(window.folder_page.toolbar.teach_button)
    wait_for_jobs(window)
    top_labels = [result.top[0].label for result in window.folder_page.browser.table]
    assert top_labels == ["rocket"] * 4 + ["cat"]

    click_button(window.folder_page.toolbar.sort_button)
    click_button(get_open_dialog(window).confirm_button)
    wait_for_jobs(window)
    assert list_visible_files(tmp_path / "new sorted")[:2] == ["cat/4.jpg", "rocket/0.jpg"]
    click_button(window.toast.buttons[0])
    wait_for_jobs(window)
    assert list_visible_files(tmp_path / "new sorted") == []
