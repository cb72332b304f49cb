"""Journaling and running planned operations in batches, with one fsync per batch."""

import errno
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from pathlib import Path

from desktop.engine.sorting.journal import JournalEntry, SortJournal
from desktop.engine.sorting.operations import apply_group
from desktop.engine.sorting.results import FileOperationResult, Outcome

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)
MAX_BATCH_GROUP_COUNT = 256
"""Amortizes a hard disk's fsync, about 30 ms, to the time of one rename."""
MAX_BATCH_DURATION_S = 0.25
MAX_BATCH_BYTES = 32_000_000
"""With `MAX_BATCH_DURATION_S`, bounds the delay of progress reports and of cancellation."""


@dataclass(frozen=True, slots=True)
class PlannedGroup:
    """The operations on one image and its companions."""

    result: FileOperationResult
    """The result if they succeed."""
    entries: Sequence[JournalEntry] = ()
    size_bytes: int = 0
    is_retryable: bool = False
    """Whether planning failed for a cause that the next run may not have."""


class BatchExecutor:
    def __init__(self, journal: SortJournal, output_root: Path, temporary_path: Path) -> None:
        self._journal = journal
        self._output_root = output_root
        self._temporary_path = temporary_path
        self._existing_directories: set[str] = set()
        self._failed_sources: set[str] = set()
        self._has_failures = False

    def execute_groups(self, groups: Iterable[PlannedGroup]) -> Iterator[FileOperationResult]:
        """After a failure, the journal stays unfinished, so that the next sort resumes it."""
        for batch in _split_into_batches(groups):
            prepared_groups = list(map(self._create_label_directory, batch))
            if entry_groups := [group.entries for group in prepared_groups if group.entries]:
                self._journal.append_groups(entry_groups)
            # A list, so that cancellation cannot leave journaled operations pending.
            yield from list(map(self._apply_group, prepared_groups))
        if not self._has_failures:
            self._journal.mark_finished()

    def _create_label_directory(self, group: PlannedGroup) -> PlannedGroup:
        """Precedes the entries, so that undo can take a missing directory for a renamed one."""
        if not group.entries:
            return group
        first_entry, *other_entries = group.entries
        directory_name = first_entry.directory_name
        directory = self._output_root / directory_name
        if directory_name not in self._existing_directories and not directory.is_dir():
            try:
                if os.path.lexists(directory):
                    raise OSError(errno.ENOTDIR, f"{directory} exists and is not a directory")
                directory.mkdir()
            except OSError as error:
                return PlannedGroup(self._record_failure(group, error))
            first_entry = replace(first_entry, creates_directory=True)
        self._existing_directories.add(directory_name)
        return replace(group, entries=[first_entry, *other_entries])

    def _apply_group(self, group: PlannedGroup) -> FileOperationResult:
        self._has_failures |= group.is_retryable
        try:
            if any(entry.source in self._failed_sources for entry in group.entries):
                raise OSError(errno.EBUSY, "It shares a companion with an image that failed")
            apply_group(group.entries, self._output_root, self._temporary_path)
        except OSError as error:
            return self._record_failure(group, error)
        return group.result

    def _record_failure(self, group: PlannedGroup, error: OSError) -> FileOperationResult:
        if error.errno in DISK_FULL_ERRNOS:
            raise error
        self._has_failures = True
        self._failed_sources.update(entry.source for entry in group.entries)
        reason = f"{error.strerror or error}."
        return FileOperationResult(Outcome.FAILED, group.result.source, reason=reason)


def _split_into_batches(groups: Iterable[PlannedGroup]) -> Iterator[list[PlannedGroup]]:
    batch: list[PlannedGroup] = []
    size_bytes, deadline_s = 0, time.monotonic() + MAX_BATCH_DURATION_S
    for group in groups:
        batch.append(group)
        size_bytes += group.size_bytes
        is_full = len(batch) >= MAX_BATCH_GROUP_COUNT or size_bytes >= MAX_BATCH_BYTES
        if is_full or time.monotonic() >= deadline_s:
            yield batch
            batch, size_bytes, deadline_s = [], 0, time.monotonic() + MAX_BATCH_DURATION_S
    yield batch
