import json
import shutil
from pathlib import Path

import pytest

from desktop.engine import SortsightError
from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.sorting.journal import JournalEntry, JournalHeader, SortJournal, read_journals
from desktop.engine.sorting.results import Outcome
from desktop.engine.sorting.undo import list_undoable_sorts, undo_sort
from tests.helpers.sorting import count_outcomes, read_contents, sort_text_files, write_files

SAMPLE_DIRECTORY = Path(__file__).parent / "v1" / "sorted"
VERSION_2_DIRECTORY = Path(__file__).parent / "v2" / "sorted"
PHOTOS = "/home/user/photos"
DIGESTS = {
    "a.png": "37f0cafd7f9c78c9500ffb428f08621235202013c77c20200a361d08274e4f3c",
    "c.png": "ab8ba0cae5744f12ff164e2a1568510ad562e80e842626b7395b6898d4faf61b",
    "d.png": "f0c28983beb365fdf5e633de9787d1f6823b3edc705d354ae0d5b08633cadea2",
    "grün.png": "2492f4238ef62f28661457428d6109e599a691c70c97dd2269fadd4a2fcefb57",
}


@pytest.fixture
def output_directory(tmp_path):
    """A copy of the sample, whose absolute paths point into `tmp_path`."""
    directory = shutil.copytree(SAMPLE_DIRECTORY, tmp_path / "sorted")
    replace_in_journals(directory, "/home/user", json.dumps(tmp_path.as_posix())[1:-1])
    return directory


def replace_in_journals(directory, old_text, new_text):
    for path in directory.glob(".sortsight/*.jsonl"):
        path.write_text(path.read_text().replace(old_text, new_text))


def compute_digests(directory):
    return {
        path.relative_to(directory).as_posix(): compute_file_digest(path)
        for path in directory.rglob("*.png")
    }


def build_entry(action, target, *, source=None, **fields):
    name = Path(target).name
    return JournalEntry(action, source or f"{PHOTOS}/{name}", target, DIGESTS[name], **fields)


def test_sample_loads_every_value():
    copy_journal, move_journal = read_journals(SAMPLE_DIRECTORY)
    for journal in (copy_journal, move_journal):
        assert (journal.header.source_directory, journal.is_finished) == (PHOTOS, True)
    assert copy_journal.entries == [
        build_entry("copy", target, creates_directory=True)
        for target in ("red/a.png", "unsure/c.png", "green/grün.png")
    ]
    assert move_journal.entries == [
        build_entry("remove", "red/a.png"),
        build_entry(
            "move",
            "café/c.png",
            source="/home/user/sorted/unsure/c.png",
            creates_directory=True,
            original=f"{PHOTOS}/c.png",
        ),
        build_entry("remove", "café/c.png"),
        build_entry("move", "blue/d.png", creates_directory=True),
        build_entry("remove", "green/grün.png"),
    ]


def test_writing_reproduces_version_2_sample_bytes(tmp_path):
    (sample,) = read_journals(VERSION_2_DIRECTORY)
    assert sample.header == JournalHeader(PHOTOS, "/home/user/sorted", 1234, "/", 3)
    assert [len(group) for group in sample.list_groups()] == [2, 1]
    journal = SortJournal(tmp_path / sample.path.name, sample.header)
    for group in sample.list_groups():
        journal.append_groups([group])
    journal.mark_finished()
    assert journal.path.read_bytes() == sample.path.read_bytes()


def test_undo_reverts_version_2_sample_in_another_parent(tmp_path):
    output_directory = shutil.copytree(VERSION_2_DIRECTORY, tmp_path / "sorted")
    write_files(tmp_path / "photos", {})
    assert count_outcomes(undo_sort(output_directory)) == {Outcome.DONE: 3}
    assert read_contents(tmp_path / "photos") == {"a.jpg": "cat", "a.xmp": "tags", "b.jpg": "dog"}


def test_undo_finds_version_1_source_next_to_relocated_output(tmp_path):
    output_directory = shutil.copytree(SAMPLE_DIRECTORY, tmp_path / "sorted")
    replace_in_journals(output_directory, "/home/user", json.dumps(str(tmp_path / "old"))[1:-1])
    write_files(tmp_path / "photos", {})
    assert count_outcomes(undo_sort(output_directory)) == {Outcome.DONE: 5}
    assert count_outcomes(undo_sort(output_directory)) == {Outcome.DONE: 3}
    assert compute_digests(tmp_path) == {f"photos/{name}": DIGESTS[name] for name in DIGESTS}


def test_unfinished_version_1_sort_is_resumed(output_directory, tmp_path):
    replace_in_journals(output_directory, '\n{"format": 1, "finished": true}', "")
    sort_text_files(write_files(tmp_path / "photos", {"e.jpg": "red"}), output_directory, move=True)
    assert list_undoable_sorts(output_directory) == [6, 3]
    assert count_outcomes(undo_sort(output_directory)) == {Outcome.DONE: 6}
    assert compute_digests(tmp_path / "photos") == DIGESTS


def test_cut_version_1_journal_names_the_stranded_file(output_directory):
    path = output_directory / ".sortsight" / "sort-000002.jsonl"
    path.write_text(path.read_text().partition("blue/d.png")[0])
    problems = [operation for operation in undo_sort(output_directory) if operation.reason]
    assert [problem.target for problem in problems] == [output_directory / "blue" / "d.png"]
    assert path.exists()


def test_undo_reverts_both_sample_sorts(output_directory, tmp_path):
    assert list_undoable_sorts(output_directory) == [5, 3]

    assert count_outcomes(undo_sort(output_directory)) == {Outcome.DONE: 5}
    assert compute_digests(tmp_path / "photos") == DIGESTS
    assert set(compute_digests(output_directory)) == {"red/a.png", "unsure/c.png", "green/grün.png"}

    assert count_outcomes(undo_sort(output_directory)) == {Outcome.DONE: 3}
    assert compute_digests(tmp_path / "photos") == DIGESTS
    assert list(output_directory.iterdir()) == []


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ('"format": 1', '"format": 3', "newer"),
        ('"blue/d.png"', '"../d.png"', r"corrupt.*`target`.*\.\./d\.png"),
        ('"blue/d.png"', '"blue/more/d.png"', "corrupt.*`target`"),
        ('"move"', '"delete"', "corrupt.*`action`.*delete"),
    ],
)
def test_invalid_journal_is_rejected_before_any_change(
    output_directory, tmp_path, old_text, new_text, message
):
    replace_in_journals(output_directory, old_text, new_text)
    initial_digests = compute_digests(tmp_path)
    with pytest.raises(SortsightError, match=message):
        list(undo_sort(output_directory))
    assert compute_digests(tmp_path) == initial_digests


def test_file_name_with_lone_surrogate_round_trips(tmp_path):
    entry = JournalEntry("copy", "/\udce9/\udce9.png", "red/\udce9.png", DIGESTS["a.png"])
    journal = SortJournal(tmp_path / "sort-000001.jsonl", JournalHeader("/\udce9", entry_count=1))
    journal.append_groups([[entry]])
    assert SortJournal.load(journal.path) == journal
