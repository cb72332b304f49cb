"""Stratified, group-aware training, validation and test splits of a data set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from desktop.console import show_progress
from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.common.concurrency import parallel_map
from desktop.engine.common.errors import DataError, ImageError
from desktop.engine.common.formatting import format_count
from desktop.engine.data.label_conflicts import report_label_conflicts
from desktop.engine.data.layouts import NOTHING_DIRECTORY, Example, get_trainable_labels
from desktop.engine.data.near_duplicates import (
    DUPLICATE_DISTANCE,
    FINGERPRINT_SIZE,
    compute_fingerprint,
    find_neighbors,
    group_near_duplicates,
)
from desktop.engine.data.split_names import Split
from desktop.engine.imaging.decoding import read_image
from trainer.data.sources import list_negative_paths, load_training_data, load_validation_data

# Leaves three training images after one is held out for validation and one for testing.
MIN_IMAGES_PER_CLASS = 5
TEST_FRACTION = 0.15
VALIDATION_FRACTION = 0.1
# Validation runs in every epoch, so it is capped at the larger of these two sizes.
SUFFICIENT_VALIDATION_COUNT = 500
SUFFICIENT_VALIDATION_COUNT_PER_CLASS = 6
# A fingerprint needs only a thumbnail, which a JPEG decodes much faster.
FINGERPRINT_DECODE_SIDE_PX = 32
MAX_LISTED_DUPLICATES = 5
UNASSIGNED = ""


@dataclass(frozen=True)
class Splits:
    labels: tuple[str, ...]
    examples: tuple[Example, ...]
    warnings: tuple[str, ...]
    negative_paths: tuple[Path, ...] = ()
    """Images of things outside the task."""

    def get_examples(self, split: Split) -> list[Example]:
        """Return the examples of `split`, without the empty scenes."""
        return [
            example
            for example in self.examples
            if example.split == split and example.label != NOTHING_DIRECTORY
        ]

    def list_training_paths(self) -> list[Path]:
        """Return the training split's images, followed by the negatives."""
        return [*(example.path for example in self.get_examples("train")), *self.negative_paths]

    def get_empty_scenes(self) -> list[Example]:
        return [example for example in self.examples if example.label == NOTHING_DIRECTORY]

    def get_class_indices(self, examples: Sequence[Example]) -> IntArray:
        index_by_label = {label: index for index, label in enumerate(self.labels)}
        return np.array([index_by_label[example.label] for example in examples], np.int64)


def make_splits(
    directories: Sequence[Path],
    seed: int,
    *,
    keep_near_duplicates_together: bool = True,
    validation_directories: Sequence[Path] = (),
    negative_directories: Sequence[Path] = (),
) -> Splits:
    """Keep the splits that the data set defines, and sample the missing ones.

    `validation_directories` extend the validation split, typically with another camera's images.
    """
    dataset, supplement = load_training_data([directory.absolute() for directory in directories])
    if all(example.split in ("val", "test") for example in dataset.examples):
        problem = f"{directories[0]} has no training images. Add a directory named train."
        raise DataError("\n".join([problem, *dataset.notes]))
    examples, fingerprints, warnings = _fingerprint_readable_examples(dataset.examples)
    training_examples = [example for example in examples if example.split in (None, "train")]
    labels = get_trainable_labels(training_examples, MIN_IMAGES_PER_CLASS)
    untrained_labels = {example.label for example in examples} - {*labels, NOTHING_DIRECTORY}
    warnings += [
        f"{label} has no training images, so it is excluded." for label in sorted(untrained_labels)
    ]
    validation = load_validation_data(validation_directories, labels)
    negatives = [Example(path, "") for path in list_negative_paths(negative_directories)]
    data_examples = (*dataset.examples, *supplement.examples)
    _check_disjoint(data_examples, validation.examples, "--validation")
    _check_disjoint(data_examples, negatives, "--negatives")
    validation_examples, validation_fingerprints, validation_warnings = (
        _fingerprint_readable_examples(validation.examples)
    )
    negatives, _, negative_warnings = _fingerprint_readable_examples(negatives)
    warnings += _report_duplicates_across_splits(
        [*examples, *validation_examples], np.concatenate([fingerprints, validation_fingerprints])
    )
    warnings += report_label_conflicts(examples, fingerprints)
    splits, split_warnings = _assign_splits(
        examples, labels, fingerprints if keep_near_duplicates_together else None, seed
    )
    assigned_examples = [
        replace(example, split=split or "train")
        for example, split in zip(examples, splits.tolist(), strict=True)
    ]
    all_examples = (*assigned_examples, *supplement.examples, *validation_examples)
    notes = (*dataset.notes, *supplement.notes, *validation.notes)
    return Splits(
        labels,
        tuple(example for example in all_examples if example.label not in untrained_labels),
        (*notes, *warnings, *split_warnings, *validation_warnings, *negative_warnings),
        tuple(example.path for example in negatives),
    )


