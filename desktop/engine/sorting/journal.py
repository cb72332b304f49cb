"""The sort journal: a write-ahead log of file operations, stored in the output directory.

A journal is a JSONL file with one header, one entry per operation and, once complete, one footer.
Version 2 added the optional keys of the header, and `group`.
"""

import os
from collections.abc import Iterable, Sequence
from copy import replace
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Literal, Self

import msgspec

from desktop.engine.common.file_names import make_directory_name
from desktop.engine.common.file_system import sync_file, sync_path, write_atomically
from desktop.engine.common.jsonl import encode_record, read_records

JOURNAL_DIRECTORY = ".sortsight"
JOURNAL_VERSION = 2
_SEQUENCE_DIGIT_COUNT = 6
_ENTRY_COUNT_WIDTH = 12
"""The header is padded for this many digits, so that it can be overwritten in place."""
_VERSION_1_FOOTER_PREFIX = b'{"format": 1, "f'

type Action = Literal["copy", "move", "remove"]
"""`remove` deletes a source whose copy is already at the target."""


class JournalHeader(msgspec.Struct, frozen=True):
    """The paths are absolute, as they were during the sort."""

    source_directory: str = msgspec.field(name="source_folder")
    output_directory: str | None = msgspec.field(name="output_folder", default=None)
    source_inode: int | None = msgspec.field(name="source_inode", default=None)
    source_mount_point: str | None = msgspec.field(name="source_mount", default=None)
    entry_count: int | None = msgspec.field(name="entry_count", default=None)
    """Entries known to have reached the disk. A journal with fewer is damaged."""


class JournalFooter(msgspec.Struct, frozen=True):
    is_finished: bool = msgspec.field(name="finished")


class JournalEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An operation, logged before it runs. Only the file system shows whether it completed."""

    action: Action = msgspec.field(name="action")
    source: str = msgspec.field(name="source")
    """Absolute."""
    target: str = msgspec.field(name="target")
    """`label/name`, relative to the output directory."""
    digest: str = msgspec.field(name="digest")
    creates_directory: bool = msgspec.field(name="new_folder", default=False)
    original: str | None = msgspec.field(name="copy_of", default=None)
    """Set when `source` is an earlier sort's copy of this file, moved to another label."""
    group_id: int | None = msgspec.field(name="group", default=None)
    """Shared by the consecutive entries of an image and its companions."""

    def __post_init__(self) -> None:
        if not _is_label_path(self.target):
            raise ValueError(f"`target` must have the form label/name, got {self.target!r}")

    @property
    def directory_name(self) -> str:
        return self.target.partition("/")[0]


@dataclass
class SortJournal:
    """One sort: its first run, and the runs that resumed it after an interruption."""

    path: Path
    header: JournalHeader
    entries: list[JournalEntry] = field(default_factory=list)
    is_finished: bool = False
    lost_entry_count: int = 0
    """Entries that were cut from the file. A lower bound in version 1."""
    _is_saved: bool = field(default=False, compare=False)

    @classmethod
    def load(cls, path: Path) -> Self:
        journal = cls(path, JournalHeader(""))
        truncated_lines: list[bytes] = []
        for record in read_records(
            path,
            JournalHeader,
            JournalFooter,
            JournalEntry,
            max_version=JOURNAL_VERSION,
            on_truncated=truncated_lines.append,
        ):
            match record:
                case JournalHeader():
                    journal.header = record
                case JournalFooter():
                    journal.is_finished = record.is_finished
                case JournalEntry():
                    journal.entries.append(record)
        journal.lost_entry_count = journal._count_lost_entries(truncated_lines)
        return journal

    def list_groups(self) -> list[list[JournalEntry]]:
        """The entries of each image and its companions, oldest first."""
        groups: list[list[JournalEntry]] = []
        for group_id, grouped_entries in groupby(self.entries, lambda entry: entry.group_id):
            entries = list(grouped_entries)
            groups += [[entry] for entry in entries] if group_id is None else [entries]
        return groups

    def append_groups(self, groups: Iterable[Sequence[JournalEntry]]) -> None:
        """The entries are on the disk on return. If this raises, do not append again."""
        previous_count = len(self.entries)
        for group in groups:
            # Undo, which alone removes entries, also finishes the journal, so the id is unique.
            group_id = len(self.entries)
            self.entries += [replace(entry, group_id=group_id) for entry in group]
        if not self._is_saved:
            self.save()
            return
        with self.path.open("rb+") as file:
            file.seek(0, os.SEEK_END)
            file.write(_encode_records(self.entries[previous_count:]))
            sync_file(file)
            # After the fsync, so that a power cut cannot make the count exceed the entries.
            file.seek(0)
            file.write(self._encode_header())

    def mark_finished(self) -> None:
        self.is_finished = True
        if self._is_saved:
            with self.path.open("ab") as file:
                file.write(_encode_records([JournalFooter(is_finished=True)]))
        elif self.entries:
            self.save()

    def save(self) -> None:
        """Replace the file atomically and durably, in the current version."""
        footer = [JournalFooter(is_finished=True)] if self.is_finished else []
        records = _encode_records([*self.entries, *footer])
        write_atomically(self.path, self._encode_header() + records)
        sync_path(self.path.parent)
        sync_path(self.path.parent.parent)
        self._is_saved = True

    def _encode_header(self) -> bytes:
        entry_count = len(self.entries) + self.lost_entry_count
        padding = b" " * (_ENTRY_COUNT_WIDTH - len(str(entry_count)))
        return _encode_records([replace(self.header, entry_count=entry_count)]) + padding

    def _count_lost_entries(self, truncated_lines: list[bytes]) -> int:
        if self.header.entry_count is not None:
            # An entry beyond the count was cut while it was written, before its operation ran.
            return max(0, self.header.entry_count - len(self.entries))
        if not self.header.source_directory:
            return 1
        return sum(not line.startswith(_VERSION_1_FOOTER_PREFIX) for line in truncated_lines)


def read_journals(output_directory: Path) -> list[SortJournal]:
    """The sorts into `output_directory` that have not been undone, oldest first."""
    journals = map(SortJournal.load, list_journal_paths(output_directory))
    return [journal for journal in journals if journal.entries or journal.lost_entry_count]


def list_journal_paths(output_directory: Path) -> list[Path]:
    pattern = f"sort-{'[0-9]' * _SEQUENCE_DIGIT_COUNT}.jsonl"
    return sorted((output_directory / JOURNAL_DIRECTORY).glob(pattern))


def get_next_journal_path(output_directory: Path) -> Path:
    paths = list_journal_paths(output_directory)
    last_number = max((int(path.stem[-_SEQUENCE_DIGIT_COUNT:]) for path in paths), default=0)
    file_name = f"sort-{last_number + 1:0{_SEQUENCE_DIGIT_COUNT}}.jsonl"
    return output_directory / JOURNAL_DIRECTORY / file_name


def _encode_records(records: Iterable[msgspec.Struct]) -> bytes:
    return b"".join(encode_record(record, JOURNAL_VERSION) for record in records)


def _is_label_path(target: str) -> bool:
    """Rejects path traversal, which would let a journal direct undo to any file."""
    match target.split("/"):
        case (directory_name, file_name) if file_name not in ("", ".", ".."):
            is_safe_directory = directory_name == make_directory_name(directory_name)
            return is_safe_directory and file_name == os.path.basename(file_name)  # noqa: PTH119
        case _:
            return False
