"""The contents of the label directories, including the operations that are only planned."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from desktop.engine.common import file_transfer
from desktop.engine.common.file_names import fold_name
from desktop.engine.sorting.companions import FileName, parse_file_name
from desktop.engine.sorting.journal import JournalEntry, SortJournal


class OutputIndex:
    """A target is a `label/name` string, relative to `root`. An original is an absolute path.

    A name that a move frees is not reused in the same run, so a dry run predicts the real names.
    """

    def __init__(self, root: Path, journals: Iterable[SortJournal]) -> None:
        self.root = root
        self._entry_by_target: dict[str, JournalEntry] = {}
        self._target_by_original: dict[str, str] = {}
        self._planned_digests: dict[str, str] = {}
        self._vacated_targets: set[str] = set()
        self._names_by_directory: dict[str, defaultdict[str, list[FileName]]] = {}
        for journal in journals:
            for entry in journal.entries:
                if os.path.lexists(root / entry.target):  # A kill leaves entries that never ran.
                    self._index_entry(entry)

    def add_entry(self, entry: JournalEntry) -> None:
        """Record a planned operation."""
        self._index_entry(entry)
        self._planned_digests[entry.target] = entry.digest
        if entry.original:
            self._vacated_targets.add(Path(entry.source).relative_to(self.root).as_posix())
        directory_name, _, name = entry.target.partition("/")
        file_name = parse_file_name(name)
        occupants = self._list_directory(directory_name)[fold_name(file_name.stem)]
        if file_name not in occupants:
            occupants.append(file_name)

    def is_planned(self, target: str) -> bool:
        return target in self._planned_digests

    def get_entry(self, target: str) -> JournalEntry | None:
        """The latest operation on `target`."""
        return self._entry_by_target.get(target)

    def get_original(self, target: str) -> str | None:
        entry = self._entry_by_target.get(target)
        return (entry.original or entry.source) if entry else None

    def has_original(self, original: Path) -> bool:
        return str(original) in self._target_by_original

    def list_occupants(self, directory_name: str, stem: str) -> list[FileName]:
        """The names in a label directory that have `stem`, in any letter case."""
        return self._list_directory(directory_name).get(fold_name(stem), [])

    def is_occupied(self, target: str) -> bool:
        directory_name, _, name = target.partition("/")
        occupants = self.list_occupants(directory_name, parse_file_name(name).stem)
        return any(fold_name(occupant.name) == fold_name(name) for occupant in occupants)

    def has_other_image(self, image_target: str, companion: FileName) -> bool:
        """Whether `companion`, next to `image_target`, also pairs with another image there."""
        directory_name, _, name = image_target.partition("/")
        return any(
            not occupant.is_companion
            and occupant.name != name
            and companion.image_suffix in ("", occupant.suffix.lower())
            and f"{directory_name}/{occupant.name}" not in self._vacated_targets
            for occupant in self.list_occupants(directory_name, parse_file_name(name).stem)
        )

    def find_copy(self, original: Path, digest: str) -> str | None:
        """The target of the latest copy of `original`, if it is still identical."""
        target = self._target_by_original.get(str(original))
        return target if target and self.is_copy(target, original, digest) else None

    def is_copy(self, target: str, original: Path, digest: str) -> bool:
        """Whether a sort made `target` from `original`, and both have `digest`."""
        is_recorded = self.get_original(target) == str(original)
        return is_recorded and self._is_identical(target, original, digest)

    def is_unclaimed_copy(self, target: str, original: Path, digest: str) -> bool:
        """Whether `target` equals `original`, and is no other existing file's copy or a move's."""
        entry = self._entry_by_target.get(target)
        if entry and (is_only_copy(entry) or Path(entry.original or entry.source).exists()):
            return False
        return self._is_identical(target, original, digest)

    def _is_identical(self, target: str, original: Path, digest: str) -> bool:
        if target in self._vacated_targets:
            return False
        if target in self._planned_digests:
            return self._planned_digests[target] == digest
        return file_transfer.has_identical_copy(original, self.root / target, digest)

    def _index_entry(self, entry: JournalEntry) -> None:
        self._entry_by_target[entry.target] = entry
        self._target_by_original[entry.original or entry.source] = entry.target

    def _list_directory(self, directory_name: str) -> defaultdict[str, list[FileName]]:
        """File names by folded stem."""
        if directory_name not in self._names_by_directory:
            directory = self.root / directory_name
            names_by_stem = defaultdict(list)
            for path in directory.iterdir() if directory.is_dir() else ():
                file_name = parse_file_name(path.name)
                names_by_stem[fold_name(file_name.stem)].append(file_name)
            self._names_by_directory[directory_name] = names_by_stem
        return self._names_by_directory[directory_name]


def is_only_copy(entry: JournalEntry) -> bool:
    """Whether the operation took the original out of the source directory."""
    return entry.action != "copy" and not entry.original
