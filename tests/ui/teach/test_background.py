"""Teaching from the Folder and Camera pages, with the real `fast` encoder."""

import shutil

import pytest
from skimage import data

from desktop.engine.common.file_system import write_atomically
from desktop.engine.inference.catalog import find_model
from desktop.engine.projects import planning
from desktop.engine.projects.config import load_config
from desktop.engine.projects.example_store import get_examples_directory
from desktop.engine.projects.project import get_model_path
from desktop.engine.review.corrections import CorrectionStore
from desktop.ui.teach import projects
from tests.helpers.samples import make_image, sample_crops, save_image
from tests.helpers.teaching import click_toast_button, count_examples
from tests.helpers.window import click_button, get_open_dialog, open_directory, wait_for_jobs

BASE, PROJECT = "garbage-fast", "my-garbage-fast"
CAT, CUP = (sample_crops(photo, 2) for photo in (data.chelsea(), data.coffee()))


@pytest.fixture(autouse=True)
def no_text_encoder(monkeypatch):
    """The developer's Hugging Face cache may have it."""
    monkeypatch.setattr(planning, "is_text_encoder_available", lambda: False)


@pytest.fixture
def photo_paths(tmp_path):
    images = [*CAT, *CUP, *sample_crops(data.rocket(), 1)]
    return [save_image(image, tmp_path / "in" / f"{i}.jpg") for i, image in enumerate(images)]


def correct_live(window, *labeled_images):
    for image, label in labeled_images:
        window.camera_page.correction_requested.emit(image, label)
    wait_for_jobs(window)


def teach_from_folder(window, directory):
    open_directory(window, directory)
    click_button(window.folder_page.toolbar.teach_button)
    wait_for_jobs(window)


def test_live_corrections_extend_model_and_each_step_is_undone(open_window):
    window = open_window(BASE)
    base_labels = window.classifier.info.labels
    window.camera_page.pipeline_controls.set_mode("scene")

    window.camera_page.correction_started.emit()
    correct_live(window, (CAT[0], "glass"), (CAT[0], "cat"))

    assert (list(projects.list_projects()), count_examples(PROJECT)) == ([PROJECT], {"cat": 1})
    assert window.classifier.info.labels == (*base_labels, "cat")
    assert window.classifier.classify(CAT[0]).label == "cat"
    assert window.camera_page.pipeline_controls.mode == "scene"

    expected_model = window.classifier.path.read_bytes()
    reverted_images = []
    window.teacher.image_reverted.connect(reverted_images.append)
    correct_live(window, (CUP[0], "cup"))
    assert window.classifier.classify(CUP[0]).label == "cup"
    click_toast_button(window, "Undo")

    assert [image is CUP[0] for image in reverted_images] == [True]
    assert window.classifier.path.read_bytes() == expected_model
    assert window.classifier.info.labels == (*base_labels, "cat")
    assert count_examples(PROJECT) == {"cat": 1}


def test_undo_of_first_step_restores_base_and_deletes_project(open_window, photo_paths):
    window = open_window(BASE)
    window.camera_page.snapshots_labeled.emit([(photo_paths[0], "glass")])
    wait_for_jobs(window)
    assert window.classifier.path.stem == PROJECT

    window.undo_teaching_action.trigger()
    wait_for_jobs(window)

    assert (window.classifier.path.stem, projects.list_projects()) == (BASE, {})
    assert not window.undo_teaching_action.isEnabled()


def test_model_chosen_during_teaching_stays_in_use(open_window, color_model):
    window = open_window(BASE)
    window.camera_page.correction_requested.emit(CAT[0], "glass")
    assert window.header.model_button.text() == "Teaching…"

    window.open_model(color_model)
    wait_for_jobs(window)

    assert window.classifier.path == color_model
    assert projects.get_project(PROJECT).model_path.exists()


