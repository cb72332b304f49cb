"""Classification metrics: confusion matrix, precision, recall, calibration, Wilson interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from desktop.engine.common.arrays import IntArray

# The customary bin count of the expected calibration error, so that values are comparable.
CALIBRATION_BIN_COUNT = 15
Z_SCORE_95 = 1.959964


@dataclass(frozen=True)
class ClassMetrics:
    label: str
    support: int
    precision: float | None
    """None if the class was never predicted."""
    recall: float | None
    """None if `support` is 0."""


@dataclass(frozen=True)
class CalibrationBin:
    sample_count: int
    mean_confidence: float
    accuracy: float


def compute_confusion_matrix(
    labels: Sequence[str], true_labels: Sequence[str], predicted_labels: Sequence[str]
) -> IntArray:
    """Return counts with a row per true label and a column per predicted one, in `labels` order."""
    index_by_label = {label: index for index, label in enumerate(labels)}
    matrix = np.zeros((len(labels), len(labels)), np.int64)
    for true_label, predicted_label in zip(true_labels, predicted_labels, strict=True):
        matrix[index_by_label[true_label], index_by_label[predicted_label]] += 1
    return matrix


def compute_class_metrics(labels: Sequence[str], confusion_matrix: IntArray) -> list[ClassMetrics]:
    rows = zip(
        labels,
        confusion_matrix.diagonal().tolist(),
        confusion_matrix.sum(axis=0).tolist(),
        confusion_matrix.sum(axis=1).tolist(),
        strict=True,
    )
    return [
        ClassMetrics(
            label,
            support,
            precision=true_positives / predicted_count if predicted_count else None,
            recall=true_positives / support if support else None,
        )
        for label, true_positives, predicted_count, support in rows
    ]


def compute_calibration_bins(
    confidences: np.ndarray, is_correct: np.ndarray
) -> list[CalibrationBin]:
    """Return the non-empty equal-width bins, in ascending order. The last one includes 1.0."""
    bin_indices = np.minimum(confidences * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1)
    bin_indices = bin_indices.astype(int)
    masks = (bin_indices == bin_index for bin_index in np.unique(bin_indices))
    return [
        CalibrationBin(
            int(mask.sum()), float(confidences[mask].mean()), float(is_correct[mask].mean())
        )
        for mask in masks
    ]


def compute_expected_calibration_error(bins: Sequence[CalibrationBin]) -> float:
    """ECE: the mean of |accuracy - confidence| over the bins, weighted by sample count."""
    errors = [abs(entry.accuracy - entry.mean_confidence) for entry in bins]
    return float(np.average(errors, weights=[entry.sample_count for entry in bins]))


def compute_wilson_interval(success_count: int, total_count: int) -> tuple[float, float]:
    """Return the 95% confidence interval of a proportion. It stays within 0 and 1."""
    z = Z_SCORE_95
    count_variance = success_count * (total_count - success_count) / total_count
    center = (success_count + z**2 / 2) / (total_count + z**2)
    half_width = z * math.sqrt(count_variance + z**2 / 4) / (total_count + z**2)
    return max(0.0, center - half_width), min(1.0, center + half_width)


def format_percentage(fraction: float | None) -> str:
    return "–" if fraction is None else f"{fraction:.1%}"
