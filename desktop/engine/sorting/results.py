"""The per-file results of a sort or an undo, and their summary."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from desktop.engine.common.formatting import format_count


class Outcome(Enum):
    DONE = auto()
    """The file was copied, moved or reverted; in a dry run, it would be."""
    ALREADY_DONE = auto()
    SKIPPED = auto()
    """A sort skipped a managed directory or a link, or an undo found a file changed."""
    FAILED = auto()


@dataclass(frozen=True, slots=True)
class FileOperationResult:
    outcome: Outcome
    source: Path
    target: Path | None = None
    """The file's path in a label directory."""
    reason: str = ""
    """Why the outcome is `SKIPPED` or `FAILED`, or why a move copied the file."""
    companions: tuple[tuple[Path, Path], ...] = ()
    """Sort only: the source and the target of each companion that was transferred."""


@dataclass
class OperationSummary:
    """The running counts of one sort or undo."""

    outcome_counts: Counter[Outcome] = field(default_factory=Counter)
    directory_counts: Counter[str] = field(default_factory=Counter)
    """`DONE` files, by the name of their label directory."""
    companion_count: int = 0
    linked_count: int = 0
    """`DONE` files that a move copied, because they were reached through a link."""
    skipped_link_count: int = 0

    @property
    def total_count(self) -> int:
        return self.outcome_counts.total()

    @property
    def done_count(self) -> int:
        return self.outcome_counts[Outcome.DONE]

    @property
    def failed_count(self) -> int:
        return self.outcome_counts[Outcome.FAILED]

    @property
    def unprocessed_count(self) -> int:
        return self.outcome_counts[Outcome.SKIPPED] + self.failed_count

    def add_result(self, result: FileOperationResult) -> None:
        self.outcome_counts[result.outcome] += 1
        if result.outcome is Outcome.SKIPPED and not result.source.is_dir():
            self.skipped_link_count += 1
        if result.outcome is Outcome.DONE and result.target:
            self.directory_counts[result.target.parent.name] += 1
            self.companion_count += len(result.companions)
            self.linked_count += bool(result.reason)

    def format_sort_message(self, *, move: bool, dry_run: bool) -> str:
        """For example, `3 files would be copied, 2 already there, 1 not sorted.`"""
        auxiliary = "would be " if dry_run else ""
        file_count = format_count(self.done_count - self.linked_count, "file")
        clauses = [f"{file_count} {auxiliary}{'moved' if move else 'copied'}"]
        if self.linked_count:
            clauses.append(f"{format_count(self.linked_count, 'linked file')} {auxiliary}copied")
        if self.companion_count:
            clauses.append(f"with {format_count(self.companion_count, 'companion file')}")
        if already_done_count := self.outcome_counts[Outcome.ALREADY_DONE]:
            clauses.append(f"{already_done_count:,} already there")
        if self.failed_count:
            clauses.append(f"{self.failed_count:,} not sorted")
        if self.skipped_link_count:
            clauses.append(f"{format_count(self.skipped_link_count, 'link')} skipped")
        if skipped_count := self.outcome_counts[Outcome.SKIPPED] - self.skipped_link_count:
            clauses.append(f"{format_count(skipped_count, 'folder')} skipped")
        return f"{', '.join(clauses)}."

    def format_undo_message(self, *, include_unprocessed: bool = False) -> str:
        """For example, `3 files taken back.` or `3 files taken back, 1 left alone.`"""
        clauses = [f"{format_count(self.done_count, 'file')} taken back"]
        if include_unprocessed and self.unprocessed_count:
            clauses.append(f"{self.unprocessed_count:,} left alone")
        return f"{', '.join(clauses)}."
