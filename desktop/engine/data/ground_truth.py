"""Ground-truth labels derived from class directory names."""

from collections.abc import Iterable
from pathlib import Path

from desktop.engine.common.file_names import UNSURE_DIRECTORY
from desktop.engine.common.label_directories import make_qualified_name
from desktop.engine.data.labels import LabelMatcher


class GroundTruthResolver:
    def __init__(self, root: Path, labels: Iterable[str]) -> None:
        self._root = root
        self._matcher = LabelMatcher(labels)
        self._label_by_directory: dict[Path, str | None] = {}

    def resolve_label(self, path: Path) -> str | None:
        """Return the label of the innermost directory below `root` that is named after one."""
        directory = path.parent
        if directory not in self._label_by_directory:
            self._label_by_directory[directory] = self._find_innermost_label(directory)
        return self._label_by_directory[directory]

    def _find_innermost_label(self, directory: Path) -> str | None:
        if not directory.is_relative_to(self._root):
            return None
        ancestors = (directory, *directory.parents)[: len(directory.relative_to(self._root).parts)]
        return next(filter(None, map(self._find_label, ancestors)), None)

    def _find_label(self, directory: Path) -> str | None:
        label = self._matcher.find_label(directory.name)
        # In a sort's output, a class named `unsure` has a qualified name, next to the real one.
        if label and directory.name == UNSURE_DIRECTORY:
            return None if directory.with_name(make_qualified_name(label)).is_dir() else label
        return label
