"""The one reader of data sets: directories, zip files and label CSV files."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from desktop.engine.common.concurrency import ProgressCallback
from desktop.engine.common.errors import DataError
from desktop.engine.common.formatting import format_names
from desktop.engine.data.archives import extract_archive, is_zip_file
from desktop.engine.data.label_sources import read_directory, read_selected_table
from desktop.engine.data.label_tables import TABLE_SUFFIXES
from desktop.engine.data.labels import normalize_label
from desktop.engine.data.layouts import MAX_LISTED_CLASSES, NOTHING_DIRECTORY, Dataset, Example


def read_dataset(paths: Iterable[Path], on_progress: ProgressCallback | None = None) -> Dataset:
    """Read directories, zip files and label CSV files as one data set, in a stable order.

    `on_progress` follows the extraction of a zip file.
    """
    return merge_datasets([_read_path(path, on_progress) for path in paths])


def merge_datasets(datasets: Sequence[Dataset]) -> Dataset:
    """Classes with the same normalized name are merged, under the first spelling."""
    examples = {example.path: example for dataset in datasets for example in dataset.examples}
    spellings = {NOTHING_DIRECTORY: NOTHING_DIRECTORY}
    merged_labels = {
        label: spellings.setdefault(normalize_label(label), unicodedata.normalize("NFC", label))
        for label in dict.fromkeys(example.label for example in examples.values())
    }
    return Dataset(
        tuple(Example(e.path, merged_labels[e.label], e.split) for e in examples.values()),
        tuple(note for dataset in datasets for note in dataset.notes),
        frozenset(source for dataset in datasets for source in dataset.label_sources),
    )


def describe_class_counts(examples: Iterable[Example]) -> str:
    counts = Counter(example.label for example in examples if example.label != NOTHING_DIRECTORY)
    items = (f"{label} ({count:,})" for label, count in sorted(counts.items()))
    noun = "class" if len(counts) == 1 else "classes"
    return f"Found {len(counts):,} {noun}: {format_names(items, MAX_LISTED_CLASSES)}."


def is_dataset_file(path: Path) -> bool:
    return is_zip_file(path) or (path.is_file() and path.suffix.lower() in TABLE_SUFFIXES)


def _read_path(path: Path, on_progress: ProgressCallback | None) -> Dataset:
    if path.is_dir():
        return read_directory(path)
    if not path.exists():
        raise DataError(f"{path} does not exist. Pass a directory or a zip file of images.")
    if not is_dataset_file(path):
        raise DataError(
            f"{path} is not a directory, a zip file or a label CSV. "
            "If it is another kind of archive, extract it."
        )
    return _read_archive(path, on_progress) if is_zip_file(path) else read_selected_table(path)


def _read_archive(path: Path, on_progress: ProgressCallback | None) -> Dataset:
    """Messages name the zip file, which the user knows, in place of the cache directory."""
    root = extract_archive(path, on_progress)
    try:
        dataset = read_directory(root)
    except DataError as error:
        raise type(error)(str(error).replace(str(root), str(path))) from error
    notes = tuple(note.replace(str(root), str(path)) for note in dataset.notes)
    return replace(dataset, notes=notes)
