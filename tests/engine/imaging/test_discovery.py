import os
from pathlib import Path

import pytest

from desktop.engine import Classifier, Status
from desktop.engine.imaging.discovery import find_images
from tests.helpers.samples import make_image, save_image
from tests.helpers.sorting import write_files


def list_relative_paths(root, **options):
    return [path.relative_to(root).as_posix() for path in find_images([root], **options)]


def test_images_are_found_by_suffix_or_signature_in_stable_order(tmp_path):
    jpeg = save_image(make_image("red"), tmp_path / "b" / "z.jpg").read_bytes()
    for name in ("UPPER.JPG", "no extension", "odd.jpg_large", "ünï.png"):
        (tmp_path / name).write_bytes(jpeg)
    (tmp_path / "empty.png").touch()
    save_image(make_image("red"), tmp_path / "a.jpg" / "y.png")
    assert list_relative_paths(tmp_path) == [
        *("UPPER.JPG", "empty.png", "no extension", "odd.jpg_large", "ünï.png"),
        *("a.jpg/y.png", "b/z.jpg"),
    ]


def test_hidden_system_and_non_image_files_are_ignored(tmp_path):
    for name in ("._a.jpg", "__MACOSX/a.jpg", ".thumbnails/a.png", "a.jpg"):
        save_image(make_image("red"), tmp_path / name)
    (tmp_path / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    (tmp_path / "BMW notes.txt").write_text("BMW parts, to be photographed")
    (tmp_path / "clip.mp4").write_bytes(b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom")
    (tmp_path / "raw.NEF").write_bytes(b"MM\0*\0\0\0\x08")
    assert list_relative_paths(tmp_path) == ["a.jpg"]


def test_symlinks_are_followed_once_without_cycles(tmp_path):
    root = save_image(make_image("red"), tmp_path / "root" / "z" / "a.jpg").parents[1]
    external_directory = save_image(make_image("red"), tmp_path / "external" / "b.jpg").parent
    save_image(make_image("red"), tmp_path / "outside.jpg")
    symlinks = {"again": root / "z", "z/loop": root, "up": tmp_path, "self": root / "self"}
    for name, target in {
        **symlinks,
        "m": external_directory,
        "n": external_directory,
        "m/back": root,
    }.items():
        (root / name).symlink_to(target)
    assert list_relative_paths(root) == ["m/b.jpg", "z/a.jpg"]


def test_excluded_subdirectory_is_not_visited(tmp_path):
    save_image(make_image("red"), tmp_path / "a.jpg")
    save_image(make_image("red"), tmp_path / "sorted" / "a.jpg")
    assert list_relative_paths(tmp_path, excluded_directories=[tmp_path / "sorted", tmp_path]) == [
        "a.jpg"
    ]


def test_unlistable_directory_gives_error_result_and_scan_continues(
    tmp_path, color_model, monkeypatch
):
    save_image(make_image("red"), tmp_path / "locked" / "a.jpg")
    save_image(make_image("red"), tmp_path / "open" / "a.jpg")
    classifier, scandir = Classifier.open(color_model), os.scandir

    def scandir_with_locked_directory(directory):
        if Path(directory).name == "locked":
            raise PermissionError
        return scandir(directory)

    monkeypatch.setattr(os, "scandir", scandir_with_locked_directory)
    locked, readable = classifier.classify_paths([tmp_path])
    assert (locked.path.name, locked.error) == ("locked", "This folder cannot be read.")
    assert readable.label == "red"


def test_file_deleted_during_scan_gives_error_result(tmp_path, color_model, monkeypatch):
    monkeypatch.setattr("desktop.engine.common.concurrency.get_core_count", lambda: 1)
    paths = [save_image(make_image("red", (16, 16)), tmp_path / f"{i:03}.png") for i in range(100)]
    results = Classifier.open(color_model).classify_paths(tmp_path)
    next(results)
    paths[-2].unlink()
    assert [result.status for result in results][-3:] == [Status.OK, Status.ERROR, Status.OK]


@pytest.mark.parametrize("change_case", [str, str.upper, str.lower])
def test_managed_directories_are_skipped_and_reported(tmp_path, change_case):
    names = [
        *("Photos Library.photoslibrary", "a.aplibrary", "a.photolibrary", "a.imovielibrary"),
        *("iPhoto Library", "a Previews.lrdata", "a.lrcat-data", "a.cocatalog", "CaptureOne"),
        *("#recycle", "@Recycle", "$Recycle.Bin", "RECYCLER", ".Trash-1000", "#snapshot"),
        *("@eaDir", ".@__thumb", "Viewer.app"),
        *("a.photoslibrary copy", "a.lrdata.bak", "Photo Booth-Mediathek", "a.dtBase2"),
    ]
    expected = {tmp_path / "a" / change_case(name) for name in names}
    for directory in expected:
        write_files(directory, {"originals/1.jpg": ""})
    skipped = {}
    assert list_relative_paths(tmp_path, on_skip=skipped.__setitem__) == []
    assert set(skipped) == expected


def test_class_names_that_resemble_managed_directories_are_read(tmp_path):
    expected = [f"{name}/1.jpg" for name in ("app", "library", "recycle", "recycled", "trash")]
    write_files(tmp_path, dict.fromkeys(expected, ""))
    write_files(tmp_path / "z" / "Trash", {"files/1.jpg": "", "info/1.jpg.trashinfo": ""})
    assert list_relative_paths(tmp_path) == expected


def test_link_into_a_library_is_not_followed(tmp_path):
    library = write_files(tmp_path / "a.photoslibrary", {"originals/1.jpg": ""})
    root = write_files(tmp_path / "root", {})
    (root / "shortcut").symlink_to(library / "originals")
    assert list_relative_paths(root) == []
