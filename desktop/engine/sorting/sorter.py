"""Copying or moving files into label directories. No file is overwritten or lost."""

import errno
import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path

from desktop.engine.common.errors import SortsightError, UsageError
from desktop.engine.common.label_directories import LabelDirectories
from desktop.engine.imaging.discovery import find_images, is_hidden
from desktop.engine.imaging.managed_directories import ManagedKind, find_managed_ancestor
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.results import Result, Status
from desktop.engine.review.corrections import CorrectionStore
from desktop.engine.sorting.executor import DISK_FULL_ERRNOS, BatchExecutor, PlannedGroup
from desktop.engine.sorting.journal import SortJournal, get_next_journal_path, read_journals
from desktop.engine.sorting.locking import lock_output_directory
from desktop.engine.sorting.operations import complete_interrupted_group
from desktop.engine.sorting.output_index import OutputIndex, is_only_copy
from desktop.engine.sorting.planner import SortPlanner
from desktop.engine.sorting.relocation import create_header, relocate_journal
from desktop.engine.sorting.results import FileOperationResult, Outcome


def sort_directory(
    classifier: Classifier,
    source_directory: Path,
    output_directory: Path,
    *,
    move: bool = False,
    dry_run: bool = False,
) -> Generator[FileOperationResult]:
    """Classify `source_directory`, and sort the results as they arrive, with corrections."""
    skipped_directories: dict[Path, ManagedKind] = {}
    paths = find_images([source_directory], [output_directory], skipped_directories.__setitem__)
    with closing(classifier.classify_paths(paths)) as results:
        yield from sort_results(
            results,
            source_directory,
            output_directory,
            move=move,
            dry_run=dry_run,
            corrections=CorrectionStore.for_classifier(classifier),
            skipped_directories=skipped_directories,
        )


def sort_results(
    results: Iterable[Result],
    source_directory: Path,
    output_directory: Path,
    *,
    move: bool = False,
    dry_run: bool = False,
    corrections: CorrectionStore | None = None,
    skipped_directories: Mapping[Path, ManagedKind] | None = None,
) -> Generator[FileOperationResult]:
    """Sort lazily by `final_label`, in batches. `skipped_directories` is read and reported last.

    Close the generator to cancel. The next sort then resumes, and one undo reverts both runs.
    """
    if move and (reason := _describe_managed_ancestor(source_directory.resolve())):
        raise UsageError(reason)
    directories = corrections.create_label_directories() if corrections else LabelDirectories(())
    if corrections:
        results = map(corrections.apply_correction, results)
    with (
        nullcontext() if dry_run else lock_output_directory(output_directory) as temporary_path,
        _explain_full_disk(output_directory),
    ):
        sorter = _Sorter(source_directory, output_directory, move, directories, temporary_path)
        for operation in sorter.sort_results(results):
            if corrections and operation.target and move and not dry_run:
                corrections.get_label(operation.target)  # Records a corrected file's new path.
            yield operation
    for directory, kind in dict(skipped_directories or {}).items():
        yield FileOperationResult(Outcome.SKIPPED, directory, reason=f"It is {kind}.")


