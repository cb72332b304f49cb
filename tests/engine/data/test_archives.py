import shutil
import stat
import zipfile

import pytest

from desktop.engine.common.errors import Cancelled, DataError
from desktop.engine.common.user_directories import get_cache_directory
from desktop.engine.data import archives
from desktop.engine.data.datasets import read_dataset
from tests.helpers.datasets import read_notes, write_files, write_zip


@pytest.fixture
def zip_path(tmp_path):
    directory = write_files(tmp_path / "source", "set/a/1.png", "set/b/1.png", "set/cover.png")
    return write_zip(tmp_path / "download.bin", directory)


def write_members(path, *members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member in members:
            archive.writestr(member, b"content")
    return path


def list_labels(path):
    return [example.label for example in read_dataset([path]).examples]


def list_cached_files():
    paths = get_cache_directory().rglob("*")
    return [path for path in paths if path.is_file() and path.suffix != ".lock"]


def test_zip_file_is_recognized_by_content_and_named_in_notes(zip_path):
    assert list_labels(zip_path) == ["a", "b"]
    assert str(zip_path / "set") in read_notes(zip_path)


def test_paths_depend_only_on_content(zip_path, tmp_path):
    examples = read_dataset([zip_path]).examples
    shutil.rmtree(get_cache_directory())
    assert read_dataset([zip_path.copy(tmp_path / "copy.zip")]).examples == examples
    write_zip(zip_path, write_files(tmp_path / "source", "set/c/1.png"))
    assert list_labels(zip_path) == ["a", "b", "c"]


def test_teachable_machine_project_keeps_its_class_names(tmp_path):
    names = ["Class 1-!-0.jpg", "Class 2-!-0.jpg", "yes/no-!-0.jpg", "manifest.json"]
    assert list_labels(write_members(tmp_path / "a.tm", *names)) == ["Class 1", "Class 2", "yes_no"]


def test_inner_zip_files_are_extracted(tmp_path):
    (tmp_path / "outer").mkdir()
    names = [f"train/{label}.{number}.jpg" for label in "ab" for number in "12"]
    write_members(tmp_path / "outer" / "train.zip", *names)
    write_members(tmp_path / "outer" / "test1.zip", "test1/1.jpg")
    assert list_labels(write_zip(tmp_path / "all.zip", tmp_path / "outer")) == list("aabb")


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_member_names_of_other_systems_are_normalized(tmp_path):
    link = zipfile.ZipInfo("b/link.jpg")
    link.external_attr = stat.S_IFLNK << 16
    members = ["a\\1.jpg", "/b/1.jpg", "./b/1.jpg", "__MACOSX/b/._1.jpg", link, "pXXche/1.jpg"]
    path = write_members(tmp_path / "a.zip", *members)
    path.write_bytes(path.read_bytes().replace(b"XX", "ê".encode()))  # Without the UTF-8 flag.
    assert list_labels(path) == ["a", "b", "b", "pêche"]


def test_member_outside_archive_is_refused(tmp_path):
    with pytest.raises(DataError, match="outside the zip file"):
        list_labels(write_members(tmp_path / "a.zip", "a/1.jpg", "../b/1.jpg"))
    assert not list_cached_files()


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"MAX_MEMBER_COUNT": 2}, "has 3 files; the maximum is 2"),
        ({"UNRESTRICTED_BYTES": 0, "MAX_EXPANSION_RATIO": 0}, "would expand to"),
        ({"MIN_FREE_BYTES": 10**18}, "free"),
    ],
)
def test_limit_is_checked_before_extraction(zip_path, monkeypatch, limits, cause):
    for name, value in limits.items():
        monkeypatch.setattr(archives, name, value)
    with pytest.raises(DataError, match=cause):
        list_labels(zip_path)
    assert not list_cached_files()


def test_truncated_download_is_named(zip_path):
    zip_path.write_bytes(zip_path.read_bytes()[:-100])
    with pytest.raises(DataError, match="incomplete"):
        list_labels(zip_path)


def test_cancelled_extraction_leaves_nothing_and_can_be_repeated(zip_path):
    def cancel(completed_count, total_count):
        raise Cancelled

    with pytest.raises(Cancelled):
        read_dataset([zip_path], cancel)
    assert not list_cached_files()
    assert list_labels(zip_path) == ["a", "b"]
