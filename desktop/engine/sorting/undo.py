"""Reverting a sort from its journal. Each step is idempotent, so an undo can be rerun."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from copy import replace
from pathlib import Path

from desktop.engine.common import file_transfer
from desktop.engine.common.errors import SortsightError
from desktop.engine.sorting.journal import (
    JOURNAL_DIRECTORY,
    JournalEntry,
    SortJournal,
    read_journals,
)
from desktop.engine.sorting.locking import lock_output_directory
from desktop.engine.sorting.operations import (
    UNDO_TEMPORARY_NAME,
    Reversal,
    UnresolvedEntry,
    plan_reversal,
)
from desktop.engine.sorting.relocation import relocate_journal
from desktop.engine.sorting.results import FileOperationResult, Outcome

MIN_NAMED_FILE_COUNT = 20
"""Of the files without an entry, since the number of lost entries can be a lower bound."""


def list_undoable_sorts(output_directory: Path) -> list[int]:
    """The entry count of each sort into `output_directory`, newest first."""
    journals = reversed(read_journals(output_directory))
    return [len(journal.entries) + journal.lost_entry_count for journal in journals]


def undo_sort(
    output_directory: Path, *, source_directory: Path | None = None, forget: bool = False
) -> Generator[FileOperationResult]:
    """Revert the newest sort lazily, one image per iteration. Close the generator to cancel.

    A `SKIPPED` or `FAILED` entry stays in the journal for the next undo, unless `forget` is set.
    `source_directory` is where the sorted directory is now, if it cannot be found automatically.
    """
    no_sort_error = SortsightError(
        f"There is no sort to undo in {output_directory}. Specify the output folder of a sort."
    )
    if not (output_directory / JOURNAL_DIRECTORY).is_dir():
        raise no_sort_error
    with lock_output_directory(output_directory):
        journals = read_journals(output_directory)
        if not journals:
            raise no_sort_error
        journal, source_root = journals[-1], source_directory and source_directory.resolve()
        is_located = relocate_journal(journal, output_directory.resolve(), source_root)
        if journal.entries and not is_located:
            source = journal.header.source_directory
            reason = f"The sort's source folder, {source}, is missing. Its drive may be unmounted."
            yield FileOperationResult(Outcome.FAILED, output_directory, output_directory, reason)
            if forget:
                journal.path.unlink()
            return
        created_names = {
            entry.directory_name for entry in journal.entries if entry.creates_directory
        }
        yield from _revert_entries(journal, output_directory, created_names)
        yield from _report_lost_entries(journal, journals[:-1], output_directory)
        if (journal.entries or journal.lost_entry_count) and not forget:
            journal.is_finished = True
            journal.save()
            created_names -= {entry.directory_name for entry in journal.entries}
        else:
            journal.path.unlink()
        # Last, because a journal that refers to a missing directory looks like one after a rename.
        for name in created_names:
            with suppress(OSError):
                (output_directory / name).rmdir()


def _revert_entries(
    journal: SortJournal, output_directory: Path, created_names: set[str]
) -> Iterator[FileOperationResult]:
    """On exhaustion, `journal.entries` holds only the unresolved entries."""
    unresolved_entries = []
    for group in reversed(journal.list_groups()):
        entries = group[::-1]
        for entry, result in zip(entries, _revert_group(entries, output_directory), strict=True):
            if result.outcome in (Outcome.SKIPPED, Outcome.FAILED):
                is_created = entry.directory_name in created_names
                unresolved_entries.append(replace(entry, creates_directory=is_created))
            yield result
    journal.entries = unresolved_entries[::-1]


def _revert_group(
    entries: Sequence[JournalEntry], output_directory: Path
) -> list[FileOperationResult]:
    """If one of an image and its companions has to stay in the label directory, all do."""
    plans = [_try_plan_reversal(entry, output_directory) for entry in entries]
    targets = [output_directory / entry.target for entry in entries]
    blocking_targets = [
        target
        for target, plan in zip(targets, plans, strict=True)
        if isinstance(plan, UnresolvedEntry) and target.exists()
    ]
    results = []
    for entry, target, plan in zip(entries, targets, plans, strict=True):
        outcome, reason = Outcome.DONE, ""
        if plan is None:
            outcome = Outcome.ALREADY_DONE
        elif isinstance(plan, UnresolvedEntry):
            outcome, reason = plan.outcome, str(plan)
        elif blocking_targets:
            outcome, reason = Outcome.SKIPPED, f"It stays with {blocking_targets[0].name}."
        else:
            try:
                plan()
            except OSError as error:
                outcome, reason = Outcome.FAILED, f"{error.strerror or error}."
                blocking_targets.append(target)
        results.append(FileOperationResult(outcome, Path(entry.source), target, reason))
    return results


def _try_plan_reversal(
    entry: JournalEntry, output_directory: Path
) -> Reversal | UnresolvedEntry | None:
    try:
        temporary_path = Path(entry.source).with_name(UNDO_TEMPORARY_NAME)
        if entry.action != "copy" and temporary_path.exists():  # Left by a killed undo.
            file_transfer.remove_file(temporary_path)
        return plan_reversal(entry, output_directory)
    except UnresolvedEntry as error:
        return error
    except OSError as error:
        return UnresolvedEntry(f"{error.strerror or error}.", Outcome.FAILED)


def _report_lost_entries(
    journal: SortJournal, earlier_journals: Sequence[SortJournal], output_directory: Path
) -> Iterator[FileOperationResult]:
    """Name the files that a damaged journal may have stranded. Without any, it is resolved."""
    if not journal.lost_entry_count:
        return
    recorded_paths = {
        output_directory / entry.target
        for other_journal in (*earlier_journals, journal)
        for entry in other_journal.entries
    }
    unrecorded_paths = [
        path
        for path in output_directory.glob("[!.]*/[!.]*")
        if path not in recorded_paths and path.is_file()
    ]
    if not unrecorded_paths:
        journal.lost_entry_count = 0
        return
    # Moving or copying a file updates its ctime, so the lost entries' files are the newest.
    unrecorded_paths.sort(key=lambda path: path.stat().st_ctime_ns, reverse=True)
    reason = f"The journal {journal.path.name} is damaged, and may have lost this file's origin."
    for path in unrecorded_paths[: max(journal.lost_entry_count, MIN_NAMED_FILE_COUNT)]:
        yield FileOperationResult(Outcome.FAILED, path, path, reason)
