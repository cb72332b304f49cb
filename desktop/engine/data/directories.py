"""The directory structure of a data set: wrapper, split and class directories."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from desktop.engine.common.errors import DataError
from desktop.engine.common.file_names import UNSURE_DIRECTORY
from desktop.engine.common.formatting import format_names
from desktop.engine.data.auxiliary_directories import exclude_nested_copies, is_annotation_directory
from desktop.engine.data.labels import normalize_label
from desktop.engine.data.layouts import NOTHING_DIRECTORY
from desktop.engine.data.split_names import (
    Split,
    is_plain_split_name,
    is_prediction_name,
    parse_split,
)
from desktop.engine.imaging.discovery import find_images, is_hidden
from desktop.engine.imaging.managed_directories import ManagedKind, identify_managed_directory

MAX_WRAPPER_DEPTH = 4
"""Extracting an archive adds one or two levels, as in `archive/data/data/`."""
SHARD_NAME = re.compile(
    r"(.*[\W_])?(part|batch|shard|chunk|fold(er)?|images?|imgs?|photos)[\W_]*\d+", re.IGNORECASE
)
"""A directory such as `images_part_1`, which only divides a large data set."""
_CONTAINER_NAME = re.compile(r"data([ _-]?set)?|images|imgs", re.IGNORECASE)
_VARIANT_NAME = re.compile(
    r"(colou?r|rgb|gr[ae]y(scale)?|segmented|raw|original|augmented|(pre)?processed|resized"
    r"|cropped)([ _-]?(data([ _-]?set)?|images))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Section:
    """A split directory, or the root of a data set that has none."""

    directory: Path
    split: Split | None
    class_directories: tuple[Path, ...]


def find_sections(root: Path) -> list[Section]:
    """Raise DataError if a directory could be a split as well as a class.

    Directories beside the splits, such as `seg_pred`, are in no section.
    """
    children = _list_below_wrappers(root)
    split_directories = [child for child in children if parse_split(child.name)]
    if not split_directories:
        return _find_unsplit_sections(root, children)
    sections = [
        Section(directory, parse_split(directory.name), tuple(_list_split_classes(directory)))
        for directory in split_directories
    ]
    siblings = [
        child
        for child in children
        if child not in split_directories
        and not (is_reserved_name(child.name) or is_prediction_name(child.name))
    ]
    reserved = tuple(child for child in children if is_reserved_name(child.name))
    has_prediction_directory = any(is_prediction_name(child.name) for child in children)
    if _are_splits(sections, siblings) or (has_prediction_directory and not siblings):
        return [*sections, Section(root, None, reserved)] if reserved else sections
    if _are_held_out_splits(sections, siblings):
        return [Section(root, "train", (*siblings, *reserved)), *sections]
    _reject_ambiguous_split(sections, siblings)
    return [Section(root, None, tuple(children))]


def find_class_directories(root: Path) -> list[tuple[Split | None, Path]]:
    """List each class directory with its split, where `root` has no other source of labels."""
    sections = find_sections(root)
    has_splits = any(section.split for section in sections)
    if has_splits and not any(section.split and section.class_directories for section in sections):
        return [(None, directory) for directory in _list_below_wrappers(root)]
    return [
        (section.split, directory)
        for section in sections
        for directory in section.class_directories
    ]


def is_reserved_name(name: str) -> bool:
    return normalize_label(name) in (NOTHING_DIRECTORY, UNSURE_DIRECTORY)


def reject_nested_dataset(class_directory: Path) -> None:
    """Raise DataError if `class_directory` is a data set with splits of its own."""
    children = _list_below_wrappers(class_directory)
    splits = {
        parse_split(child.name)
        for child in children
        if parse_split(child.name) and len(_list_split_classes(child)) > 1
    }
    if len(splits) > 1:
        raise DataError(
            f"{class_directory} has splits and classes of its own, but there are other directories "
            "with images beside it. If it is the data set, pass that directory."
        )


def _find_unsplit_sections(root: Path, children: Sequence[Path]) -> list[Section]:
    """Raise DataError if the classes are more likely one level below `children`."""
    parts = [
        Section(child, None, tuple(_list_below_wrappers(child)))
        for child in children
        if any(name.fullmatch(child.name) for name in (SHARD_NAME, _VARIANT_NAME, _CONTAINER_NAME))
    ]
    parts = [part for part in parts if len(part.class_directories) > 1]
    containers = [part for part in parts if _CONTAINER_NAME.fullmatch(part.directory.name)]
    if len(parts) == len(children) > 1 and set.intersection(*map(_get_class_names, parts)):
        if all(SHARD_NAME.fullmatch(child.name) for child in children):
            directories = (path for part in parts for path in part.class_directories)
            return [Section(root, None, tuple(directories))]
        containers = parts
    if containers:
        directory = containers[0].directory
        raise DataError(
            f"{directory} is ambiguous: it could be the data set, with "
            f"{format_names(path.name for path in containers[0].class_directories)}, or a class "
            f"beside {format_names(child.name for child in children if child != directory)}. "
            "If it is the data set, pass that directory. If it is a class, rename it."
        )
    return [Section(root, None, tuple(children))]


def _are_splits(sections: Sequence[Section], siblings: Sequence[Path]) -> bool:
    splits = {section.split for section in sections}
    class_names = [_get_class_names(section) for section in sections]
    if len(splits) == 1:
        # `train_1` and `train_2` share classes; `toy_train` and `steam_train` are classes.
        return not siblings and bool(set.intersection(*class_names))
    has_common_classes = sum(map(len, class_names)) > len(set.union(*class_names))
    return has_common_classes or not siblings or ("train" in splits and len(siblings) < len(splits))


def _are_held_out_splits(sections: Sequence[Section], siblings: Sequence[Path]) -> bool:
    """Whether the layout is `cat/`, `dog/`, `test/cat/`, `test/dog/`."""
    sibling_names = {normalize_label(sibling.name) for sibling in siblings}
    return all(
        section.split != "train" and _get_class_names(section) & sibling_names
        for section in sections
    )


def _reject_ambiguous_split(sections: Sequence[Section], siblings: Sequence[Path]) -> None:
    for section in sections:
        name = section.directory.name
        is_likely_class = not is_plain_split_name(name) and len(siblings) > 1
        if siblings and len(section.class_directories) > 1 and not is_likely_class:
            raise DataError(
                f"{section.directory} is ambiguous: it could be a split with the classes "
                f"{format_names(path.name for path in section.class_directories)}, or a class "
                f"beside {format_names(path.name for path in siblings)}. If it is a split, pass "
                f"that directory. If it is a class, move its images directly into {name}."
            )


def _get_class_names(section: Section) -> set[str]:
    return {normalize_label(directory.name) for directory in section.class_directories}


def _list_split_classes(directory: Path) -> list[Path]:
    return _list_below_wrappers(directory, is_split=True)


def _list_below_wrappers(directory: Path, *, is_split: bool = False) -> list[Path]:
    """List the subdirectories, descending through any single one that only wraps others."""
    is_split = is_split or is_plain_split_name(directory.name)
    own_split = parse_split(directory.name) if is_split else None
    children = _list_distinct_directories(directory)
    for _ in range(MAX_WRAPPER_DEPTH):
        grandchildren = _list_distinct_directories(children[0]) if len(children) == 1 else []
        if not grandchildren:
            break
        # A single `my_test_photos` is a wrapper, and so is the inner directory of `train/train`.
        name = children[0].name
        is_other_split = is_plain_split_name(name) and parse_split(name) != own_split
        if is_other_split and not all(parse_split(path.name) for path in grandchildren):
            break
        children = grandchildren
    return children


def _list_distinct_directories(directory: Path) -> list[Path]:
    children = _list_image_directories(directory)
    return exclude_nested_copies({child: _list_subdirectories(child) for child in children})


def _list_image_directories(directory: Path) -> list[Path]:
    """List the visible subdirectories that contain an image at any depth."""
    return [
        child
        for child in _list_subdirectories(directory)
        if not (_is_managed(child) or is_annotation_directory(child))
        and next(find_images([child]), None) is not None
    ]


def _is_managed(directory: Path) -> bool:
    """Class names such as `door.key` and `recycle bin` also match a managed directory's name."""
    kind = identify_managed_directory(directory)
    if kind is ManagedKind.RECYCLE_BIN and directory.name[0].isalpha():
        first_image = next(find_images([directory]), None)
        return first_image is None or first_image.parent != directory
    return kind not in (None, ManagedKind.BUNDLE)


def _list_subdirectories(directory: Path) -> list[Path]:
    try:
        with os.scandir(directory) as entries:
            names = [entry.name for entry in entries if entry.is_dir()]
    except PermissionError:
        return []  # `find_images` yields this directory, so that reading it reports the error.
    return [directory / name for name in sorted(names) if not is_hidden(name)]
