"""Statistics in which every class counts equally, whatever its number of samples."""

import numpy as np
from numpy.typing import NDArray

from desktop.engine.common.arrays import IntArray

CHANCE_STANDARD_ERRORS = 2
"""Guessing exceeds the chance level by this many standard errors in about 2% of the cases."""
CHANCE_MARGIN_RANGE = (0.2, 0.5)
"""Bounds of that margin, as fractions of the distance from chance to 100%. A large sample makes a
useless gain significant, and a tiny one makes even 100% insignificant."""
CARD_DECIMAL_COUNT = 3
"""A model card is displayed in tenths of a percent."""


def compute_balanced_weights(
    class_indices: IntArray, min_class_size: int = 1
) -> NDArray[np.float64]:
    """Sample weights that sum to 1, with an equal total for each class that occurs.

    A class of fewer than `min_class_size` samples gets a proportionally smaller total.
    """
    weights = 1 / np.maximum(np.bincount(class_indices), min_class_size)[class_indices]
    return np.asarray(weights / weights.sum())


def compute_effective_sample_count(weights: NDArray[np.float64]) -> float:
    """Kish's effective sample size, for `weights` that sum to 1."""
    return float(1 / (weights @ weights))


def compute_balanced_accuracy(is_correct: NDArray[np.bool_], class_indices: IntArray) -> float:
    """The mean recall of the classes that occur in `class_indices`."""
    class_sizes = np.bincount(class_indices)
    correct_counts = np.bincount(class_indices, is_correct)
    return float(np.mean(correct_counts[class_sizes > 0] / class_sizes[class_sizes > 0]))


def build_card_accuracy(name: str, accuracy: float, balanced_accuracy: float) -> dict[str, float]:
    """Entries of a model card's `accuracy`. The balanced one is listed first, if it differs."""
    if round(balanced_accuracy, CARD_DECIMAL_COUNT) == round(accuracy, CARD_DECIMAL_COUNT):
        return {name: accuracy}
    return {f"balanced {name}": balanced_accuracy, name: accuracy}


def compute_balanced_quantiles(
    values: np.ndarray, class_indices: IntArray, quantiles: tuple[float, ...]
) -> list[float]:
    """Equals `np.quantile` for classes of one size. Its weighted form does not interpolate."""
    order = np.argsort(values)
    weights = compute_balanced_weights(class_indices)[order]
    positions = np.cumsum(weights) - weights / 2
    targets = positions[0] + np.array(quantiles) * (positions[-1] - positions[0])
    return [float(value) for value in np.interp(targets, positions, values[order])]


def report_chance_accuracy(
    is_correct: NDArray[np.bool_], class_indices: IntArray, class_count: int
) -> list[str]:
    """One warning if the balanced accuracy of these held-out samples is near or below chance."""
    accuracy, chance = compute_balanced_accuracy(is_correct, class_indices), 1 / class_count
    sample_count = compute_effective_sample_count(compute_balanced_weights(class_indices))
    noise_margin = CHANCE_STANDARD_ERRORS * (chance * (1 - chance) / sample_count) ** 0.5
    min_margin, max_margin = (fraction * (1 - chance) for fraction in CHANCE_MARGIN_RANGE)
    # With many classes, twice the chance level is no longer near it.
    margin = min(max(noise_margin, min(min_margin, chance)), max_margin)
    if accuracy > chance + margin:
        return []
    return [
        f"The balanced accuracy of {accuracy:.0%} is not clearly above chance ({chance:.0%} for "
        f"{class_count} classes), so do not rely on this model. Check that the labels are correct "
        "and that the classes differ visibly, and add more examples."
    ]
