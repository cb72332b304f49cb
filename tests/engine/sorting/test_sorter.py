import errno
import os
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine import Classifier, Result, SortsightError, Status
from desktop.engine.common.file_names import make_directory_name
from desktop.engine.review.corrections import CorrectionStore
from desktop.engine.sorting.results import Outcome
from desktop.engine.sorting.sorter import sort_directory, sort_results
from desktop.engine.sorting.undo import list_undoable_sorts, undo_sort
from tests.helpers.samples import make_image, save_image
from tests.helpers.sorting import (
    count_outcomes,
    read_contents,
    sort_text_files,
    take_snapshot,
    write_files,
)

FILE_TREES = st.dictionaries(
    st.builds(
        "{}{}".format,
        st.sampled_from(["", "cat/", "dog/", "p/q/"]),
        st.sampled_from(["x.jpg", "x-2.jpg", "y", "é.tar.png"]),
    ),
    st.sampled_from(["cat", "dog", "../up", "/"]),
    max_size=7,
)


@given(FILE_TREES, FILE_TREES, st.booleans(), st.sampled_from(["out", "in/sorted", "in"]))
def test_sort_is_lossless_idempotent_and_undoable(
    tmp_path_factory, source_files, existing_files, move, output_name
):
    root = tmp_path_factory.mktemp("sort")
    source_directory = write_files(root / "in", source_files)
    output_directory = write_files(root / output_name, existing_files)
    initial_snapshot = take_snapshot(root)
    planned_operations = sort_text_files(
        source_directory, output_directory, move=move, dry_run=True
    )
    assert take_snapshot(root) == initial_snapshot

    operations = sort_text_files(source_directory, output_directory, move=move)
    sorted_snapshot = take_snapshot(root)
    assert not count_outcomes(operations)[Outcome.FAILED]
    if output_name != "in":  # In place, a move frees a name, which a dry run cannot predict.
        assert operations == planned_operations
    for operation in operations:
        content, mtime_ns = initial_snapshot[operation.source.relative_to(root).as_posix()]
        assert operation.target.parent == output_directory / make_directory_name(content)
        assert operation.target.read_text() == content
        if operation.outcome is not Outcome.ALREADY_DONE:
            assert operation.target.stat().st_mtime_ns == mtime_ns
    if move:
        assert Counter(sorted_snapshot.values()) == Counter(initial_snapshot.values())
    else:
        assert sorted_snapshot.items() >= initial_snapshot.items()
        copied_count = count_outcomes(operations)[Outcome.DONE]
        assert len(sorted_snapshot) == len(initial_snapshot) + copied_count

    repeated_operations = sort_text_files(source_directory, output_directory, move=move)
    assert not count_outcomes(repeated_operations)[Outcome.DONE]
    assert take_snapshot(root) == sorted_snapshot
    if list_undoable_sorts(output_directory):
        list(undo_sort(output_directory))
    assert take_snapshot(root) == initial_snapshot


def test_full_disk_stops_sort_without_data_loss(source_directory, output_directory, monkeypatch):
    initial_snapshot, copy_file = take_snapshot(source_directory), shutil.copyfile

    def copy_until_disk_full(source, destination):
        if source.name == "y.jpg":
            destination.write_text("d")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        copy_file(source, destination)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", copy_until_disk_full)
        with pytest.raises(SortsightError, match="is full"):
            sort_text_files(source_directory, output_directory)
    with next(output_directory.glob(".sortsight/*.jsonl")).open("a") as journal:
        journal.write('\n{"format": 1, "action": "co')
    assert read_contents(output_directory) == {"cat/x.jpg": "cat", "cat/x-2.jpg": "cat"}
    operations = sort_text_files(source_directory, output_directory)
    assert count_outcomes(operations) == {Outcome.ALREADY_DONE: 2, Outcome.DONE: 1}
    list(undo_sort(output_directory))
    assert take_snapshot(source_directory) == initial_snapshot
    assert list(output_directory.iterdir()) == []


def test_renamed_source_or_deleted_journal_creates_no_duplicates(
    source_directory, output_directory
):
    sort_text_files(source_directory, output_directory)
    renamed_directory = source_directory.rename(source_directory.with_name("card"))
    expected = {Outcome.ALREADY_DONE: 3}
    assert count_outcomes(sort_text_files(renamed_directory, output_directory)) == expected
    shutil.rmtree(output_directory / ".sortsight")
    assert count_outcomes(sort_text_files(renamed_directory, output_directory)) == expected


