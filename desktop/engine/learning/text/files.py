"""The text encoder's files: locating, downloading, importing and verifying them."""

import hashlib
import shutil
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from desktop.engine.common.concurrency import ProgressCallback
from desktop.engine.common.errors import SortsightError, UsageError
from desktop.engine.common.file_system import sync_file, write_atomically
from desktop.engine.common.formatting import format_file_size
from desktop.engine.common.user_directories import get_cache_directory
from desktop.engine.learning.text.hub import (
    REPOSITORY,
    DownloadError,
    get_hub_cache_path,
    stream_file,
)


@dataclass(frozen=True)
class PinnedFile:
    """The first `size_bytes` of a file in the publisher's repository, and their SHA-256."""

    name: str
    size_bytes: int
    digest: str


TOKENIZER_FILE = PinnedFile(
    "tokenizer.json", 2_399_357, "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920"
)
WEIGHTS_FILE = PinnedFile(
    "model.safetensors",
    441_135_424,  # The remaining 372 MB are the image encoder, which every large model contains.
    "6a1d73a7e6c73cb43064b0f4379d71e2ae0218b5918bcf61464443f304a989cb",
)
PINNED_FILES = (TOKENIZER_FILE, WEIGHTS_FILE)
FILE_NAMES = " and ".join(file.name for file in PINNED_FILES)
DOWNLOAD_SIZE_BYTES = sum(file.size_bytes for file in PINNED_FILES)
DOWNLOAD_DESCRIPTION = (
    "Class names and descriptions need a text encoder: one download of "
    f"{DOWNLOAD_SIZE_BYTES / 1e6:.0f} MB from huggingface.co. Your images and texts stay on this "
    f"computer.\n\nThe encoder is {REPOSITORY}, under the Apache-2.0 license."
)
DOWNLOAD_SUFFIX = ".download"
READ_CHUNK_BYTES = 1 << 20


class TextEncoderMissingError(UsageError):
    """The text encoder has not been downloaded or imported, or its files are damaged."""


def is_text_encoder_available() -> bool:
    """Whether the files exist and are not known to be damaged. Reads none of their content."""
    return all(
        any(_read_recorded_digest(path) in (None, file.digest) for path in _list_copies(file))
        for file in PINNED_FILES
    )


def get_text_encoder_paths() -> tuple[Path, Path]:
    """Return the verified tokenizer and weights. A file is hashed once, and when it changes."""
    tokenizer_path, weights_path = map(_require_verified_copy, PINNED_FILES)
    return tokenizer_path, weights_path


def download_text_encoder(on_progress: ProgressCallback | None = None) -> None:
    """Download what is missing or damaged, resuming an earlier attempt. Progress is in bytes."""
    with _lock_directory():
        for file in _find_missing_files():
            partial_path = _get_directory() / f"{file.name}{DOWNLOAD_SUFFIX}"
            start_offset = partial_path.stat().st_size if partial_path.exists() else 0
            chunks = stream_file(file.name, start_offset, file.size_bytes)
            _append_chunks(chunks, partial_path, file, on_progress)
            if not _commit_if_verified(partial_path, file):
                raise DownloadError(
                    f"The downloaded {file.name} does not have the expected SHA-256, and was "
                    "deleted. Try again."
                )


def import_text_encoder(directory: Path, on_progress: ProgressCallback | None = None) -> None:
    """Copy the publisher's files from `directory`, which is not needed afterwards."""
    remedy = f"Get {FILE_NAMES} from huggingface.co/{REPOSITORY}."
    if not directory.is_dir():
        raise UsageError(f"{directory} is not a directory. {remedy}")
    if absent_names := [f.name for f in PINNED_FILES if not (directory / f.name).is_file()]:
        raise UsageError(f"{directory} has no {' and no '.join(absent_names)}. {remedy}")
    with _lock_directory():
        for file in _find_missing_files():
            source_path = directory / file.name
            partial_path = _get_directory() / f"{file.name}.import"
            partial_path.unlink(missing_ok=True)
            try:
                _append_chunks(_read_chunks(source_path), partial_path, file, on_progress)
                if not _commit_if_verified(partial_path, file):
                    raise UsageError(
                        f"{source_path} is incomplete, damaged or from another model. {remedy}"
                    )
            finally:
                partial_path.unlink(missing_ok=True)