def test_missing_base_is_reported_and_example_is_retained(open_window, tmp_path):
    base_path = shutil.copy(find_model(BASE), tmp_path / "bin.onnx")
    window = open_window(base_path)
    moved_path = base_path.rename(tmp_path / "moved.onnx")

    correct_live(window, (CAT[0], "glass"))
    assert "bin.onnx was moved or deleted" in window.toast.text_label.text()

    moved_path.rename(base_path)
    correct_live(window, (CUP[0], "metal"))
    assert window.classifier.path.stem == "my-bin"
    assert count_examples("my-bin") == {"glass": 1, "metal": 1}


def test_own_label_set_starts_new_model_without_too_small_class(open_window, photo_paths):
    for path, label in zip(photo_paths, ["cat", "cat", "cup", "cup", "rocket"], strict=True):
        CorrectionStore(BASE).set_label([path], label)
    window = open_window(BASE)

    teach_from_folder(window, photo_paths[0].parent)

    assert window.classifier.info.labels == ("cat", "cup")
    assert count_examples("my-model") == {"cat": 2, "cup": 2, "rocket": 1}
    assert "“rocket” is left out" in window.toast.text_label.text()
    assert window.page_stack.currentWidget() is window.folder_page


def test_ambiguous_labels_and_other_models_corrections_are_asked_about(open_window, photo_paths):
    CorrectionStore(BASE).set_label(photo_paths[:1], "cat")
    CorrectionStore(BASE).set_label(photo_paths[2:3], "cup")
    CorrectionStore("gestures").set_label(photo_paths[4:], "paper")
    window = open_window(BASE)

    teach_from_folder(window, photo_paths[0].parent)
    dialog = get_open_dialog(window)
    assert dialog.own_set_radio.isChecked() and dialog.foreign_checkbox.isVisible()
    dialog.extend_radio.click()
    click_button(dialog.confirm_button)
    wait_for_jobs(window)

    assert count_examples(PROJECT) == {"cat": 1, "cup": 1}
    assert load_config(PROJECT).base_key == BASE


def test_corrections_of_model_that_cannot_be_extended_gather_in_one_new_project(window):
    for color in ("red", "green"):
        correct_live(window, (make_image(color), color))

    assert count_examples("my-colors") == {"green": 1, "red": 1}
    assert "cannot be extended" in window.toast.text_label.text()
    assert window.classifier.path.stem == "colors"


def test_failed_save_and_failed_teaching_can_be_retried(open_window):
    window = open_window(BASE)
    write_atomically(get_examples_directory(), b"a file in place of the directory")
    correct_live(window, (CAT[0], "glass"))
    assert "Not saved" in window.toast.text_label.text()

    get_examples_directory().unlink()
    window.toast.buttons[0].click()
    write_atomically(get_model_path(PROJECT), b"not a taught model")
    wait_for_jobs(window)
    assert "failed" in window.toast.text_label.text()

    get_model_path(PROJECT).unlink()
    click_toast_button(window, "Try again")
    assert (window.classifier.path.stem, count_examples(PROJECT)) == (PROJECT, {"glass": 1})


def test_removal_of_only_correction_returns_to_base(open_window, photo_paths):
    CorrectionStore(BASE).set_label(photo_paths[:1], "glass")
    window = open_window(BASE)
    teach_from_folder(window, photo_paths[0].parent)
    window.folder_page.browser.correct_selection(None)
    wait_for_jobs(window)
    teach_button = window.folder_page.toolbar.teach_button
    assert teach_button.isVisible()

    click_button(teach_button)
    wait_for_jobs(window)

    assert (window.classifier.path.stem, count_examples(PROJECT)) == (BASE, {})
    assert not teach_button.isVisible()

    correct_live(window, (CUP[0], "paper/card"))
    assert window.classifier.info.labels[-1] == "paper/card"
    assert list(projects.list_projects()) == [PROJECT]


@pytest.mark.usefixtures("text_encoder")
def test_typed_categories_supersede_pending_correction(open_window):
    window = open_window(BASE)
    window.camera_page.correction_requested.emit(CAT[0], "glass")

    window.folder_page.categories_requested.emit(["cups/mugs", "cats"])
    wait_for_jobs(window)

    assert window.classifier.info.labels == ("cups/mugs", "cats")
    assert count_examples(PROJECT) == {"glass": 1}
