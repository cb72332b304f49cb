import pytest
from PySide6.QtWidgets import QFileDialog

from desktop.ui.teach import projects
from tests.helpers.datasets import write_files, write_zip
from tests.helpers.window import (
    click_button,
    drop_paths,
    get_open_dialog,
    press_keys,
    wait_for_jobs,
)


@pytest.fixture
def csv_dataset(tmp_path):
    table = "id,label\n1,cat\n2,dog\n3,cat\n"
    names = ["train/1.png", "train/2.png", "train/3.png", "test/4.png"]
    return write_files(tmp_path / "pets", *names, train=table)


def open_teach_directory(window, directory, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(directory))
    press_keys(window, "Ctrl+3")
    click_button(window.teach_page.start_panel.buttons[1])
    wait_for_jobs(window)


def confirm_import(window):
    """Return the example count of each class."""
    click_button(get_open_dialog(window).confirm_button)
    wait_for_jobs(window)
    return {label: len(paths) for label, paths in window.teach_page.editor.state.examples.items()}


def test_opened_csv_data_set_is_previewed_and_copied(window, csv_dataset, monkeypatch):
    initial_paths = sorted(csv_dataset.rglob("*"))
    open_teach_directory(window, csv_dataset, monkeypatch)

    summary, note = (label.text() for label in get_open_dialog(window).dataset_labels)
    assert summary == "Found 2 classes: cat (2), dog (1)."
    assert "1 image without a label" in note
    assert confirm_import(window) == {"cat": 2, "dog": 1}
    assert window.teach_page.project_name == "my-pets"
    assert sorted(csv_dataset.rglob("*")) == initial_paths


def test_dropped_zip_file_is_imported(window, csv_dataset, tmp_path):
    press_keys(window, "Ctrl+3")
    drop_paths(window, write_zip(tmp_path / "pets.zip", csv_dataset))
    wait_for_jobs(window)

    assert confirm_import(window) == {"cat": 2, "dog": 1}


def test_ambiguous_directory_is_explained_and_not_registered(window, tmp_path, monkeypatch):
    directory = write_files(tmp_path / "set", "bus/1.png", "train/a/1.png", "train/b/1.png")
    open_teach_directory(window, directory, monkeypatch)

    assert "train is ambiguous" in window.toast.text_label.text()
    assert not projects.list_projects()
