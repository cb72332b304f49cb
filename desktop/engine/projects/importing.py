"""Importing labeled images into an example store, with deduplication by content."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cache, partial
from operator import add
from pathlib import Path

import numpy as np

from desktop.engine.common.concurrency import ProgressCallback
from desktop.engine.common.errors import ImageError
from desktop.engine.common.file_names import UNSURE_DIRECTORY
from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.common.formatting import format_count
from desktop.engine.common.label_directories import LabelDirectories
from desktop.engine.data.archives import extract_archive
from desktop.engine.data.datasets import merge_datasets, read_dataset
from desktop.engine.data.labels import normalize_label
from desktop.engine.data.layouts import Dataset, Example, LabelSource, NoLabelsError
from desktop.engine.data.split_names import parse_split
from desktop.engine.imaging.decoding import read_image
from desktop.engine.imaging.discovery import find_images
from desktop.engine.projects.example_store import ExampleStore, PathMoves, copy_example
from desktop.engine.review.prediction_table import PredictionTable, RowFilter

type LabeledPath = tuple[Path, str]


@dataclass
class ImportCounts:
    added_count: int = 0
    relabeled_count: int = 0
    """The added images that were examples of another class before."""
    duplicate_count: int = 0
    unreadable_count: int = 0

    def __add__(self, other: ImportCounts) -> ImportCounts:
        return ImportCounts(*map(add, astuple(self), astuple(other), strict=True))


def import_images(
    store: ExampleStore,
    labeled_paths: Iterable[LabeledPath],
    on_progress: Callable[[int], None] | None = None,
    moves: PathMoves | None = None,
) -> ImportCounts:
    """Copy each image into its class once, and remove identical files from other classes.

    `on_progress` receives the completed count before each image. Each change is appended to
    `moves`, for `ExampleStore.restore_paths`.
    """
    counts, moves = ImportCounts(), [] if moves is None else moves
    content_index = _ContentIndex(store.list_examples())
    # Cached, because each call scans the store.
    ensure_class_directory = cache(partial(store.ensure_class_directory, moves=moves))
    for completed_count, (source, label) in enumerate(_assign_class_names(labeled_paths)):
        if on_progress:
            on_progress(completed_count)
        try:
            read_image(source, min_side_px=1, is_thumbnail=True)
            duplicates = content_index.find_duplicates(source)
        except ImageError, OSError:
            counts.unreadable_count += 1
            continue
        conflicting_paths = [
            path
            for path, existing_label in duplicates.items()
            if normalize_label(existing_label) != normalize_label(label)
        ]
        if len(conflicting_paths) < len(duplicates):
            counts.duplicate_count += 1
        else:
            added_path = copy_example(source, ensure_class_directory(label))
            content_index.add_path(added_path, label)
            moves.append((None, added_path))
            counts.added_count += 1
            counts.relabeled_count += bool(conflicting_paths)
        content_index.remove_paths(conflicting_paths)
        moves += store.remove_paths(conflicting_paths)
    return counts


def read_import_source(
    paths: Sequence[Path], on_progress: ProgressCallback | None = None
) -> Dataset:
    """Read data sets without their test splits.

    A directory or zip file of unlabeled images is one class, with its own name.
    """
    datasets = [_read_labeled_path(path, len(paths) > 1, on_progress) for path in paths]
    dataset = merge_datasets(datasets)
    examples = [example for example in dataset.examples if example.split != "test"]
    notes = list(dataset.notes)
    if test_count := len(dataset.examples) - len(examples):
        notes.append(f"Left out the test split, {format_count(test_count, 'image')}.")
    return Dataset(tuple(examples), tuple(notes), dataset.label_sources)


def list_labeled_paths(dataset: Dataset) -> list[LabeledPath]:
    return [(example.path, example.label) for example in dataset.examples]


def sample_pseudo_labels(table: PredictionTable, max_per_label: int) -> list[LabeledPath]:
    """Evenly spaced `ok` predictions that are neither corrected nor known to be misclassified."""
    excluded_indices = np.concatenate(
        [table.select_rows(RowFilter.CORRECTED), table.select_rows(RowFilter.MISCLASSIFIED)]
    )
    labeled_paths: list[LabeledPath] = []
    for label in table.compute_counts().by_label:
        candidates = np.setdiff1d(table.select_rows(label), excluded_indices)
        sample_count = min(len(candidates), max_per_label)
        positions = np.linspace(0, len(candidates) - 1, sample_count).astype(int)
        labeled_paths += [(table.get_path(index), label) for index in candidates[positions]]
    return labeled_paths


def _assign_class_names(labeled_paths: Iterable[LabeledPath]) -> list[LabeledPath]:
    """Replace labels by directory names: one for `a` and `A`, but two for `a:b` and `a?b`."""
    spellings: dict[str, str] = {}
    merged = [
        (path, spellings.setdefault(normalize_label(label), label)) for path, label in labeled_paths
    ]
    directories = LabelDirectories(spellings.values())
    return [(path, directories.get_name(label)) for path, label in merged]


def _read_labeled_path(
    path: Path, has_siblings: bool, on_progress: ProgressCallback | None
) -> Dataset:
    with suppress(NoLabelsError):
        dataset = read_dataset([path], on_progress)
        # Imported together, `cats` and `dogs` are classes, even if they hold `tom_1.jpg`.
        is_class = (
            has_siblings
            and dataset.label_sources == {LabelSource.FILE_NAMES}
            and not parse_split(path.name)
            and all(example.path.parent == path for example in dataset.examples)
        )
        if not is_class:
            return dataset
    label, directory = (path.name, path) if path.is_dir() else (path.stem, extract_archive(path))
    if normalize_label(label) == UNSURE_DIRECTORY:
        return Dataset((), (f"Left out {path}, which is no class.",), frozenset())
    examples = tuple(Example(image_path, label) for image_path in find_images([directory]))
    return Dataset(examples, (), frozenset({LabelSource.DIRECTORIES}))


class _ContentIndex:
    """Finds examples by content. A file is hashed once, when a query first has the same size."""

    def __init__(self, paths_by_label: dict[str, list[Path]]) -> None:
        self._unhashed_by_size: dict[int, list[LabeledPath]] = defaultdict(list)
        self._labels_by_digest: dict[str, dict[Path, str]] = defaultdict(dict)
        self._digests: dict[Path, str] = {}
        for label, paths in paths_by_label.items():
            for path in paths:
                self.add_path(path, label)

    def add_path(self, path: Path, label: str) -> None:
        with suppress(OSError):
            self._unhashed_by_size[path.stat().st_size].append((path, label))

    def find_duplicates(self, source: Path) -> dict[Path, str]:
        """The label of each example that has the content of `source`, by path."""
        for path, label in self._unhashed_by_size.pop(source.stat().st_size, ()):
            with suppress(OSError):
                self._digests[path] = compute_file_digest(path)
                self._labels_by_digest[self._digests[path]][path] = label
        return dict(self._labels_by_digest.get(compute_file_digest(source), {}))

    def remove_paths(self, paths: Iterable[Path]) -> None:
        """`paths` must come from `find_duplicates`."""
        for path in paths:
            del self._labels_by_digest[self._digests.pop(path)][path]
