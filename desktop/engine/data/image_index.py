"""Finds the image that a CSV cell names, with or without its directory and its extension."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from desktop.engine.data.labels import normalize_label
from desktop.engine.data.split_names import Split, is_plain_split_name, parse_split
from desktop.engine.imaging.formats import IMAGE_SUFFIXES


def has_image_suffix(name: str) -> bool:
    _, dot, extension = name.rpartition(".")
    return dot + extension.lower() in IMAGE_SUFFIXES


class ImageIndex:
    """Ignores letter case and the Unicode form, which differ between file systems."""

    def __init__(self, root: Path, split_by_path: Mapping[Path, Split | None]) -> None:
        self._root = root
        self.split_by_path = split_by_path

    def find_matches(self, name: str) -> list[Path]:
        """Return the images that share the most trailing path components with `name`."""
        parts = _split_path(name)
        for start in range(len(parts)):
            if paths := self._look_up(parts[start:]):
                return self._exclude_other_splits(paths, parts[:start])
        return []

    def find_matches_near(self, directory: Path, name: str) -> list[Path]:
        """Like `find_matches`, for a name in a CSV file in `directory`.

        If `directory` has images, a bare name means one of those.
        """
        prefix = directory.parts[len(self._root.parts) :]
        if not prefix or directory not in self._image_directories:
            return self.find_matches(name)
        parts = _split_path(name)
        if paths := self._look_up([*_split_path("/".join(prefix)), *parts]):
            return paths
        matches = self.find_matches(name)
        return [path for path in matches if len(parts) > 1 or path.is_relative_to(directory)]

    @cached_property
    def splits(self) -> set[Split | None]:
        return set(self.split_by_path.values())

    @cached_property
    def _image_directories(self) -> set[Path]:
        parents = {path.parent for path in self.split_by_path}
        return parents.union(*(parent.parents for parent in parents))

    def _look_up(self, parts: list[str]) -> list[Path]:
        return next(filter(None, map(self._paths_by_key.get, _list_keys("/".join(parts)))), [])

    def _exclude_other_splits(self, paths: list[Path], unmatched_parts: list[str]) -> list[Path]:
        """A missing `test/1.jpg` is not `train/1.jpg`."""
        if not unmatched_parts or not is_plain_split_name(unmatched_parts[-1]):
            return paths
        splits = (None, parse_split(unmatched_parts[-1]))
        return [path for path in paths if self.split_by_path[path] in splits]

    @cached_property
    def _paths_by_key(self) -> dict[str, list[Path]]:
        paths_by_key = defaultdict(list)
        root_depth = len(self._root.parts)
        for path in self.split_by_path:
            parts = _split_path("/".join(path.parts[root_depth:]))
            for start in range(len(parts)):
                for key in _list_keys("/".join(parts[start:])):
                    paths_by_key[key].append(path)
        return paths_by_key


def _split_path(name: str) -> list[str]:
    parts = normalize_label(name).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")]


def _list_keys(name: str) -> list[str]:
    """From the most to the least exact. A spreadsheet saves the name `007` as `7`."""
    stem = name.rpartition(".")[0] if has_image_suffix(name) else name
    unpadded_stem = (stem.lstrip("0") or "0") if stem.isdecimal() else stem
    return list(dict.fromkeys((name, stem, unpadded_stem)))
