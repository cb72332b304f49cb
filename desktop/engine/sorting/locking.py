"""Mutual exclusion of the sorts and undos in one output directory."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from desktop.engine.common.errors import SortsightError
from desktop.engine.common.file_transfer import remove_file
from desktop.engine.sorting.journal import JOURNAL_DIRECTORY, list_journal_paths


@contextmanager
def lock_output_directory(output_directory: Path) -> Iterator[Path]:
    """Exclude other sorts and undos. Yields an unused temporary path for partial copies."""
    journal_directory = output_directory / JOURNAL_DIRECTORY
    lock = FileLock(journal_directory / "lock", thread_local=False)
    try:
        journal_directory.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout as error:
        raise SortsightError(
            f"Another sort or undo is running in {output_directory}. Wait for it to finish."
        ) from error
    except OSError as error:
        raise SortsightError(
            f"Output directory {output_directory} cannot be written to: {error.strerror}."
        ) from error
    try:
        for path in journal_directory.glob("*.part"):  # Left by a kill.
            remove_file(path)
        yield journal_directory / "copy.part"
    finally:
        lock.release()
        if not list_journal_paths(output_directory):
            with suppress(OSError):
                Path(lock.lock_file).unlink(missing_ok=True)
                journal_directory.rmdir()
