"""Reading the directories of `--data`, `--validation` and `--negatives`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from desktop.console import print_message, show_progress
from desktop.engine.common.errors import DataError
from desktop.engine.common.formatting import format_names
from desktop.engine.data.archives import extract_archive, is_zip_file
from desktop.engine.data.datasets import describe_class_counts, merge_datasets, read_dataset
from desktop.engine.data.labels import normalize_label
from desktop.engine.data.layouts import NOTHING_DIRECTORY, Dataset, Example
from desktop.engine.data.split_names import Split
from desktop.engine.imaging.discovery import find_images
from desktop.engine.learning.sampling import sample_evenly
from trainer.data.box_crops import has_box_labels, read_box_crops

# Objects repeat within a set of scenes, so it adds at most the mean class size, or this many.
MIN_SUPPLEMENT_CLASS_SIZE = 200
# Variety between directories matters more than number, and a teacher may have to encode each.
MAX_NEGATIVES_PER_DIRECTORY = 250


def load_dataset(path: Path) -> Dataset:
    """`read_dataset` that also reads boxes. It prints the classes and their counts."""
    return load_training_data([path])[0]


def load_training_data(paths: Sequence[Path]) -> tuple[Dataset, Dataset]:
    """Return the data set to split, and a supplement that is only trained on.

    Data sets with boxes are the supplement if another one has classes.
    """
    with show_progress("Extracting") as report_progress:
        roots = {
            path: extract_archive(path, report_progress) if is_zip_file(path) else path
            for path in paths
        }
    box_roots = {path: root for path, root in roots.items() if has_box_labels(root)}
    dataset = read_dataset(path for path in paths if path not in box_roots)
    crop_datasets = list(map(read_box_crops, box_roots.values()))
    if labels := {example.label for example in dataset.examples} - {NOTHING_DIRECTORY}:
        max_class_size = max(len(dataset.examples) // len(labels), MIN_SUPPLEMENT_CLASS_SIZE)
        supplements = [_make_supplement(crops, labels, max_class_size) for crops in crop_datasets]
    else:
        dataset, supplements = merge_datasets([dataset, *crop_datasets]), []
    supplement = merge_datasets(supplements)
    print_message(describe_class_counts((*dataset.examples, *supplement.examples)))
    return dataset, supplement


def load_validation_data(paths: Sequence[Path], labels: Iterable[str]) -> Dataset:
    datasets = [_select_classes(load_dataset(path.absolute()), labels, "val") for path in paths]
    for path, dataset in zip(paths, datasets, strict=True):
        if not dataset.examples:
            raise DataError(f"--validation {path} has no image of {format_names(sorted(labels))}.")
    return merge_datasets(datasets)


def list_negative_paths(directories: Sequence[Path]) -> list[Path]:
    paths = []
    for directory in directories:
        if not directory.is_dir() or not (images := list(find_images([directory.absolute()]))):
            raise DataError(f"--negatives must be a directory with images, got {directory}.")
        paths += sample_evenly(images, MAX_NEGATIVES_PER_DIRECTORY)
    return paths


def _make_supplement(crops: Dataset, labels: Iterable[str], max_class_size: int) -> Dataset:
    """The set's own test split is left out, so that `evaluate` can still use it."""
    crops = replace(crops, examples=tuple(item for item in crops.examples if item.split != "test"))
    crops = _select_classes(crops, labels, "train")
    examples_by_label: dict[str, list[Example]] = {}
    for example in crops.examples:
        examples_by_label.setdefault(example.label, []).append(example)
    examples, notes = [], []
    for label, members in examples_by_label.items():
        examples += sample_evenly(members, max_class_size)
        if len(members) > max_class_size:
            notes.append(
                f"Using {max_class_size:,} of one set's {len(members):,} boxes of {label}."
            )
    return replace(crops, examples=tuple(examples), notes=(*crops.notes, *notes))


def _select_classes(dataset: Dataset, labels: Iterable[str], split: Split) -> Dataset:
    """Assign the examples of `labels` to `split`, and note the classes that are left out."""
    spellings = {normalize_label(label): label for label in labels}
    examples, other_labels = [], set()
    for example in dataset.examples:
        if label := spellings.get(normalize_label(example.label)):
            examples.append(Example(example.path, label, split))
        else:
            other_labels.add(example.label)
    notes = dataset.notes
    if other_labels:
        notes += (
            f"Left out, since the task has no such class: {format_names(sorted(other_labels))}.",
        )
    return replace(dataset, examples=tuple(examples), notes=notes)