def _append_chunks(
    chunks: Generator[bytes], path: Path, file: PinnedFile, on_progress: ProgressCallback | None
) -> None:
    """Append to `path` until it has `file.size_bytes` or `chunks` ends."""
    sizes = [pinned_file.size_bytes for pinned_file in PINNED_FILES]
    preceding_bytes = sum(sizes[: PINNED_FILES.index(file)])
    with closing(chunks), path.open("ab") as output:
        if (missing_bytes := file.size_bytes - output.tell()) <= 0:
            return
        if (free_bytes := shutil.disk_usage(path.parent).free) < missing_bytes:
            raise SortsightError(
                f"The text encoder needs {format_file_size(missing_bytes)} in {path.parent}, but "
                f"only {format_file_size(free_bytes)} is free."
            )
        for chunk in _limit_chunks(chunks, missing_bytes):
            output.write(chunk)
            if on_progress:
                on_progress(preceding_bytes + output.tell(), sum(sizes))
        sync_file(output)


def _commit_if_verified(partial_path: Path, file: PinnedFile) -> bool:
    """Give the file its final name if its digest is right. Otherwise delete it."""
    if _compute_digest(partial_path, file.size_bytes) != file.digest:
        partial_path.unlink()
        return False
    _record_digest(partial_path.replace(_get_directory() / file.name), file.digest)
    (_get_directory() / f"{file.name}{DOWNLOAD_SUFFIX}").unlink(missing_ok=True)
    return True


@contextmanager
def _lock_directory() -> Iterator[None]:
    """Exclude other writers, and give an OSError a message for the user."""
    try:
        with FileLock(_get_directory() / "lock", blocking=False):
            yield
    except Timeout as error:
        raise SortsightError(
            "Another Sortsight process is installing the text encoder. Try again when it is done."
        ) from error
    except OSError as error:
        raise SortsightError(
            f"The text encoder could not be installed: {error.strerror} "
            f"({error.filename or _get_directory()})."
        ) from error


def _get_directory() -> Path:
    return get_cache_directory() / "text-encoder"


def _list_copies(file: PinnedFile) -> Iterator[Path]:
    """Yield our copy, then the one that the trainer or another program has downloaded."""
    if (own_path := _get_directory() / file.name).is_file():
        yield own_path
    if (hub_path := get_hub_cache_path(file.name)).is_file():
        yield hub_path


def _find_verified_copy(file: PinnedFile) -> Path | None:
    for path in _list_copies(file):
        if not (digest := _read_recorded_digest(path)):
            _record_digest(path, digest := _compute_digest(path, file.size_bytes))
        if digest == file.digest:
            return path
    return None


def _find_missing_files() -> list[PinnedFile]:
    return [file for file in PINNED_FILES if not _find_verified_copy(file)]


def _require_verified_copy(file: PinnedFile) -> Path:
    if path := _find_verified_copy(file):
        return path
    if damaged_path := next(_list_copies(file), None):
        raise TextEncoderMissingError(
            f"The text encoder's file {damaged_path} is damaged. Download the text encoder again."
        )
    raise TextEncoderMissingError("The text encoder has not been downloaded.")


def _get_record_path(path: Path) -> Path:
    """The file that holds the digest of `path`. Its name changes when `path` is modified."""
    stat = path.stat()
    key = hashlib.sha256(ascii((str(path), stat.st_size, stat.st_mtime_ns)).encode()).hexdigest()
    return _get_directory() / "digests" / key[:32]


def _read_recorded_digest(path: Path) -> str | None:
    with suppress(OSError):
        return _get_record_path(path).read_bytes().hex() or None
    return None


def _record_digest(path: Path, digest: str) -> None:
    with suppress(OSError):  # Without a record, the file is hashed again.
        write_atomically(_get_record_path(path), bytes.fromhex(digest))


def _compute_digest(path: Path, size_bytes: int) -> str:
    """Return the SHA-256 of the first `size_bytes`."""
    digest = hashlib.sha256()
    with closing(_read_chunks(path)) as chunks:
        for chunk in _limit_chunks(chunks, size_bytes):
            digest.update(chunk)
    return digest.hexdigest()


def _read_chunks(path: Path) -> Generator[bytes]:
    with path.open("rb") as source:
        yield from iter(partial(source.read, READ_CHUNK_BYTES), b"")


def _limit_chunks(chunks: Iterable[bytes], max_bytes: int) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[:max_bytes]
        if (max_bytes := max_bytes - len(chunk)) <= 0:
            return
