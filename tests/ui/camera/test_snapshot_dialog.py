import pytest

from desktop.live.config import StationConfig
from desktop.live.outputs.snapshots import SnapshotsConfig
from tests.helpers.snapshots import move_snapshot, write_snapshot
from tests.helpers.waiting import wait_until
from tests.helpers.window import (
    click_button,
    get_open_dialog,
    press_keys,
    submit_text,
    wait_for_jobs,
)


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "snapshots"


def open_dialog(view, directory):
    panel = view.output_panel
    wait_until(lambda: view.preview.message_panel.title_label.text() == "No camera found")
    panel.output_group.configure(
        StationConfig.from_sections(SnapshotsConfig(directory=str(directory)))
    )
    panel.refresh_widgets()
    click_button(panel.teach_button)
    wait_for_jobs(view)
    return get_open_dialog(view)


def list_group_titles(dialog):
    return [dialog.group_list.item(row).text() for row in range(dialog.group_list.count())]


def test_only_reviewed_snapshots_are_taught(view, directory, qtbot):
    unsure_paths = [write_snapshot(directory / "unsure" / f"{index}.jpg") for index in range(4)]
    red_paths = [write_snapshot(directory / "red" / f"{index}.jpg") for index in range(4, 7)]
    moved_path = move_snapshot(write_snapshot(directory / "red" / "7.jpg"), "blue")
    write_snapshot(directory / "cat" / "8.jpg", ("cat", "dog"), "pets")
    dialog = open_dialog(view, directory)
    assert list_group_titles(dialog) == ["Unsure  (4)", "red  (3)", "blue  (1)"]
    assert dialog.note_label.text() == "Left out: 1 snapshot of other models."

    for key_sequence in ("Shift+Right", "2", "L"):
        press_keys(dialog, key_sequence)
    submit_text("food waste")
    wait_until(lambda: dialog.confirm_button.text() == "Teach 4 snapshots")
    dialog.group_list.setCurrentRow(1)
    for key_sequence in ("Return", "3", "Ctrl+Z"):
        press_keys(dialog, key_sequence)
    with qtbot.waitSignal(view.snapshots_labeled) as blocker:
        click_button(dialog.confirm_button)

    assert dict(blocker.args[0]) == {
        moved_path: "blue",
        red_paths[2]: "red",
        unsure_paths[3]: "green",
        unsure_paths[2]: "green",
        unsure_paths[1]: "food waste",
    }


def test_labels_survive_closing_and_other_models_can_be_shown(view, directory):
    write_snapshot(directory / "cat" / "1.jpg", ("cat", "dog"), "pets")
    dialog = open_dialog(view, directory)
    assert dialog.hint_label.text() == "“colors” has no snapshots yet."
    assert not dialog.confirm_button.isEnabled()
    dialog.other_models_checkbox.click()
    wait_until(lambda: list_group_titles(dialog) == ["cat  (1)"])
    dialog.reject()

    write_snapshot(directory / "unsure" / "2.jpg")
    dialog = open_dialog(view, directory)
    press_keys(dialog, "1")
    dialog.reject()
    dialog = open_dialog(view, directory)
    assert dialog.confirm_button.text() == "Teach 1 snapshot"
    dialog.reject()
