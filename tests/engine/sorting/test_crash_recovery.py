"""Sort and undo, killed with SIGKILL at each file operation in turn."""

import errno
import itertools
import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from desktop.engine.sorting.results import Outcome
from desktop.engine.sorting.undo import list_undoable_sorts, undo_sort
from tests.helpers.sorting import (
    count_outcomes,
    read_contents,
    sort_text_files,
    take_snapshot,
    write_files,
)

TMPFS_DIRECTORY = Path("/dev/shm")

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="Requires os.fork")


@pytest.fixture(params=["same device", "other device", "no hard links"])
def output_parent(request, tmp_path, monkeypatch):
    if request.param == "other device":
        if not TMPFS_DIRECTORY.is_dir() or TMPFS_DIRECTORY.stat().st_dev == tmp_path.stat().st_dev:
            pytest.skip("Requires a second file system")
        with tempfile.TemporaryDirectory(dir=TMPFS_DIRECTORY) as directory:
            yield Path(directory)
        return
    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", raise_permission_error)
    yield tmp_path


def raise_permission_error(*_):
    raise OSError(errno.EPERM, os.strerror(errno.EPERM))


def run_until_killed(function, kill_index):
    """Run in a child that is killed at file operation `kill_index`. False if it exits first."""
    child_pid = os.fork()
    if child_pid == 0:
        operation_indices = itertools.count()

        def kill_at_index(event, _):
            is_file_operation = event == "open" or event.startswith(("os.", "shutil."))
            if is_file_operation and event != "os.kill" and next(operation_indices) == kill_index:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(kill_at_index)
            function()
            os._exit(0)
        finally:
            os._exit(1)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    assert exit_code in (0, -signal.SIGKILL)
    return exit_code != 0


def kill_at_each_operation(function):
    """Yield the operation's index after each kill. The caller must restore the initial state."""
    kill_index = 0
    while run_until_killed(function, kill_index):
        yield kill_index
        kill_index += 1
        assert kill_index < 300, "The operation count grows with each kill"
    assert kill_index > 10


@pytest.mark.parametrize("move", [False, True])
def test_killed_sort_can_be_resumed_or_undone(tmp_path, output_parent, move):
    source_directory = write_files(tmp_path / "in", {"a/x.jpg": "cat", "x.jpg": "cat"})
    output_directory = write_files(output_parent / "out", {"cat/x.jpg": "existing"})
    initial_source, initial_output = map(take_snapshot, (source_directory, output_directory))

    def run_sort():
        sort_text_files(source_directory, output_directory, move=move)

    for kill_index in kill_at_each_operation(run_sort):
        assert set(read_contents(output_directory).values()) <= {"cat", "existing"}
        assert len(take_snapshot(source_directory)) + len(take_snapshot(output_directory)) >= 3
        if kill_index % 2:
            run_sort()
            assert read_contents(output_directory) == {
                "cat/x.jpg": "existing",
                "cat/x-2.jpg": "cat",
                "cat/x-3.jpg": "cat",
            }
            assert take_snapshot(source_directory) == ({} if move else initial_source)
        if list_undoable_sorts(output_directory):
            assert not any(operation.reason for operation in undo_sort(output_directory))
        assert take_snapshot(source_directory) == initial_source
        assert take_snapshot(output_directory) == initial_output


@pytest.mark.parametrize("move", [False, True])
def test_killed_undo_can_be_resumed(tmp_path, output_parent, move):
    source_directory = write_files(tmp_path / "in", {"x.jpg": "cat"})
    output_directory = output_parent / "out"
    initial_source = take_snapshot(source_directory)
    sort_text_files(source_directory, output_directory, move=move)
    for _ in kill_at_each_operation(lambda: list(undo_sort(output_directory))):
        assert take_snapshot(source_directory) or take_snapshot(output_directory)
        if list_undoable_sorts(output_directory):
            list(undo_sort(output_directory))
        assert take_snapshot(source_directory) == initial_source
        assert take_snapshot(output_directory) == {}
        sort_text_files(source_directory, output_directory, move=move)