@contextmanager
def _explain_full_disk(output_directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FULL_ERRNOS:
            raise
        raise SortsightError(
            f"The disk of {output_directory} is full. No file was lost: "
            "free some space and sort again to resume, or undo."
        ) from error


def _describe_managed_ancestor(directory: Path) -> str | None:
    if (managed := find_managed_ancestor(directory)) is None:
        return None
    ancestor, kind = managed
    return f"{ancestor} is {kind}, which moving its files would damage. Copy them instead."


def _plan_no_change(path: Path, target: Path) -> PlannedGroup:
    return PlannedGroup(FileOperationResult(Outcome.ALREADY_DONE, path, target))


def _plan_failure(path: Path, reason: str, *, is_retryable: bool = False) -> PlannedGroup:
    result = FileOperationResult(Outcome.FAILED, path, reason=reason)
    return PlannedGroup(result, is_retryable=is_retryable)


class _Sorter:
    """The state of one run."""

    def __init__(
        self,
        source_directory: Path,
        output_directory: Path,
        move: bool,
        label_directories: LabelDirectories,
        temporary_path: Path | None,
    ) -> None:
        """A `temporary_path` of None makes this a dry run."""
        self._source_directory, self._source_root = source_directory, source_directory.resolve()
        self._output_directory, self._output_root = output_directory, output_directory.resolve()
        self._move = move
        self._label_directories = label_directories
        self._temporary_path = temporary_path
        self._resolve_directory = cache(Path.resolve)
        self._describe_managed_ancestor = cache(_describe_managed_ancestor)
        self._is_linked_directory = cache(self._check_linked_directory)
        self._is_in_output_root = cache(partial(Path.is_relative_to, other=self._output_root))
        self._recovered_targets: dict[str, str] = {}
        journals = read_journals(output_directory)
        self._journal = self._resume_or_create_journal(journals)
        self._index = OutputIndex(self._output_root, journals)
        self._planner = SortPlanner(self._index, self._journal)

    def sort_results(self, results: Iterable[Result]) -> Iterator[FileOperationResult]:
        groups = filter(None, map(self._plan_result, results))
        if self._temporary_path is None:
            return (group.result for group in groups)
        executor = BatchExecutor(self._journal, self._output_root, self._temporary_path)
        return executor.execute_groups(groups)

    def _resume_or_create_journal(self, journals: list[SortJournal]) -> SortJournal:
        """The latest journal, if it is an unfinished sort of the same source, else a new one."""
        located = [relocate_journal(journal, self._output_root) for journal in journals]
        if journals and located[-1] and not (latest := journals[-1]).is_finished:
            if self._temporary_path:
                group = complete_interrupted_group(latest, self._output_root, self._temporary_path)
                self._recovered_targets = {entry.source: entry.target for entry in group}
            if latest.header.source_directory == str(self._source_root):
                return latest
        header = create_header(self._source_root, self._output_root)
        return SortJournal(get_next_journal_path(self._output_directory), header)

    def _plan_result(self, result: Result) -> PlannedGroup | None:
        """Returns None for a file that is itself the output of a sort."""
        if result.path is None:
            raise ValueError("`result.path` must be a file path, got None.")
        source = self._resolve_directory(result.path.parent) / result.path.name
        if self._is_output_file(source):
            return None
        if (target := self._recovered_targets.get(str(source))) and not source.exists():
            return _plan_no_change(result.path, self._output_directory / target)
        if self._move and (original := self._find_linked_image(source)):
            reason = f"It is a link to {original}, which is sorted itself."
            return PlannedGroup(FileOperationResult(Outcome.SKIPPED, result.path, reason=reason))
        if result.final_status is Status.ERROR:
            return _plan_failure(result.path, result.error or "")
        directory_name = self._label_directories.get_name(result.final_label)
        try:
            return self._plan_file(result.path, source, directory_name)
        except OSError as error:
            return _plan_failure(result.path, f"{error.strerror or error}.", is_retryable=True)

    def _plan_file(self, path: Path, source: Path, directory_name: str) -> PlannedGroup:
        """`source` is `path` in its resolved directory."""
        label_directory = self._resolve_directory(self._output_root / directory_name)
        if label_directory.parent != self._output_root:
            link = self._output_directory / directory_name
            raise OSError(errno.ELOOP, f"{link} is a symbolic link to {label_directory}")
        if source.parent == label_directory:
            return _plan_no_change(path, self._output_directory / directory_name / path.name)
        # A link leads to a file that the source does not own, and a moved link would break.
        is_linked = self._move and (self._is_linked_directory(path.parent) or source.is_symlink())
        move = self._move and not is_linked
        if move and (reason := self._describe_managed_ancestor(source.parent)):
            return _plan_failure(path, reason)
        size_bytes = source.stat().st_size
        plan = self._planner.plan_group(source, directory_name, move=move)
        result = FileOperationResult(
            Outcome.DONE if plan.entries else Outcome.ALREADY_DONE,
            path,
            self._output_directory / plan.target,
            "It was reached through a link." if is_linked and plan.entries else "",
            tuple(
                (path.with_name(companion.name), self._output_directory / target)
                for companion, target in plan.companions
            ),
        )
        return PlannedGroup(result, plan.entries, size_bytes)

    def _find_linked_image(self, source: Path) -> Path | None:
        """The image that `source` links to, if this sort covers it. It may have been moved."""
        if not source.is_symlink():
            return None
        original = source.resolve()
        if not original.is_relative_to(self._source_root) or self._is_output_file(original):
            return None
        is_visible = not any(map(is_hidden, original.relative_to(self._source_root).parts))
        is_present = original.is_file() or self._index.has_original(original)
        is_managed = self._describe_managed_ancestor(original.parent)
        return original if is_visible and is_present and not is_managed else None

    def _check_linked_directory(self, directory: Path) -> bool:
        """Whether a symbolic link or a junction lies between the source directory and this one."""
        relative_path = os.path.relpath(directory, self._source_directory)
        return directory.resolve() != self._source_root / relative_path

    def _is_output_file(self, path: Path) -> bool:
        if not self._is_in_output_root(path.parent):
            return False
        if self._output_root == self._source_root:
            # A file that an earlier sort moved is sorted again, since it may have been corrected.
            target = path.relative_to(self._output_root).as_posix()
            entry = self._index.get_entry(target)
            return entry is not None and (self._index.is_planned(target) or not is_only_copy(entry))
        is_output_inside_source = self._output_root.is_relative_to(self._source_root)
        return is_output_inside_source or not path.is_relative_to(self._source_root)
