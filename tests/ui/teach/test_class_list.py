import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QDrag, QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from desktop.engine.projects.config import load_config
from desktop.ui.dialogs import text_encoder
from tests.helpers.teaching import (
    click_toast_button,
    count_examples,
    create_project,
    rename_class,
    select_base_item,
)
from tests.helpers.window import drop_paths, get_open_dialog, press_keys, wait_for_jobs

LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture
def cards(window, image_directory):
    """Three examples of `nuts`, and none of `bolts`."""
    create_project(window, "parts", "nuts", "bolts")
    drop_paths(window.teach_page.class_list.cards["nuts"], *image_directory.glob("*red.png"))
    wait_for_jobs(window)
    return window.teach_page.class_list.cards


def test_drag_moves_selected_examples_and_toast_undoes_it(window, cards, monkeypatch):
    def drop_on_other_card(drag, action):
        arguments = (QPointF(5, 5), action, drag.mimeData(), LEFT_BUTTON, Qt.NoModifier)
        for event_type in (QDragEnterEvent, QDropEvent):
            QApplication.sendEvent(cards["bolts"], event_type(*arguments))

    monkeypatch.setattr(QDrag, "exec", drop_on_other_card)
    grid = cards["nuts"].grid
    grid.select_index(0)
    grid.select_index(1, extend=True)
    position = grid.get_item_rect(0).center().toPoint()

    QTest.mousePress(grid.viewport(), LEFT_BUTTON, pos=position)
    QTest.mouseMove(grid.viewport(), position + QPoint(0, 25))
    QTest.mouseRelease(grid.viewport(), LEFT_BUTTON, pos=position)
    wait_for_jobs(window)
    assert count_examples("parts") == {"bolts": 2, "nuts": 1}

    click_toast_button(window, "Undo")
    assert count_examples("parts") == {"nuts": 3}


def test_context_menu_moves_example_and_ctrl_z_undoes_each_edit(window, cards):
    grid = cards["nuts"].grid
    grid.setFocus()
    event = QContextMenuEvent(QContextMenuEvent.Reason.Keyboard, QPoint(), QPoint())
    QApplication.sendEvent(grid, event)
    menu = QApplication.activePopupWidget()
    assert menu.actions()[0].text() == "Move to bolts"
    QTest.keyClick(menu, Qt.Key.Key_Down)
    QTest.keyClick(menu, Qt.Key.Key_Return)
    wait_for_jobs(window)
    assert count_examples("parts") == {"bolts": 1, "nuts": 2}

    for expected in ({"nuts": 3}, {}):
        press_keys(window, "Ctrl+Z")
        wait_for_jobs(window)
        assert count_examples("parts") == expected


def test_base_classes_are_shown_as_known_and_take_examples(window, image_directory):
    create_project(window, "bin")
    select_base_item(window, "On top of garbage-fast")
    page = window.teach_page
    assert page.class_list.cards["glass"].count_label.text() == "already known"
    assert not page.class_list.setup_panel.names_checkbox.isEnabled()
    assert not page.training_panel.teach_button.isEnabled()

    rename_class(window, "Class 1", "Glass")
    assert "already knows “glass”" in window.toast.text_label.text()
    drop_paths(page.class_list.cards["glass"], image_directory / "0-red.png")
    wait_for_jobs(window)

    assert count_examples("bin") == {"glass": 1}
    assert page.training_panel.teach_button.isEnabled()


def test_names_need_text_encoder_and_then_no_examples(window, monkeypatch):
    create_project(window, "bin", "cans", "jars")
    page = window.teach_page
    checkbox = page.class_list.setup_panel.names_checkbox
    monkeypatch.setattr(text_encoder, "is_text_encoder_available", lambda: False)
    checkbox.click()
    get_open_dialog(window).reject()
    assert not checkbox.isChecked()

    monkeypatch.setattr(text_encoder, "is_text_encoder_available", lambda: True)
    checkbox.click()
    wait_for_jobs(window)

    assert page.class_list.setup_panel.base_combo.currentText().startswith("Large")
    assert page.training_panel.text_label.text() == "From 2 class names."
    select_base_item(window, "Fast")
    assert not (checkbox.isChecked() or load_config("bin").uses_names)
