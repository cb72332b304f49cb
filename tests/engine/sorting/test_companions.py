import errno
import os

import pytest

from desktop.engine import Guess, Result, Status
from desktop.engine.sorting.results import Outcome
from desktop.engine.sorting.sorter import sort_results
from desktop.engine.sorting.undo import undo_sort
from tests.helpers.sorting import (
    count_outcomes,
    read_contents,
    sort_text_files,
    take_snapshot,
    write_files,
)

LONG_STEM = "Screenshot_20240101-120000_Some Long Application Name"
SHARED_FILES = {"a.HEIC": "cat", "a.JPG": "cat", "a.MOV": "video", "a.JPG.xmp": "tags"}


@pytest.mark.parametrize("move", [False, True])
@pytest.mark.parametrize(
    ("image", "companion", "expected"),
    [
        *(
            ("IMG_1.JPG", f"IMG_1{suffix}", f"IMG_1-2{suffix}")
            for suffix in (
                *(".xmp", ".JPG.xmp", ".jpg.XMP", ".AAE", ".CR2", ".cr3", ".RAF.xmp", ".MOV"),
                *(".JPG.json", ".JPG.supplemental-metadata.json", ".JPG.supplem.json"),
                *(".JPG..json", ".MP4.supplemental-metadata.json"),
                *(".txt", ".xml", ".JPG.yml", ".THM", ".JPG.out.pp3"),
            )
        ),
        ("IMG_1.JPG", "img_1.xmp", "IMG_1-2.xmp"),
        ("IMG_1.JPG", "IMG_O1.AAE", "IMG_O1-2.AAE"),
        ("é.b.jpg", "e\u0301.b.xmp", "é.b-2.xmp"),
        ("a(1).jpg", "a.jpg(1).json", "a(1)-2.jpg.json"),
        ("a(1).jpg", "a.jpg.suppl(1).json", "a(1)-2.jpg.suppl.json"),
        (f"{LONG_STEM}.jpg", f"{LONG_STEM[:46]}.json", f"{LONG_STEM}-2.jpg.json"),
    ],
)
def test_companion_is_renamed_with_its_image_and_restored(
    tmp_path, image, companion, expected, move
):
    source_directory = write_files(tmp_path / "in", {image: "cat", companion: "companion"})
    output_directory = write_files(tmp_path / "out", {f"cat/{image}": "existing"})
    initial_snapshot = take_snapshot(tmp_path)
    planned = sort_text_files(source_directory, output_directory, move=move, dry_run=True)
    (operation,) = sort_text_files(source_directory, output_directory, move=move)
    assert planned == [operation]
    assert operation.target.stem.endswith("-2")
    assert read_contents(output_directory)[f"cat/{expected}"] == "companion"
    assert (source_directory / companion).exists() != move
    list(undo_sort(output_directory))
    assert take_snapshot(tmp_path) == initial_snapshot


def test_unrelated_files_stay_in_the_source(tmp_path, output_directory):
    unrelated = dict.fromkeys(["a.png.xmp", "ab.xmp", "a.b.xmp", "a.jpg(1).json", "b/a.xmp"], "")
    source_directory = write_files(tmp_path / "in", {"a.jpg": "cat", **unrelated})
    sort_text_files(source_directory, output_directory, move=True)
    assert read_contents(source_directory) == unrelated


@pytest.mark.parametrize(
    ("existing", "sources", "expected"),
    [
        (["a.xmp"], ["a.jpg"], {"a-2.jpg"}),
        (["A.png"], ["a.jpg", "a.xmp"], {"a-2.jpg", "a-2.xmp"}),
        (["a.png", "a.jpg.json"], ["a.jpg"], {"a-2.jpg"}),
        (["a.png"], ["a.jpg"], {"a.jpg"}),
    ],
)
def test_files_of_different_photos_are_never_paired(tmp_path, existing, sources, expected):
    source_directory = write_files(tmp_path / "in", dict.fromkeys(sources, "cat"))
    label_directory = write_files(tmp_path / "out" / "cat", dict.fromkeys(existing, "existing"))
    sort_text_files(source_directory, label_directory.parent)
    assert set(read_contents(label_directory)) == {*existing, *expected}


