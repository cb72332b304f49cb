"""Recursive discovery of image files."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from desktop.engine.imaging.formats import HEADER_BYTES, IMAGE_SUFFIXES, RAW_SUFFIXES, detect_format
from desktop.engine.imaging.managed_directories import (
    ManagedKind,
    find_managed_ancestor,
    identify_managed_directory,
)

SYSTEM_DIRECTORIES = frozenset(
    {"__macosx", "@eadir", "$recycle.bin", "#recycle", "@recycle", "system volume information"}
)
"""In lower case."""

type SkipCallback = Callable[[Path, ManagedKind], object]


def is_hidden(name: str) -> bool:
    """Whether `name` is a dotfile, such as `._photo.jpg`, or a system directory."""
    return name.startswith(".") or name.lower() in SYSTEM_DIRECTORIES


def find_images(
    paths: Iterable[Path],
    excluded_directories: Iterable[Path] = (),
    on_skip: SkipCallback = lambda directory, kind: None,
) -> Iterator[Path]:
    """Yield each file in `paths`, and the images under each directory, in a stable order.

    Missing paths and unlistable directories are yielded too, so that the caller's read reports an
    error for them. Managed directories, such as photo libraries, are skipped and passed to
    `on_skip`. That and `excluded_directories` apply to subdirectories, not to `paths` themselves.
    """
    excluded_real_paths = {os.path.realpath(directory) for directory in excluded_directories}
    for path in paths:
        if path.is_dir():
            yield from _walk_directory(path, excluded_real_paths, on_skip)
        else:
            yield path


def _walk_directory(
    root: Path, excluded_real_paths: set[str], on_skip: SkipCallback
) -> Iterator[Path]:
    """Depth-first by name, files before subdirectories. Follows links, but not into cycles."""
    real_root = os.path.realpath(root)
    visited = excluded_real_paths - {real_root}
    stack = [root]
    while stack:
        directory = stack.pop()
        real_path = os.path.realpath(directory)
        if real_path in visited:
            continue
        visited.add(real_path)
        try:
            file_names, directory_names, link_names = _list_directory(directory)
        except OSError:
            yield directory
            continue
        for name in file_names:
            path = directory / name
            if path.suffix.lower() in IMAGE_SUFFIXES or _has_image_signature(path):
                yield path
        subdirectories = []
        for name in sorted([*directory_names, *link_names]):
            path, is_link = directory / name, name in link_names
            if kind := _identify_subdirectory(path, is_link, real_root):
                on_skip(path, kind)
            elif not is_hidden(name) and (not is_link or _should_follow_link(path, real_root)):
                subdirectories.append(path)
        stack.extend(reversed(subdirectories))


def _list_directory(directory: Path) -> tuple[list[str], list[str], set[str]]:
    """Return the names of visible files (sorted), subdirectories, and links to directories."""
    file_names, directory_names, link_names = [], [], []
    with os.scandir(directory) as entries:
        for entry in entries:
            if (entry.is_symlink() or entry.is_junction()) and Path(entry).is_dir():
                link_names.append(entry.name)
            elif entry.is_dir(follow_symlinks=False):
                directory_names.append(entry.name)
            elif not is_hidden(entry.name):
                file_names.append(entry.name)
    return sorted(file_names), directory_names, set(link_names)


def _identify_subdirectory(directory: Path, is_link: bool, real_root: str) -> ManagedKind | None:
    """A link into a managed directory is managed too, unless the root is in that directory."""
    if is_link and (managed := find_managed_ancestor(directory.resolve())):
        ancestor, kind = managed
        if not Path(real_root).is_relative_to(ancestor):
            return kind
    return identify_managed_directory(directory)


def _should_follow_link(link: Path, real_root: str) -> bool:
    """A visible target under the root is visited anyway, and an ancestor of it forms a cycle."""
    target = link.resolve()
    if target.is_relative_to(real_root):
        return any(map(is_hidden, target.relative_to(real_root).parts))
    return not Path(real_root).is_relative_to(target)


def _has_image_signature(path: Path) -> bool:
    try:
        if path.suffix.lower() in RAW_SUFFIXES or not path.is_file():
            return False
        with path.open("rb") as file:
            return detect_format(file.read(HEADER_BYTES)) is not None
    except OSError:
        return False
