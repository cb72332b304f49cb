"""Directories of images that are neither classes nor splits: masks, previews and second copies."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from desktop.engine.data.labels import normalize_label

_IMAGES_NAME = re.compile(r"(jpe?g)?(images|imgs)", re.IGNORECASE)
_ANNOTATIONS_NAME = re.compile(
    r"masks?|labels?|annotations?|segmentation(s|class|object)?|ground[ _-]?truths?|gt|trimaps?"
    r"|thumb(nail)?s",
    re.IGNORECASE,
)


def is_annotation_directory(directory: Path) -> bool:
    """Such as `masks` beside `images`. Beside `no_mask` or `hats`, it is a class."""
    return bool(_ANNOTATIONS_NAME.fullmatch(directory.name)) and any(
        _IMAGES_NAME.fullmatch(path.name) and path.is_dir() for path in directory.parent.iterdir()
    )


def find_annotation_images(root: Path, paths: Iterable[Path]) -> list[Path]:
    """A mask has its image's name, so a directory, a CSV file or that name would label it."""

    @cache
    def has_annotations(directory: Path) -> bool:
        return len(directory.parts) > len(root.parts) and (
            is_annotation_directory(directory) or has_annotations(directory.parent)
        )

    return [path for path in paths if has_annotations(path.parent)]


def exclude_nested_copies(children_by_directory: Mapping[Path, Sequence[Path]]) -> list[Path]:
    """Return the keys, which are siblings, without those that hold the data set a second time.

    Many Kaggle archives have `cat/`, `dog/`, `pets/cat/`, `pets/dog/`, or `Pets/` and `pets/`.
    """
    names = {normalize_label(directory.name) for directory in children_by_directory}
    if len(names) == 1 and all(children_by_directory.values()):
        return list(children_by_directory)[:1]

    def is_copy(directory: Path) -> bool:
        child_names = {normalize_label(child.name) for child in children_by_directory[directory]}
        is_subset = child_names <= names and normalize_label(directory.name) not in child_names
        return len(child_names) > 1 and is_subset

    return [directory for directory in children_by_directory if not is_copy(directory)]
