"""Label normalization, and matching of class directory names to a model's labels."""

from collections import defaultdict
from collections.abc import Iterable

from desktop.engine.common.file_names import fold_name, make_directory_name
from desktop.engine.common.label_directories import LabelDirectories, make_qualified_name


def normalize_label(label: str) -> str:
    """Return the key that identifies a class: NFC (macOS stores NFD) and case-folded.

    Underscores are significant, so `a_b/` and `a b/` are two classes of a data set.
    """
    return fold_name(label)


class LabelMatcher:
    """Finds the label that a directory is named after.

    An exact match has priority, then one that ignores letter case, then one that also treats
    underscores as spaces. A label also matches the name that sorting gives its directory.
    """

    def __init__(self, labels: Iterable[str]) -> None:
        verbatim = {label: label for label in labels}
        directories = LabelDirectories(verbatim)
        self._by_name = {
            get_name(label): label
            for get_name in (make_directory_name, make_qualified_name, directories.get_name)
            for label in verbatim
        } | verbatim
        names = self._by_name.items()
        self._by_normalized_name = {normalize_label(name): label for name, label in names}
        self._by_spaced_name = {_normalize_with_spaces(name): label for name, label in names}

    def find_label(self, name: str) -> str | None:
        return (
            self._by_name.get(name)
            or self._by_normalized_name.get(normalize_label(name))
            or self._by_spaced_name.get(_normalize_with_spaces(name))
        )


def match_class_names(class_names: Iterable[str], labels: Iterable[str]) -> dict[str, str]:
    """Map a data set's class names to a model's labels, omitting those without a match.

    Distinct classes are never merged: of `red_apple` and `red apple`, only the second matches the
    label "red apple".
    """
    matcher = LabelMatcher(labels)
    matches = {name: label for name in class_names if (label := matcher.find_label(name))}
    classes_by_label: defaultdict[str, set[str]] = defaultdict(set)
    for name, label in matches.items():
        classes_by_label[label].add(normalize_label(name))
    return {
        name: label
        for name, label in matches.items()
        if len(classes_by_label[label]) == 1 or normalize_label(name) == normalize_label(label)
    }


def _normalize_with_spaces(name: str) -> str:
    return normalize_label(name).replace("_", " ")
