"""The labeled examples of a data set, whatever its layout."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from desktop.engine.common.errors import DataError
from desktop.engine.common.formatting import format_names
from desktop.engine.data.split_names import Split

NOTHING_DIRECTORY = "_nothing"
"""Contains images of the empty scene. It is not a class."""
MAX_LISTED_CLASSES = 30


@dataclass(frozen=True, slots=True)
class Example:
    path: Path
    label: str
    split: Split | None = None
    """None if the data set has no splits."""


class LabelSource(Enum):
    DIRECTORIES = "class directories"
    TABLE = "a CSV file"
    FILE_NAMES = "file names"


class NoLabelsError(DataError):
    """A data set has neither labels nor splits. It may be empty, or the images of one class."""


@dataclass(frozen=True)
class Dataset:
    examples: tuple[Example, ...]
    notes: tuple[str, ...]
    """Sentences for the user, on what was left out."""
    label_sources: frozenset[LabelSource]


def get_trainable_labels(examples: Sequence[Example], min_image_count: int) -> tuple[str, ...]:
    """Return the sorted labels. Raise DataError if there are too few classes or images."""
    counts = Counter(example.label for example in examples if example.label != NOTHING_DIRECTORY)
    if len(counts) < 2:
        finding = f"only one class, {next(iter(counts))}" if counts else "no readable images"
        raise DataError(f"Found {finding}. Training needs at least two classes with images.")
    small_classes = [
        f"{label} has {count}" for label, count in sorted(counts.items()) if count < min_image_count
    ]
    if small_classes:
        raise DataError(
            f"Too few images: {format_names(small_classes, MAX_LISTED_CLASSES)}. "
            f"Each class needs at least {min_image_count}."
        )
    return tuple(sorted(counts))
