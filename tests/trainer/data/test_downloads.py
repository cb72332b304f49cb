import copy
import functools
import hashlib
import http.server
import io
import threading
import zipfile

import pytest

from desktop.engine.common.errors import DataError, UsageError
from desktop.engine.common.user_directories import get_cache_directory
from trainer.data.downloads import download_source, download_task_data
from trainer.tasks.catalog import Archive, DataSource, load_task


@pytest.fixture
def zip_content():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zip_file:
        for name in ("set/can/a.jpg", "set/can/b.jpg", "set/jar/c.jpg", "__MACOSX/set/can/a.jpg"):
            zip_file.writestr(name, name)
    return buffer.getvalue()


@pytest.fixture
def base_url(zip_content, tmp_path, monkeypatch):
    """A loopback server with set.zip and its split lists."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "set.zip").write_bytes(zip_content)
    for split, stem in {"train": "a", "val": "b", "test": "c"}.items():
        (tmp_path / f"{split}.txt").write_text(f"{stem}.jpg 1\n")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
        thread.join()


def make_source(base_url, file_name="set.zip", **archive_fields):
    archives = (Archive(file_name=file_name, **archive_fields),)
    return DataSource(name="set", page_url="the set's page", base_url=base_url, archives=archives)


def list_image_paths(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*.jpg"))


def test_download_is_laid_out_by_split_lists_and_cached(base_url, zip_content, tmp_path):
    blob_sha1 = hashlib.sha1(b"blob %d\0" % len(zip_content) + zip_content).hexdigest()
    source = make_source(base_url, git_blob_sha1=blob_sha1)
    source = copy.replace(source, split_list_template="{split}.txt")
    directory = download_source(source)
    assert list_image_paths(directory) == ["test/jar/c.jpg", "train/can/a.jpg", "val/can/b.jpg"]
    assert (directory / "train/can/a.jpg").read_text() == "set/can/a.jpg"
    (tmp_path / "set.zip").unlink()
    assert download_source(source) == directory


def test_archive_can_be_a_single_split(base_url, zip_content):
    sha256 = hashlib.sha256(zip_content).hexdigest()
    directory = download_source(make_source(base_url, split="test", sha256=sha256))
    assert list_image_paths(directory) == ["test/can/a.jpg", "test/can/b.jpg", "test/jar/c.jpg"]


@pytest.mark.parametrize(("file_name", "cause"), [("set.zip", "checksum"), ("missing.zip", "404")])
def test_failed_download_names_page_and_leaves_cache_empty(base_url, file_name, cause):
    with pytest.raises(DataError, match=f"{cause}.*the set's page.*--data"):
        download_source(make_source(base_url, file_name, split="test", sha256="0" * 64))
    assert not list((get_cache_directory() / "data").iterdir())


@pytest.mark.parametrize(
    ("task_name", "expected_page"),
    [("gestures", "kaggle.com"), ("fruits", "fruits-360"), ("pets", "microsoft.com")],
)
def test_source_without_checksum_is_named_instead_of_downloaded(task_name, expected_page):
    with pytest.raises(DataError, match=expected_page):
        download_task_data(load_task(task_name))


def test_new_task_requires_data_option():
    with pytest.raises(UsageError, match="--data"):
        download_task_data(load_task("screws"))
