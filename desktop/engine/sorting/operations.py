"""Applying and reverting journal entries. Both are idempotent, so both can follow a kill."""

import errno
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from desktop.engine.common import file_transfer
from desktop.engine.common.file_system import sync_path
from desktop.engine.sorting.journal import JournalEntry, SortJournal
from desktop.engine.sorting.results import Outcome

UNDO_TEMPORARY_NAME = ".sortsight-undo.part"

type Reversal = Callable[[], None]


class UnresolvedEntry(Exception):
    """An entry that cannot be reverted now. The message is the reason."""

    def __init__(self, reason: str, outcome: Outcome = Outcome.SKIPPED) -> None:
        super().__init__(reason)
        self.outcome = outcome


def apply_group(group: Sequence[JournalEntry], output_root: Path, temporary_path: Path) -> None:
    """Apply all entries or, after an `OSError`, roll back, so that companions stay together."""
    for index, entry in enumerate(group):
        try:
            _apply_entry(entry, output_root / entry.target, temporary_path)
        except OSError:
            for applied_entry in reversed(group[: index + 1]):
                with suppress(OSError, UnresolvedEntry):
                    if reversal := plan_reversal(applied_entry, output_root):
                        reversal()
            raise


def complete_interrupted_group(
    journal: SortJournal, output_root: Path, temporary_path: Path
) -> list[JournalEntry]:
    """Complete and return the last group that has started. Groups run in order."""
    groups = reversed(journal.list_groups())
    last_group = next((group for group in groups if _has_started(group[0], output_root)), [])
    for entry in last_group:
        source, target = Path(entry.source), output_root / entry.target
        if not source.exists():
            continue
        if not os.path.lexists(target):
            if entry.action != "remove":
                _apply_entry(entry, target, temporary_path)
        elif entry.action != "copy" and _are_identical(source, target, entry.digest):
            _remove_copied_source(source, target, entry.digest)
    return last_group


def plan_reversal(entry: JournalEntry, output_root: Path) -> Reversal | None:
    """The function that reverts `entry`, or None if there is nothing to revert.

    Raises `UnresolvedEntry` if reverting would lose or overwrite a file, or the file is missing.
    """
    source, target = Path(entry.source), output_root / entry.target
    if not os.path.lexists(target) and entry.action == "copy" and target.parent.is_dir():
        return None
    is_target_intact = not target.is_symlink() and file_transfer.has_digest(target, entry.digest)
    if file_transfer.has_identical_copy(target, source, entry.digest):
        if is_target_intact and entry.action != "remove":
            return partial(file_transfer.remove_file, target)
        if entry.action != "copy":
            return None
    if not target.parent.is_dir():
        raise UnresolvedEntry(f"The folder {target.parent.name} was renamed, moved or deleted.")
    if not os.path.lexists(target):
        raise UnresolvedEntry("The file was moved or deleted after the sort.")
    if not is_target_intact:
        raise UnresolvedEntry("The file was changed after the sort.")
    if entry.action == "copy":
        raise UnresolvedEntry(f"The file is the only copy: {source} is missing or was changed.")
    if os.path.lexists(source):
        reason = f"Another file exists at the original path, {source}."
        raise UnresolvedEntry(reason, Outcome.FAILED)
    return partial(_restore_source, entry, target)


def _apply_entry(entry: JournalEntry, target: Path, temporary_path: Path) -> None:
    source = Path(entry.source)
    match entry.action:
        case "copy":
            file_transfer.copy_file(source, target, temporary_path)
        case "move":
            file_transfer.move_file(source, target, temporary_path)
        case "remove":
            _remove_copied_source(source, target, entry.digest)


def _remove_copied_source(source: Path, target: Path, digest: str) -> None:
    if not _are_identical(source, target, digest):
        raise OSError(errno.EBUSY, f"The file no longer equals its copy, {target}")
    sync_path(target)  # A copy is not fsynced while its original exists.
    file_transfer.remove_file(source)


def _are_identical(source: Path, target: Path, digest: str) -> bool:
    is_copied = file_transfer.has_identical_copy(source, target, digest)
    return is_copied and file_transfer.has_digest(source, digest)


def _has_started(entry: JournalEntry, output_root: Path) -> bool:
    if entry.action == "remove" and os.path.lexists(entry.source):
        return False
    return file_transfer.has_digest(output_root / entry.target, entry.digest)


def _restore_source(entry: JournalEntry, target: Path) -> None:
    source = Path(entry.source)
    source.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = source.with_name(UNDO_TEMPORARY_NAME)
    if entry.action == "move":
        file_transfer.move_file(target, source, temporary_path)
    else:  # Durable, because reverting an earlier entry deletes `target`.
        file_transfer.copy_file(target, source, temporary_path, durable=True)
