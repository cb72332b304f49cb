"""Training examples in plain class directories. No operation deletes or overwrites a file."""

import datetime
import io
import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from PIL import Image

from desktop.engine.common import file_transfer
from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.errors import DataError, UsageError
from desktop.engine.common.file_names import (
    UNSURE_DIRECTORY,
    generate_numbered_names,
    make_directory_name,
)
from desktop.engine.common.file_system import write_atomically
from desktop.engine.common.user_directories import get_data_directory
from desktop.engine.data.auxiliary_directories import find_annotation_images
from desktop.engine.data.datasets import read_dataset
from desktop.engine.data.directories import find_class_directories
from desktop.engine.data.labels import normalize_label
from desktop.engine.data.layouts import LabelSource, NoLabelsError
from desktop.engine.data.split_names import Split
from desktop.engine.imaging.discovery import find_images, is_hidden
from desktop.engine.learning.class_names import validate_unreserved_name

REMOVED_DIRECTORY = ".removed"
"""Holds removed examples. It is hidden, so training ignores it."""
JPEG_QUALITY = 92
"""High enough that a stored camera frame shows no artifacts at the encoder's input size."""

type PathMoves = list[tuple[Path | None, Path]]
"""The original and the current path of files or directories, oldest first. None for a new one."""


def get_examples_directory() -> Path:
    """The parent of the stores that the app creates."""
    return get_data_directory() / "examples"


def find_other_label_source(directory: Path) -> LabelSource | None:
    """Return what labels the images of `directory`, unless only class directories do."""
    try:
        sources = read_dataset([directory]).label_sources
    except NoLabelsError:
        return None
    return next((s for s in (LabelSource.TABLE, LabelSource.FILE_NAMES) if s in sources), None)


def is_default_class_name(name: str) -> bool:
    return re.fullmatch(r"Class \d+", name) is not None


def validate_name(name: str) -> str:
    """Normalize whitespace in a class or model name, which must be a portable file name."""
    name = " ".join(name.split())
    if not name:
        raise UsageError("The name must not be blank.")
    if make_directory_name(name) != name or is_hidden(name):
        suggestion = make_directory_name(name).lstrip("_@$")
        raise UsageError(f"“{name}” is not a valid folder name. Try “{suggestion}”.")
    return name