@pytest.mark.parametrize("file_type", ["symlink", "regular file"])
def test_non_directory_at_label_path_fails_only_that_label(
    source_directory, output_directory, tmp_path, file_type
):
    external_directory = write_files(tmp_path / "external", {})
    output_directory.mkdir()
    if file_type == "symlink":
        (output_directory / "dog").symlink_to(external_directory)
    else:
        (output_directory / "dog").touch()
    operations = sort_text_files(source_directory, output_directory, move=True)
    assert count_outcomes(operations) == {Outcome.DONE: 2, Outcome.FAILED: 1}
    assert read_contents(source_directory) == {"y.jpg": "dog"}
    assert read_contents(external_directory) == {}


def test_concurrent_sort_into_same_directory_is_rejected(source_directory, output_directory):
    result = Result(Status.UNSURE, path=source_directory / "y.jpg")
    running_sort = sort_results([result], source_directory, output_directory)
    assert next(running_sort).target == output_directory / "unsure" / "y.jpg"
    with pytest.raises(SortsightError, match="Another sort"):
        sort_text_files(source_directory, output_directory)
    running_sort.close()


def test_sort_directory_applies_corrections_and_does_not_move_unreadable_files(
    tmp_path, output_directory, color_model
):
    classifier = Classifier.open(color_model)
    for seed, color in enumerate(["red", "red", None]):
        save_image(make_image(color, seed=seed), tmp_path / f"{seed}.png")
    (tmp_path / "broken.jpg").touch()
    CorrectionStore.for_classifier(classifier).set_label([tmp_path / "1.png"], "pink")

    operations = list(sort_directory(classifier, tmp_path, output_directory, move=True))

    expected = [output_directory / name for name in ("red/0.png", "pink/1.png", "unsure/2.png")]
    assert [operation.target for operation in operations] == [*expected, None]
    assert (tmp_path / "broken.jpg").exists()
    assert CorrectionStore.for_classifier(classifier).get_label(expected[1]) == "pink"


@pytest.mark.parametrize("move", [False, True])
def test_file_system_without_metadata_or_links_is_sorted_into(
    source_directory, output_directory, monkeypatch, move
):
    initial_contents, rename = read_contents(source_directory), os.rename

    def refuse_operation(*_, **__):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    def rename_within_device(source, destination):
        if source.is_relative_to(output_directory) != destination.is_relative_to(output_directory):
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        rename(source, destination)

    for name in ("utime", "chmod", "fchmod", "link"):
        monkeypatch.setattr(os, name, refuse_operation)
    monkeypatch.setattr(os, "rename", rename_within_device)
    operations = sort_text_files(source_directory, output_directory, move=move)
    assert count_outcomes(operations) == count_outcomes(undo_sort(output_directory))
    assert count_outcomes(operations) == {Outcome.DONE: 3}
    assert read_contents(source_directory) == initial_contents


def test_move_refuses_files_selected_inside_a_library(tmp_path, output_directory):
    source_directory = write_files(tmp_path / "in", {"a.aplibrary/Masters/x.jpg": "cat"})
    (operation,) = sort_text_files(source_directory, output_directory, move=True)
    assert (operation.outcome, operation.source.exists()) == (Outcome.FAILED, True)


def test_move_skips_links_to_images_of_the_source(tmp_path, output_directory, color_model):
    source = save_image(make_image("red"), tmp_path / "in/m.png").parent
    save_image(make_image("blue"), source / ".objects/1.png")
    for name, target in {"a.png": "m.png", "z.png": "m.png", "h.png": ".objects/1.png"}.items():
        (source / name).symlink_to(target)
    classifier = Classifier.open(color_model)
    for _ in range(2):  # In the second run, the links are dangling.
        operations = sort_directory(classifier, source, output_directory, move=True)
        outcomes = {operation.source.name: operation.outcome for operation in operations}
        assert outcomes["a.png"] is outcomes["z.png"] is Outcome.SKIPPED
    assert sorted(path.name for path in output_directory.glob("*/*.png")) == ["h.png", "m.png"]
