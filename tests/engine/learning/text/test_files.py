import errno
import os
import shutil
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, hf_hub_download
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from desktop.engine.common.errors import Cancelled, SortsightError, UsageError
from desktop.engine.common.user_directories import get_cache_directory
from desktop.engine.learning.text import files
from desktop.engine.learning.text.files import (
    TextEncoderMissingError,
    download_text_encoder,
    get_text_encoder_paths,
    import_text_encoder,
    is_text_encoder_available,
)
from desktop.engine.learning.text.hub import REPOSITORY, REVISION, DownloadError, get_hub_cache_path
from tests.helpers.text_encoder import (
    CONTENTS,
    PINNED_CONTENTS,
    TOKENIZER_NAME,
    WEIGHTS_NAME,
    write_publisher_files,
)


def assert_installed():
    assert is_text_encoder_available()
    assert {path.name: path.read_bytes() for path in get_text_encoder_paths()} == PINNED_CONTENTS
    assert not list(get_cache_directory().glob("*/*.*.*")), "no partial file remains"


def damage_file(path):
    mtime_ns = path.stat().st_mtime_ns
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(mtime_ns, mtime_ns + 10**9))


def interrupt_download(server, cut_offset=100_000):
    server.cut_offset = cut_offset
    with pytest.raises(DownloadError, match="was interrupted"):
        download_text_encoder()
    server.cut_offset = None
    assert not is_text_encoder_available()


def test_only_the_text_weights_are_downloaded_once_and_on_request(hub_server):
    assert not is_text_encoder_available()
    with pytest.raises(TextEncoderMissingError):
        get_text_encoder_paths()
    assert not hub_server.requests

    reports = []
    for _ in range(2):
        download_text_encoder(lambda *counts: reports.append(counts))
    assert_installed()
    assert reports == sorted(reports) and reports[-1] == (301_000, 301_000)
    assert hub_server.get_requested_ranges() == ["bytes=0-299999"]
    for _, headers in hub_server.requests:
        assert "Authorization" not in headers and "hf_hub" not in headers["User-Agent"]


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(cut_offset=st.integers(1_000, 299_999), ranges=st.booleans(), length=st.booleans())
def test_interrupted_download_resumes_at_any_offset(hub_server, cut_offset, ranges, length):
    shutil.rmtree(get_cache_directory(), ignore_errors=True)
    hub_server.supports_ranges, hub_server.sends_length = ranges, length
    interrupt_download(hub_server, cut_offset)
    download_text_encoder()
    assert hub_server.get_requested_ranges()[-1] == f"bytes={cut_offset}-299999"
    assert_installed()


def test_stalled_download_can_be_cancelled_and_resumed(hub_server):
    reports = []

    def cancel_while_stalled(completed_bytes, _total_bytes):
        reports.append(completed_bytes)
        if reports.count(101_000) == 2:
            raise Cancelled

    hub_server.cut_offset, hub_server.is_stalled = 100_000, True
    with pytest.raises(Cancelled):
        download_text_encoder(cancel_while_stalled)
    hub_server.cut_offset, hub_server.is_stalled = None, False
    download_text_encoder()
    assert hub_server.get_requested_ranges()[-1] == "bytes=100000-299999"
    assert_installed()


@pytest.mark.parametrize(
    ("attribute", "value", "expected_message"),
    [("status", 503, "HTTP status 503"), ("content_type", "text/html", "may need a login")],
)
def test_error_page_does_not_spoil_a_partial_download(
    hub_server, monkeypatch, attribute, value, expected_message
):
    interrupt_download(hub_server)
    with monkeypatch.context() as patch, pytest.raises(DownloadError, match=expected_message):
        patch.setattr(hub_server, attribute, value)
        download_text_encoder()
    download_text_encoder()
    assert hub_server.get_requested_ranges()[-1] == "bytes=100000-299999"
    assert_installed()


def test_download_with_wrong_content_is_deleted(hub_server):
    hub_server.contents[WEIGHTS_NAME] = CONTENTS[WEIGHTS_NAME][::-1]
    with pytest.raises(DownloadError, match="expected SHA-256"):
        download_text_encoder()
    assert not is_text_encoder_available()
    hub_server.contents = CONTENTS
    download_text_encoder()
    assert_installed()


def test_offline_errors_name_the_cause(hub_server, monkeypatch):
    hub_server.shutdown()
    hub_server.server_close()
    with pytest.raises(DownloadError, match=r"Cannot connect to 127\.0\.0\.1"):
        download_text_encoder()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(DownloadError, match="HF_HUB_OFFLINE"):
        download_text_encoder()


def test_full_disk_is_reported_before_and_during_the_download(hub_server, monkeypatch):
    def raise_disk_full(_file):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=50_000))
        with pytest.raises(SortsightError, match=r"needs 300 kB in .* only 50 kB is free"):
            download_text_encoder()
    with monkeypatch.context() as patch:
        patch.setattr(files, "sync_file", raise_disk_full)
        with pytest.raises(SortsightError, match=r"No space left on device \(.*text-encoder"):
            download_text_encoder()
    download_text_encoder()
    assert len(hub_server.get_requested_ranges()) == 1
    assert_installed()


def test_concurrent_download_is_refused(hub_server):
    def download_again(*_):
        with pytest.raises(SortsightError, match="Another Sortsight process"):
            download_text_encoder()

    download_text_encoder(download_again)
    assert_installed()


def test_file_is_hashed_again_only_after_it_changes(hub_server, monkeypatch):
    download_text_encoder()
    with monkeypatch.context() as patch:
        patch.delattr(files, "_compute_digest")
        _, weights_path = get_text_encoder_paths()
    damage_file(weights_path)
    with pytest.raises(TextEncoderMissingError, match=r"model\.safetensors is damaged"):
        get_text_encoder_paths()
    assert not is_text_encoder_available()
    download_text_encoder()
    assert_installed()


def test_files_in_the_hub_cache_are_used_unless_damaged(hub_server):
    hub_directory = write_publisher_files(get_hub_cache_path(WEIGHTS_NAME).parent)
    assert is_text_encoder_available()
    download_text_encoder()
    assert not hub_server.requests
    damage_file(hub_directory / WEIGHTS_NAME)
    download_text_encoder()
    tokenizer_path, weights_path = get_text_encoder_paths()
    assert tokenizer_path.parent == hub_directory != weights_path.parent


def test_hub_cache_path_is_the_clients(text_encoder):
    expected = hf_hub_download(REPOSITORY, TOKENIZER_NAME, revision=REVISION)
    assert str(get_hub_cache_path(TOKENIZER_NAME)) == expected


def test_imported_files_outlive_their_directory(hub_server, tmp_path):
    interrupt_download(hub_server)
    directory = write_publisher_files(tmp_path / "drive")
    import_text_encoder(directory)
    shutil.rmtree(directory)
    assert_installed()


def test_wrong_directory_is_refused_with_the_cause(hub_server, tmp_path):
    with pytest.raises(UsageError, match="is not a directory"):
        import_text_encoder(tmp_path / "absent")
    with pytest.raises(UsageError, match=r"has no tokenizer\.json and no model\.safetensors"):
        import_text_encoder(tmp_path)
    write_publisher_files(tmp_path)
    for content in (CONTENTS[WEIGHTS_NAME][:200_000], CONTENTS[WEIGHTS_NAME][::-1], b""):
        (tmp_path / WEIGHTS_NAME).write_bytes(content)
        with pytest.raises(UsageError, match="incomplete, damaged or from another model"):
            import_text_encoder(tmp_path)
    assert not is_text_encoder_available() and not hub_server.requests