@dataclass(frozen=True)
class ExampleStore:
    """A directory of class directories, which may be inside wrapper and split directories.

    A test split holds no examples, but its classes are renamed and removed with the others. If a
    CSV file or file names give the labels, listing and editing raise DataError.
    """

    directory: Path

    @property
    def is_managed(self) -> bool:
        """Whether the app created the directory. Otherwise it is a data set of the user's."""
        return self.directory.parent == get_examples_directory()

    def list_examples(self) -> dict[str, list[Path]]:
        """Paths by label, oldest first. Includes empty classes and `NOTHING_DIRECTORY`."""
        return {
            label: _list_example_paths(directories)
            for label, directories in self._group_class_directories(include_test=False).items()
        }

    def add_class(self, name: str | None = None) -> str:
        """Create an empty class, by default the first unused `Class N`, and return its label."""
        used_names = set(map(normalize_label, self._group_class_directories()))
        if name is None:
            default_names = (f"Class {number}" for number in count(1))
            name = next(name for name in default_names if normalize_label(name) not in used_names)
        name = _validate_class_name(name, used_names)
        self.ensure_class_directory(name)
        return name

    def rename_class(self, label: str, new_name: str) -> str:
        """Rename the class's directory in every split, and return its new label."""
        directories_by_label = self._group_class_directories()
        used_names = set(map(normalize_label, directories_by_label)) - {normalize_label(label)}
        new_name = _validate_class_name(new_name, used_names)
        renames = [(path, path.with_name(new_name)) for path in directories_by_label.get(label, ())]
        for source, destination in renames:
            if os.path.lexists(destination) and not destination.samefile(source):
                raise UsageError(f"{destination} already exists. Choose another name.")
        for source, destination in renames:
            source.rename(destination)
        return new_name

    def remove_class(self, label: str) -> PathMoves:
        return self.remove_paths(self._group_class_directories().get(label, ()))

    def remove_paths(self, paths: Iterable[Path]) -> PathMoves:
        """Move files or directories to `REMOVED_DIRECTORY`. `restore_paths` reverts this."""
        self._require_editable_layout()
        moves: PathMoves = []
        for path in paths:
            relative_path = path.relative_to(self.directory)
            destination = _find_unused_path(self.directory / REMOVED_DIRECTORY / relative_path)
            destination.parent.mkdir(parents=True, exist_ok=True)
            moves.append((path, Path(shutil.move(path, destination))))
        return moves

    def move_examples(self, paths: Iterable[Path], label: str) -> PathMoves:
        """Move examples to the class `label`. Each stays in its split."""
        class_directories = {directory for _, directory in self._list_class_directories()}
        moves: PathMoves = []
        for path in paths:
            source = next((parent for parent in path.parents if parent in class_directories), None)
            if source and normalize_label(source.name) != normalize_label(label):
                target = _ensure_class_directory(source.parent, label, moves)
                moves.append((path, Path(shutil.move(path, _find_unused_path(target / path.name)))))
        return moves

    def restore_paths(self, moves: PathMoves) -> None:
        """Revert `moves`, except for paths that no longer exist. A new file is removed."""
        restored_paths: dict[Path, Path] = {}
        for original_path, moved_path in reversed(moves):
            path = restored_paths.pop(moved_path, moved_path)
            if original_path and path.exists():
                original_path.parent.mkdir(parents=True, exist_ok=True)
                restored_paths[original_path] = _find_unused_path(original_path)
                shutil.move(path, restored_paths[original_path])
            elif path.is_file():
                self.remove_paths([path])
            else:
                with suppress(OSError):  # A new class stays if it has received other examples.
                    path.rmdir()

    def add_image(self, label: str, image: ImageArray) -> Path:
        """Store an RGB image as a JPEG file with a timestamp as its name."""
        buffer = io.BytesIO()
        Image.fromarray(image).save(buffer, "JPEG", quality=JPEG_QUALITY)
        file_name = f"{datetime.datetime.now():%Y%m%d-%H%M%S-%f}.jpg"
        path = _find_unused_path(self.ensure_class_directory(label) / file_name)
        write_atomically(path, buffer.getvalue())
        return path

    def ensure_class_directory(self, label: str, moves: PathMoves | None = None) -> Path:
        """The training directory of `label`, in any spelling. A new one is appended to `moves`."""
        return _ensure_class_directory(self._find_training_directory(), label, moves)

    def _group_class_directories(self, *, include_test: bool = True) -> dict[str, list[Path]]:
        """Class directories by label, including empty ones. The first spelling is the label."""
        directories = [
            directory
            for split, directory in self._list_class_directories()
            if include_test or split != "test"
        ]
        directories += filter(_is_empty_class_directory, self._find_training_directory().iterdir())
        spellings: dict[str, str] = {}
        directories_by_label = defaultdict(list)
        for directory in directories:
            label = spellings.setdefault(normalize_label(directory.name), directory.name)
            directories_by_label[label].append(directory)
        return dict(sorted(directories_by_label.items()))

    def _find_training_directory(self) -> Path:
        """The parent of new class directories."""
        parents = (
            directory.parent
            for split, directory in self._list_class_directories()
            if split in (None, "train")
        )
        return next(parents, self.directory)

    def _list_class_directories(self) -> list[tuple[Split | None, Path]]:
        self._require_editable_layout()
        return [
            (split, directory)
            for split, directory in find_class_directories(self.directory)
            if normalize_label(directory.name) != UNSURE_DIRECTORY
        ]

    def _require_editable_layout(self) -> None:
        if not self.directory.is_dir():
            raise DataError(f"{self.directory} no longer exists. Open or create another project.")
        if source := self._other_label_source:
            raise DataError(
                f"{self.directory} has its labels in {source.value}, so it cannot be edited in "
                "place. Open it with “Open a folder of examples…” to import a copy."
            )

    @cached_property
    def _other_label_source(self) -> LabelSource | None:
        """Read once, since it lists every image. The app's own stores have class directories."""
        return None if self.is_managed else find_other_label_source(self.directory)


def copy_example(source: Path, class_directory: Path) -> Path:
    """Copy atomically to an unused file name without a leading dot, and return the new path."""
    destination = _find_unused_path(class_directory / (source.name.lstrip(".") or "example"))
    with tempfile.TemporaryDirectory(prefix=".", dir=class_directory) as temporary_directory:
        file_transfer.copy_file(source, destination, Path(temporary_directory) / "copy.part")
    return destination


def _ensure_class_directory(parent: Path, label: str, moves: PathMoves | None) -> Path:
    normalized_label = normalize_label(label)
    matches = (path for path in parent.iterdir() if normalize_label(path.name) == normalized_label)
    class_directory = next(matches, parent / make_directory_name(label))
    if not class_directory.is_dir():
        class_directory.mkdir()
        if moves is not None:
            moves.append((None, class_directory))
    return class_directory


def _list_example_paths(class_directories: Iterable[Path]) -> list[Path]:
    paths: list[Path] = []
    for directory in class_directories:
        image_paths = list(find_images([directory]))
        annotation_paths = set(find_annotation_images(directory, image_paths))
        paths += (path for path in image_paths if path not in annotation_paths)
    return sorted(paths, key=_get_ctime_ns)


def _validate_class_name(name: str, used_names: set[str]) -> str:
    """`used_names` holds normalized labels."""
    name = validate_name(name)
    validate_unreserved_name(name)
    if normalize_label(name) in used_names:
        raise UsageError(f"A class named “{name}” already exists.")
    return name


def _is_empty_class_directory(path: Path) -> bool:
    return (
        path.is_dir()
        and not is_hidden(path.name)
        and all(is_hidden(entry.name) for entry in path.iterdir())
    )


def _get_ctime_ns(path: Path) -> int:
    """Orders files by when they were added: a copy keeps its source's mtime, but not its ctime."""
    try:
        return path.stat().st_ctime_ns
    except OSError:
        return 0


def _find_unused_path(preferred_path: Path) -> Path:
    candidates = map(preferred_path.with_name, generate_numbered_names(preferred_path.name))
    return next(path for path in candidates if not os.path.lexists(path))