def sample_whole_groups(
    group_ids: IntArray, candidate_indices: IntArray, target_count: float, rng: np.random.Generator
) -> IntArray:
    """Sample about `target_count` of `candidate_indices`, in whole groups, and never all groups."""
    unique_ids, group_sizes = np.unique(group_ids[candidate_indices], return_counts=True)
    if len(unique_ids) < 2:
        return candidate_indices[:0]
    selected_ids, selected_count = [], 0
    for index in rng.permutation(len(unique_ids)):
        new_count = selected_count + int(group_sizes[index])
        if abs(new_count - target_count) < abs(selected_count - target_count):
            selected_ids.append(unique_ids[index])
            selected_count = new_count
    smallest_id = unique_ids[group_sizes.argmin()]
    return candidate_indices[np.isin(group_ids[candidate_indices], selected_ids or smallest_id)]


def _check_disjoint(
    data_examples: Sequence[Example], other_examples: Sequence[Example], option_name: str
) -> None:
    other_paths = {example.path for example in other_examples}
    if shared := next((item for item in data_examples if item.path in other_paths), None):
        raise DataError(f"{shared.path} is in both --data and {option_name}. Remove it from one.")


def _assign_splits(
    examples: Sequence[Example], labels: Sequence[str], fingerprints: FloatArray | None, seed: int
) -> tuple[np.ndarray, list[str]]:
    """Return each example's split or `UNASSIGNED`, and warnings.

    With `fingerprints`, each group of near-duplicates stays in one split.
    """
    example_labels = np.array([example.label for example in examples])
    splits = np.array([example.split or UNASSIGNED for example in examples], "U5")
    is_assignable = np.isin(splits, (UNASSIGNED, "train")) & np.isin(example_labels, labels)
    group_ids = np.arange(len(examples))
    if fingerprints is not None:
        class_indices = np.searchsorted(labels, example_labels[is_assignable])
        group_ids[is_assignable] = group_near_duplicates(fingerprints[is_assignable], class_indices)
    needs_validation = not np.isin(example_labels[splits == "val"], labels).any()
    validation_fraction = _compute_validation_fraction(int(is_assignable.sum()), len(labels))
    rng, warnings = np.random.default_rng(seed), []
    for label in labels:
        indices = np.flatnonzero(is_assignable & (example_labels == label))
        test_count = TEST_FRACTION * (splits[indices] == UNASSIGNED).sum()
        if needs_validation:
            validation_count = validation_fraction * len(indices)
            validation_indices = sample_whole_groups(group_ids, indices, validation_count, rng)
            if not len(validation_indices):
                validation_indices = indices[-max(1, round(validation_count)) :]
                warnings.append(
                    f"All images of {label} are near-duplicates: its accuracy is overestimated."
                )
            splits[validation_indices] = "val"
        # A group with a member in another split would leak into the test split.
        assigned_group_ids = group_ids[indices[splits[indices] != UNASSIGNED]]
        candidate_indices = indices[~np.isin(group_ids[indices], assigned_group_ids)]
        splits[sample_whole_groups(group_ids, candidate_indices, test_count, rng)] = "test"
    return splits, warnings


def _compute_validation_fraction(example_count: int, class_count: int) -> float:
    max_count = max(
        SUFFICIENT_VALIDATION_COUNT, SUFFICIENT_VALIDATION_COUNT_PER_CLASS * class_count
    )
    return min(VALIDATION_FRACTION, max_count / example_count)


def _fingerprint_readable_examples(
    examples: Sequence[Example],
) -> tuple[list[Example], FloatArray, list[str]]:
    """Return the readable examples, their fingerprints, and a warning for each other one."""

    def fingerprint_example(example: Example) -> FloatArray | str:
        try:
            return compute_fingerprint(
                read_image(example.path, FINGERPRINT_DECODE_SIDE_PX, is_thumbnail=True)
            )
        except ImageError as error:
            return f"Skipped {example.path}: {error}"

    readable_examples: list[Example] = []
    warnings = []
    fingerprints = np.empty((len(examples), FINGERPRINT_SIZE), np.float32)
    with show_progress("Checking images") as report_progress:
        results = parallel_map(fingerprint_example, examples)
        for example, result in zip(examples, results, strict=True):
            if isinstance(result, str):
                warnings.append(result)
            else:
                fingerprints[len(readable_examples)] = result
                readable_examples.append(example)
            report_progress(len(readable_examples) + len(warnings), len(examples))
    return readable_examples, fingerprints[: len(readable_examples)], warnings


def _report_duplicates_across_splits(
    examples: Sequence[Example], fingerprints: FloatArray
) -> list[str]:
    """Return a warning for each pair of the user's own splits with data leakage."""
    warnings = []
    splits = np.array([example.split or "train" for example in examples])
    for query_split, reference_split in (("val", "train"), ("test", "train"), ("test", "val")):
        query_indices = np.flatnonzero(splits == query_split).tolist()
        reference_indices = np.flatnonzero(splits == reference_split).tolist()
        matches = find_neighbors(
            fingerprints[query_indices], fingerprints[reference_indices], DUPLICATE_DISTANCE
        )
        lines = [
            f"\n  {examples[query_indices[row]].path} = "
            f"{examples[reference_indices[neighbors[0]]].path}"
            for row, neighbors in matches
        ]
        if lines:
            warnings.append(
                f"Duplicates inflate the accuracy: {format_count(len(lines), 'image')} of "
                f"{query_split} also in {reference_split}, such as"
                + "".join(lines[:MAX_LISTED_DUPLICATES])
            )
    return warnings
