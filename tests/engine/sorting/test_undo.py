import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine import SortsightError
from desktop.engine.sorting.results import Outcome
from desktop.engine.sorting.undo import list_undoable_sorts, undo_sort
from tests.helpers.sorting import (
    count_outcomes,
    read_contents,
    sort_text_files,
    take_snapshot,
    write_files,
)


@pytest.mark.parametrize("move", [False, True])
def test_undo_skips_modified_file(source_directory, output_directory, move):
    sort_text_files(source_directory, output_directory, move=move)
    modified_path = output_directory / "dog" / "y.jpg"
    mtime_ns = modified_path.stat().st_mtime_ns
    modified_path.write_text("dig")
    os.utime(modified_path, ns=(mtime_ns, mtime_ns))
    assert count_outcomes(undo_sort(output_directory)) == {Outcome.DONE: 2, Outcome.SKIPPED: 1}
    assert read_contents(output_directory) == {"dog/y.jpg": "dig"}


@pytest.mark.parametrize("replace_with_symlink", [False, True])
def test_undo_retains_copy_of_deleted_original(
    source_directory, output_directory, replace_with_symlink
):
    sort_text_files(source_directory, output_directory)
    (source_directory / "y.jpg").unlink()
    if replace_with_symlink:
        (source_directory / "y.jpg").symlink_to(output_directory / "dog" / "y.jpg")
    list(undo_sort(output_directory))
    assert read_contents(output_directory) == {"dog/y.jpg": "dog"}


def test_undo_fails_while_original_path_is_occupied_and_can_be_retried(
    source_directory, output_directory
):
    sort_text_files(source_directory, output_directory, move=True)
    (source_directory / "y.jpg").write_text("new")
    assert count_outcomes(undo_sort(output_directory))[Outcome.FAILED] == 1
    (source_directory / "y.jpg").rename(source_directory / "new.jpg")
    assert count_outcomes(undo_sort(output_directory)) == {Outcome.DONE: 1}
    assert read_contents(source_directory).items() >= {("y.jpg", "dog"), ("new.jpg", "new")}


def test_each_undo_reverts_one_sort(source_directory, output_directory):
    originals = take_snapshot(source_directory)
    sort_text_files(source_directory, output_directory)
    copies = take_snapshot(output_directory)
    sort_text_files(source_directory, output_directory, move=True)
    assert (take_snapshot(source_directory), take_snapshot(output_directory)) == ({}, copies)
    assert list_undoable_sorts(output_directory) == [3, 3]
    list(undo_sort(output_directory))
    assert (take_snapshot(source_directory), take_snapshot(output_directory)) == (originals, copies)
    list(undo_sort(output_directory))
    with pytest.raises(SortsightError, match="no sort to undo"):
        list(undo_sort(output_directory))


@pytest.mark.parametrize("move", [False, True])
@pytest.mark.parametrize("output_name", ["out", "in", "in/sorted", "other/out"])
@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_undo_restores_within_relocated_tree(tmp_path, output_name, relocate, move):
    old_root, new_root = tmp_path / "old", tmp_path / "media" / "new"
    write_files(old_root / "in", {"a/x.jpg": "cat", "a/x.xmp": "tags", "y.jpg": "dog"})
    initial_snapshot = take_snapshot(old_root)
    sort_text_files(old_root / "in", old_root / output_name, move=move)
    new_root.parent.mkdir()
    relocate(old_root, new_root)
    old_snapshot = take_snapshot(old_root)
    assert count_outcomes(undo_sort(new_root / output_name)) == {Outcome.DONE: 3}
    assert (take_snapshot(new_root), take_snapshot(old_root)) == (initial_snapshot, old_snapshot)


def test_undo_after_moving_only_the_output_restores_to_the_source(
    source_directory, output_directory, tmp_path
):
    initial_snapshot = take_snapshot(source_directory)
    sort_text_files(source_directory, output_directory, move=True)
    unrelated_directory = write_files(tmp_path / "backup" / source_directory.name, {})
    list(undo_sort(output_directory.rename(unrelated_directory.with_name("sorted"))))
    assert take_snapshot(source_directory) == initial_snapshot


def test_undo_recreates_a_deleted_source_directory(source_directory, output_directory):
    initial_snapshot = take_snapshot(source_directory)
    sort_text_files(source_directory, output_directory, move=True)
    shutil.rmtree(source_directory)
    list(undo_sort(output_directory))
    assert take_snapshot(source_directory) == initial_snapshot


def test_undo_waits_for_an_unmounted_source_drive(tmp_path, output_directory, monkeypatch):
    mount_point = write_files(tmp_path / "card", {"x.jpg": "cat"})
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: path == mount_point)
        sort_text_files(mount_point, output_directory, move=True)
    assert count_outcomes(undo_sort(output_directory)) == {Outcome.FAILED: 1}
    assert read_contents(mount_point) == {}
    new_mount_point = write_files(tmp_path / "card 1", {})
    list(undo_sort(output_directory, source_directory=new_mount_point))
    assert read_contents(new_mount_point) == {"x.jpg": "cat"}


@pytest.mark.parametrize("move", [False, True])
def test_journal_is_retained_while_a_label_directory_is_renamed(
    source_directory, output_directory, move
):
    initial_snapshot = take_snapshot(source_directory)
    sort_text_files(source_directory, output_directory, move=move)
    renamed_directory = (output_directory / "cat").rename(output_directory / "cats")
    assert count_outcomes(undo_sort(output_directory)) == {Outcome.DONE: 1, Outcome.SKIPPED: 2}
    renamed_directory.rename(output_directory / "cat")
    assert count_outcomes(undo_sort(output_directory)) == {Outcome.DONE: 2}
    assert take_snapshot(source_directory) == initial_snapshot
    assert list(output_directory.iterdir()) == []


def test_other_file_at_the_original_path_does_not_resolve_a_missing_file(
    source_directory, output_directory
):
    sort_text_files(source_directory, output_directory, move=True)
    (output_directory / "dog" / "y.jpg").unlink()
    write_files(source_directory, {"y.jpg": "new"})
    list(undo_sort(output_directory))
    assert list_undoable_sorts(output_directory) == [1]
    list(undo_sort(output_directory, forget=True))
    assert list(output_directory.iterdir()) == []


@given(retained_fraction=st.floats(0, 1), is_cut_at_line_end=st.booleans())
def test_cut_journal_names_every_stranded_file(
    tmp_path_factory, retained_fraction, is_cut_at_line_end
):
    root = tmp_path_factory.mktemp("cut")
    write_files(root / "in", {"a.jpg": "cat", "a.xmp": "tags", "b.jpg": "cat", "c.jpg": "dog"})
    sort_text_files(root / "in", root / "out", move=True)
    (journal_path,) = root.glob("out/.sortsight/*.jsonl")
    data = journal_path.read_bytes()
    data = data[: round(len(data) * retained_fraction)]
    journal_path.write_bytes(data.rpartition(b"\n")[0] if is_cut_at_line_end else data)

    problems = [operation for operation in undo_sort(root / "out") if operation.reason]

    stranded_paths = set(root.glob("out/[!.]*/*"))
    assert {problem.target for problem in problems} == stranded_paths
    assert all("damaged" in problem.reason for problem in problems)
    assert journal_path.exists() == bool(stranded_paths)
    assert len(take_snapshot(root)) == 4
