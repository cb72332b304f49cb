"""The directory name of each label, shared by sorting, snapshots and ground-truth matching."""

import hashlib
from collections import Counter
from collections.abc import Iterable

from desktop.engine.common.file_names import (
    MAX_DIRECTORY_NAME_BYTES,
    UNSURE_DIRECTORY,
    fold_name,
    make_directory_name,
    truncate_to_bytes,
)

_DIGEST_LENGTH = 6
"""In hexadecimal digits. Only labels with the same sanitized name need distinct digests."""


class LabelDirectories:
    """Gives distinct labels distinct names, also on a case-insensitive file system.

    A name is the sanitized label, unless that is `unsure` or another label's too. The order of
    `model_labels` is irrelevant, and no later label changes their names.
    """

    def __init__(self, model_labels: Iterable[str], corrected_labels: Iterable[str] = ()) -> None:
        """Of two `corrected_labels` that collide, the earlier one gets the plain name."""
        self._names: dict[str | None, str] = {None: UNSURE_DIRECTORY}
        self._folded_names = {UNSURE_DIRECTORY}
        plain_names = {label: make_directory_name(label) for label in model_labels}
        label_counts = Counter(map(fold_name, plain_names.values()))
        verbatim_counts = Counter(
            fold_name(label) for label, name in plain_names.items() if label == name
        )
        for label, name in sorted(plain_names.items()):
            # Of `a` and `A`, or of `A_b` and `A:b`, only the first keeps the plain name.
            key = fold_name(name)
            is_preferred = label == key or (label == name and verbatim_counts[key] == 1)
            is_plain = is_preferred or label_counts[key] == 1
            self._assign_name(label, name if is_plain else make_qualified_name(label))
        for label in corrected_labels:
            self.get_name(label)

    def get_name(self, label: str | None) -> str:
        """None is the label of an unsure result. An unknown label is assigned a name."""
        if label is not None and label not in self._names:
            self._assign_name(label, make_directory_name(label))
        return self._names[label]

    def _assign_name(self, label: str, name: str) -> None:
        if fold_name(name) in self._folded_names:
            name = make_qualified_name(label)
        while fold_name(name) in self._folded_names:
            name = make_qualified_name(name)
        self._names[label] = name
        self._folded_names.add(fold_name(name))


def make_qualified_name(label: str) -> str:
    """The sanitized label and a digest of the exact one, such as `M3_nut (5d41ab)`."""
    digest = hashlib.sha256(label.encode(errors="surrogatepass")).hexdigest()
    suffix = f" ({digest[:_DIGEST_LENGTH]})"
    max_bytes = MAX_DIRECTORY_NAME_BYTES - len(suffix)
    return truncate_to_bytes(make_directory_name(label), max_bytes) + suffix
