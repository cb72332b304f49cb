"""Simulated user input for teaching in the main window."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from desktop.engine.projects.example_store import get_examples_directory
from desktop.ui.teach import projects
from tests.helpers.window import click_button, get_open_dialog, press_keys, wait_for_jobs


def create_project(window, name, *labels):
    """Return the example directory."""
    press_keys(window, "Ctrl+3")
    click_button(window.teach_page.start_panel.buttons[0])
    get_open_dialog(window).name_edit.setText(name)
    click_button(get_open_dialog(window).confirm_button)
    wait_for_jobs(window)
    for class_number, label in enumerate(labels, 1):
        rename_class(window, f"Class {class_number}", label)
    return get_examples_directory() / name


def rename_class(window, old_label, new_label):
    name_edit = window.teach_page.class_list.cards[old_label].name_edit
    name_edit.selectAll()
    QTest.keyClicks(name_edit, new_label)
    QTest.keyClick(name_edit, Qt.Key.Key_Return)
    wait_for_jobs(window)


def select_base_item(window, text):
    """Activate the first item of the base chooser that starts with `text`."""
    combo = window.teach_page.class_list.setup_panel.base_combo
    index = combo.findText(text, Qt.MatchFlag.MatchStartsWith)
    combo.setCurrentIndex(index)
    combo.activated.emit(index)
    wait_for_jobs(window)


def click_toast_button(window, text):
    (button,) = (button for button in window.toast.buttons if button.text() == text)
    click_button(button)
    wait_for_jobs(window)


def count_examples(project_name):
    examples = projects.get_project(project_name).store.list_examples()
    return {label: len(paths) for label, paths in examples.items() if paths}
