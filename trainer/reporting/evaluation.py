"""Evaluating a model file on labeled images, through the app's own classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from desktop.console import show_progress
from desktop.engine import Classifier, Result, Status
from desktop.engine.common.arrays import IntArray
from desktop.engine.common.errors import DataError
from desktop.engine.data.labels import match_class_names
from desktop.engine.data.layouts import NOTHING_DIRECTORY, Example
from desktop.engine.learning.class_balance import compute_balanced_accuracy, report_chance_accuracy
from trainer.data.sources import load_dataset
from trainer.reporting.metrics import (
    CalibrationBin,
    ClassMetrics,
    compute_calibration_bins,
    compute_class_metrics,
    compute_confusion_matrix,
    compute_expected_calibration_error,
    compute_wilson_interval,
)

MAX_LISTED_NAMES = 10


@dataclass(frozen=True)
class Evaluation:
    """Metrics use the top-1 prediction of every image, also where its status is `unsure`."""

    labels: tuple[str, ...]
    true_labels: tuple[str, ...]
    results: tuple[Result, ...]
    warnings: tuple[str, ...] = ()
    unreadable_count: int = 0

    @cached_property
    def predicted_labels(self) -> tuple[str, ...]:
        return tuple(result.top[0].label for result in self.results)

    @cached_property
    def is_correct(self) -> np.ndarray:
        pairs = zip(self.true_labels, self.predicted_labels, strict=True)
        return np.array([true_label == predicted_label for true_label, predicted_label in pairs])

    @property
    def correct_count(self) -> int:
        return int(self.is_correct.sum())

    @property
    def accuracy(self) -> float:
        return self.correct_count / len(self.results)

    @cached_property
    def _class_indices(self) -> IntArray:
        return np.unique_inverse(self.true_labels).inverse_indices

    @property
    def balanced_accuracy(self) -> float:
        return compute_balanced_accuracy(self.is_correct, self._class_indices)

    @property
    def chance_warnings(self) -> list[str]:
        return report_chance_accuracy(self.is_correct, self._class_indices, len(self.labels))

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        return compute_wilson_interval(self.correct_count, len(self.results))

    @property
    def summary(self) -> str:
        low, high = self.accuracy_interval
        counts = f"{self.correct_count:,} of {len(self.results):,}"
        return (
            f"{self.accuracy:.1%} ({counts}; 95% interval {low:.1%} to {high:.1%}), "
            f"balanced {self.balanced_accuracy:.1%}"
        )

    @property
    def ok_fraction(self) -> float:
        return float(np.mean([result.status is Status.OK for result in self.results]))

    @cached_property
    def confusion_matrix(self) -> IntArray:
        return compute_confusion_matrix(self.labels, self.true_labels, self.predicted_labels)

    @property
    def class_metrics(self) -> list[ClassMetrics]:
        return compute_class_metrics(self.labels, self.confusion_matrix)

    @cached_property
    def calibration_bins(self) -> list[CalibrationBin]:
        confidences = np.array([result.top[0].confidence for result in self.results])
        return compute_calibration_bins(confidences, self.is_correct)

    @property
    def expected_calibration_error(self) -> float:
        return compute_expected_calibration_error(self.calibration_bins)


def find_held_out_examples(directories: Sequence[Path]) -> tuple[list[Example], list[str]]:
    """Select each directory's test split, else its validation split, else all of it.

    Also returns messages that name the selected splits and what was left out.
    """
    selected_examples = []
    messages: list[str] = []
    for directory in directories:
        dataset = load_dataset(directory)
        messages += dataset.notes
        examples = [example for example in dataset.examples if example.label != NOTHING_DIRECTORY]
        splits = {example.split for example in examples}
        split = next((name for name in ("test", "val", "train") if name in splits), None)
        selected_examples += [example for example in examples if example.split == split]
        if split:
            messages.append(f"Using the {split} split of {directory}.")
    return selected_examples, messages


def evaluate_classifier(classifier: Classifier, examples: Sequence[Example]) -> Evaluation:
    """Examples that are unreadable, or of a class that the model lacks, become warnings."""
    label_by_class_name, warnings = _match_labels(classifier, examples)
    matched_examples = [example for example in examples if example.label in label_by_class_name]
    true_labels, results = [], []
    with show_progress("Evaluating") as report_progress:
        all_results = classifier.classify_paths(example.path for example in matched_examples)
        pairs = zip(matched_examples, all_results, strict=True)
        for completed_count, (example, result) in enumerate(pairs, 1):
            if result.status is Status.ERROR:
                warnings.append(f"Skipped {example.path}: {result.error}")
            else:
                true_labels.append(label_by_class_name[example.label])
                results.append(result)
            report_progress(completed_count, len(matched_examples))
    if not results:
        raise DataError(f"None of the images could be read. {warnings[-1]}")
    return Evaluation(
        classifier.info.labels,
        tuple(true_labels),
        tuple(results),
        tuple(warnings),
        unreadable_count=len(matched_examples) - len(results),
    )


def _match_labels(
    classifier: Classifier, examples: Sequence[Example]
) -> tuple[dict[str, str], list[str]]:
    """Return the model's label for each class name that has one, and warnings."""
    labels = classifier.info.labels
    class_names = sorted({example.label for example in examples})
    label_by_class_name = match_class_names(class_names, labels)
    if not label_by_class_name:
        raise DataError(
            f"No class matches a label of {classifier.path.name}. The classes are "
            f"{', '.join(class_names[:MAX_LISTED_NAMES])}; the labels are "
            f"{', '.join(labels[:MAX_LISTED_NAMES])}."
        )
    unmatched_names = [name for name in class_names if name not in label_by_class_name]
    warning = f"Excluded, as the model has no such label: {', '.join(unmatched_names)}"
    return label_by_class_name, [warning] if unmatched_names else []