def test_killed_relabeling_leaves_no_duplicate(tmp_path, output_directory):
    source_directory = write_files(tmp_path / "in", {"x.jpg": "cat"})
    sort_text_files(source_directory, output_directory)

    def relabel_file():
        sort_text_files(source_directory, output_directory, label="lynx")

    for _ in kill_at_each_operation(relabel_file):
        relabel_file()
        assert read_contents(output_directory) == {"lynx/x.jpg": "cat"}
        list(undo_sort(output_directory))
        assert read_contents(output_directory) == {"cat/x.jpg": "cat"}


COLLECTIONS = st.dictionaries(
    st.builds(
        "{}{}".format,
        st.sampled_from(["x", "x", "a/x", "a/x-2"]),
        st.sampled_from([".jpg", ".jpg", ".HEIC", ".xmp", ".jpg.json", ".MOV"]),
    ),
    st.sampled_from(["cat", "dog"]),
    min_size=2,
    max_size=8,
)


def list_images_with_companions(directory):
    """Each image's modification time, which identifies it, with those of its companions."""
    mtimes = {name: mtime_ns for name, (_, mtime_ns) in take_snapshot(directory).items()}
    return sorted(
        (mtime_ns, [mtimes.get(f"{stem}.{end}") for end in ("xmp", "MOV", f"{suffix}.json")])
        for name, mtime_ns in mtimes.items()
        for stem, _, suffix in [name.partition(".")]
        if suffix in ("jpg", "HEIC")
    )


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    files=COLLECTIONS,
    move=st.booleans(),
    has_earlier_copy=st.booleans(),
    resume=st.booleans(),
    kill_index=st.integers(0, 90),
)
def test_kill_at_any_operation_loses_nothing_and_undo_restores_all(
    tmp_path_factory, output_parent, files, move, has_earlier_copy, resume, kill_index
):
    # Distinct contents, so that no file can stand in for another.
    contents = {name: name for name in files}
    source_directory = write_files(tmp_path_factory.mktemp("in"), contents)
    output_directory = output_parent / source_directory.name
    initial_source = take_snapshot(source_directory)
    expected_groups = list_images_with_companions(source_directory)
    labels = {Path(name).name: label for name, label in files.items()}
    if has_earlier_copy:
        sort_text_files(source_directory, output_directory, label="cat")

    def run_sort():
        operations = sort_text_files(source_directory, output_directory, labels=labels, move=move)
        assert not count_outcomes(operations)[Outcome.FAILED]

    run_until_killed(run_sort, kill_index)
    snapshots = (take_snapshot(source_directory), take_snapshot(output_directory))
    assert {*snapshots[0].values(), *snapshots[1].values()} == set(initial_source.values())
    if resume:
        run_sort()
        assert list_images_with_companions(output_directory) == expected_groups
        assert list_images_with_companions(source_directory) == ([] if move else expected_groups)
    for _ in list_undoable_sorts(output_directory):
        assert not any(operation.reason for operation in undo_sort(output_directory))
    assert take_snapshot(source_directory) == initial_source
    assert take_snapshot(output_directory) == {}


def test_entries_are_synced_in_batches_before_their_moves(tmp_path, monkeypatch):
    source_directory = write_files(tmp_path / "in", {f"{i}.jpg": "cat" for i in range(30)})
    output_directory = tmp_path / "out"
    synced_texts, link = [], os.link

    def record_sync(descriptor):
        for path in output_directory.glob(".sortsight/*"):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                synced_texts.append(path.read_text())

    def link_if_synced(source, destination):
        assert f'"cat/{destination.name}"' in synced_texts[-1]
        link(source, destination)

    monkeypatch.setattr("desktop.engine.sorting.executor.MAX_BATCH_GROUP_COUNT", 10)
    monkeypatch.setattr("desktop.engine.sorting.executor.MAX_BATCH_DURATION_S", 1e6)
    monkeypatch.setattr(os, "fsync", record_sync)
    monkeypatch.setattr(os, "link", link_if_synced)
    operations = sort_text_files(source_directory, output_directory, move=True)
    assert (count_outcomes(operations), len(synced_texts)) == ({Outcome.DONE: 30}, 3)