@pytest.mark.parametrize("move", [False, True])
@pytest.mark.parametrize(
    ("jpeg_label", "expected"),
    [
        ("cat", {"cat/a-2.JPG", "cat/a-2.JPG.xmp"}),
        ("dog", {"dog/a.JPG", "dog/a.JPG.xmp", "dog/a.MOV"}),
    ],
)
def test_shared_companion_accompanies_each_image(tmp_path, jpeg_label, expected, move):
    source_directory = write_files(tmp_path / "in", SHARED_FILES | {"a.JPG": jpeg_label})
    output_directory = write_files(tmp_path / "out", {"cat/a.JPG": "existing"})
    initial_snapshot = take_snapshot(tmp_path)
    sort_text_files(source_directory, output_directory, move=move)
    expected_names = {"cat/a.JPG", "cat/a-2.HEIC", "cat/a-2.MOV", *expected}
    assert set(read_contents(output_directory)) == expected_names
    assert len(read_contents(source_directory)) == (0 if move else len(SHARED_FILES))
    assert not count_outcomes(sort_text_files(source_directory, output_directory))[Outcome.DONE]
    list(undo_sort(output_directory))
    assert take_snapshot(tmp_path) == initial_snapshot


def test_shared_companion_also_stays_with_an_unsorted_image(tmp_path, output_directory):
    source_directory = write_files(tmp_path / "in", SHARED_FILES)
    result = Result(Status.OK, (Guess("cat", 1),), path=source_directory / "a.JPG")
    list(sort_results([result], source_directory, output_directory, move=True))
    assert set(read_contents(source_directory)) == {"a.HEIC", "a.MOV"}
    assert set(read_contents(output_directory / "cat")) == {"a.JPG", "a.JPG.xmp", "a.MOV"}


def test_corrected_copy_takes_its_companions_and_new_sidecars(tmp_path, output_directory):
    source_directory = write_files(tmp_path / "in", SHARED_FILES)
    sort_text_files(source_directory, output_directory)
    write_files(output_directory, {"cat/a.JPG.pp3": "edits"})
    copies = take_snapshot(output_directory)
    sort_text_files(source_directory, output_directory, labels={"a.JPG": "dog"})
    assert set(read_contents(output_directory / "cat")) == {"a.HEIC", "a.MOV"}
    expected_names = {"a.JPG", "a.JPG.xmp", "a.JPG.pp3", "a.MOV"}
    assert set(read_contents(output_directory / "dog")) == expected_names
    list(undo_sort(output_directory))
    assert take_snapshot(output_directory) == copies


def test_corrected_image_is_sorted_again_in_place(tmp_path):
    write_files(tmp_path, {"a.jpg": "cat", "a.xmp": "tags"})
    sort_text_files(tmp_path, tmp_path, move=True)
    sort_text_files(tmp_path, tmp_path, label="dog", move=True)
    assert read_contents(tmp_path) == {"dog/a.jpg": "cat", "dog/a.xmp": "tags"}


def test_image_stays_if_its_companion_cannot_be_moved(tmp_path, output_directory, monkeypatch):
    source_directory, unlink = write_files(tmp_path / "in", SHARED_FILES), os.unlink

    def unlink_unless_locked(path):
        if path == source_directory / "a.JPG.xmp":
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
        unlink(path)

    monkeypatch.setattr(os, "unlink", unlink_unless_locked)
    operations = sort_text_files(source_directory, output_directory, move=True)
    assert count_outcomes(operations) == {Outcome.DONE: 1, Outcome.FAILED: 1}
    assert set(read_contents(source_directory)) == {"a.JPG", "a.JPG.xmp", "a.MOV"}
    assert set(read_contents(output_directory)) == {"cat/a.HEIC", "cat/a.MOV"}


def test_undo_does_not_separate_an_image_from_its_edited_sidecar(tmp_path, output_directory):
    source_directory = write_files(tmp_path / "in", {"a.jpg": "cat", "a.xmp": "tags"})
    sort_text_files(source_directory, output_directory, move=True)
    write_files(output_directory, {"cat/a.xmp": "new tags"})
    assert count_outcomes(undo_sort(output_directory)) == {Outcome.SKIPPED: 2}
    assert set(read_contents(output_directory)) == {"cat/a.jpg", "cat/a.xmp"}
