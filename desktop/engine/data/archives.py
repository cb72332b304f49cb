"""Extracts a zip file to the cache, at a path that depends only on its content."""

import hashlib
import os
import shutil
import stat
import zipfile
import zlib
from collections.abc import Sequence
from lzma import LZMAError
from pathlib import Path

from filelock import FileLock

from desktop.engine.common.concurrency import ProgressCallback
from desktop.engine.common.errors import DataError
from desktop.engine.common.file_names import generate_numbered_names
from desktop.engine.common.user_directories import get_cache_directory
from desktop.engine.data.file_name_labels import TEACHABLE_MACHINE_SEPARATOR
from desktop.engine.imaging.discovery import is_hidden

ZIP_SIGNATURE = b"PK\x03\x04"
MAX_MEMBER_COUNT = 2_000_000
"""ImageNet-1k has 1.4 million images."""
MAX_EXPANSION_RATIO = 100
"""Photos barely compress, and uncompressed drawings compress about 50 times."""
UNRESTRICTED_BYTES = 10**9
"""`MAX_EXPANSION_RATIO` applies above this extracted size."""
MIN_FREE_BYTES = 200 * 10**6
"""Left free on the disk, for the model and for other programs."""


_ENCRYPTED_FLAG = 0x1
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, NotImplementedError)


def is_zip_file(path: Path) -> bool:
    """Decided by content. It is also true of a truncated zip file."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE


def extract_archive(path: Path, on_progress: ProgressCallback | None = None) -> Path:
    """Return the cache directory with the content of `path`. It is created once, atomically."""
    try:
        with _open_archive(path) as archive:
            directory = get_cache_directory() / "archives" / _compute_content_key(archive)
            if not directory.is_dir():
                directory.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(directory.with_suffix(".lock")):
                    _extract_atomically(archive, path, directory, on_progress)
    except _READ_ERRORS as error:
        raise DataError(
            f"{path} is incomplete, damaged or compressed by an unsupported method: {error}. "
            "Download it again, or extract it with another program."
        ) from error
    return directory


def _open_archive(path: Path) -> zipfile.ZipFile:
    try:
        # macOS stores UTF-8 names without the flag that declares them.
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(path)


def _compute_content_key(archive: zipfile.ZipFile) -> str:
    """Hashes the table of contents, so that a large archive is not read again on every run."""
    contents = [(member.filename, member.file_size, member.CRC) for member in archive.infolist()]
    return hashlib.sha256(ascii(contents).encode()).hexdigest()[:16]


def _extract_atomically(
    archive: zipfile.ZipFile, path: Path, directory: Path, on_progress: ProgressCallback | None
) -> None:
    """The caller holds the lock, so an existing temporary directory is from a killed process."""
    if directory.is_dir():
        return
    temporary_directory = directory.with_suffix(".part")
    shutil.rmtree(temporary_directory, ignore_errors=True)
    temporary_directory.mkdir()
    try:
        extractor = _Extractor(path, on_progress)
        extracted_paths = extractor.extract_members(archive, temporary_directory)
        # Kaggle's competitions wrap `train.zip` and `test.zip` in another zip file.
        for inner_path in extracted_paths:
            if inner_path.suffix.lower() == ".zip" and is_zip_file(inner_path):
                with _open_archive(inner_path) as inner_archive:
                    extractor.extract_members(inner_archive, inner_path.with_suffix(""))
                inner_path.unlink()
        temporary_directory.rename(directory)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


class _Extractor:
    """Applies the limits to an archive and the archives inside it together."""

    def __init__(self, path: Path, on_progress: ProgressCallback | None) -> None:
        self._path, self._on_progress = path, on_progress
        self._member_count = self._byte_count = 0

    def extract_members(self, archive: zipfile.ZipFile, directory: Path) -> list[Path]:
        members = [member for member in archive.infolist() if self._is_data_file(member)]
        self._check_limits(members)
        paths = []
        for member in members:
            # `extract` reads at most the declared size, and replaces what Windows forbids.
            names = generate_numbered_names(member.filename.rpartition("/")[2])
            parent = Path(member.filename).parent
            name = next(name for name in names if not os.path.lexists(directory / parent / name))
            member.filename = (parent / name).as_posix()
            paths.append(Path(archive.extract(member, directory)))
            if self._on_progress:
                self._on_progress(len(paths), len(members))
        return paths

    def _is_data_file(self, member: zipfile.ZipInfo) -> bool:
        """Also normalizes `member.filename`, and rejects a member that cannot be extracted."""
        # A Teachable Machine class name may contain a slash; some Windows tools write backslashes.
        separator = "_" if TEACHABLE_MACHINE_SEPARATOR in member.filename else "/"
        parts = [part for part in member.filename.replace("\\", "/").split("/") if part != "."]
        if ".." in parts:
            raise DataError(f"{self._path}: {member.filename!r} points outside the zip file.")
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise DataError(f"{self._path} has a password. Extract it with another program.")
        member.filename = separator.join(filter(None, parts))
        is_file = bool(parts and parts[-1]) and not stat.S_ISLNK(member.external_attr >> 16)
        return is_file and not any(map(is_hidden, parts))

    def _check_limits(self, members: Sequence[zipfile.ZipInfo]) -> None:
        byte_count = sum(member.file_size for member in members)
        self._member_count += len(members)
        self._byte_count += byte_count
        if self._member_count > MAX_MEMBER_COUNT:
            raise DataError(
                f"{self._path} has {self._member_count:,} files; the maximum is "
                f"{MAX_MEMBER_COUNT:,}. Extract it with another program."
            )
        if self._byte_count > max(
            UNRESTRICTED_BYTES, MAX_EXPANSION_RATIO * self._path.stat().st_size
        ):
            raise DataError(
                f"{self._path} would expand to {self._byte_count:,} bytes; the maximum is "
                f"{MAX_EXPANSION_RATIO} times its size. Extract it with another program."
            )
        cache_directory = get_cache_directory()
        if byte_count + MIN_FREE_BYTES > (free_bytes := shutil.disk_usage(cache_directory).free):
            raise DataError(
                f"{self._path} needs {byte_count + MIN_FREE_BYTES:,} bytes in {cache_directory}, "
                f"which has {free_bytes:,} free. Extract it to another disk."
            )
