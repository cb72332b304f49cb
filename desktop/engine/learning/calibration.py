"""Calibration of held-out logits, of shape (sample_count, class_count). Classes weigh equally."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.learning.class_balance import (
    compute_balanced_weights,
    compute_effective_sample_count,
)
from desktop.engine.learning.heads import Head
from desktop.engine.learning.vectors import softmax

INVERSE_TEMPERATURE_RANGE = (1e-2, 1e3)
"""Covers overconfident networks as well as ridge outputs, which lie within about -1 to 1."""
OFFSET_FACTOR_RANGE = (-2.0, 2.0)
"""Wide enough to move any ridge output across the decision boundary."""
BISECTION_STEP_COUNT = 24
"""Narrows those ranges to a millionth."""
OFFSET_ROUND_COUNT = 3
"""Alternations between the temperature and the offset factor, which are nearly independent."""
MIN_FULL_WEIGHT_CLASS_SIZE = 3
"""At full weight, one misclassified validation image could make every prediction unsure."""


@dataclass(frozen=True)
class _CrossEntropy:
    """The class-balanced cross-entropy of a set of labels."""

    targets: NDArray[np.float64]
    sample_weights: NDArray[np.float64]
    effective_sample_count: float

    @classmethod
    def from_labels(cls, class_indices: IntArray, class_count: int) -> Self:
        weights = compute_balanced_weights(class_indices, MIN_FULL_WEIGHT_CLASS_SIZE)
        sample_count = compute_effective_sample_count(weights)
        # Label smoothing of 1 / (sample_count + 2) keeps the optimum finite at 100% accuracy.
        smoothing = 1 / (sample_count + 2)
        targets = (1 - smoothing) * np.eye(class_count)[class_indices] + smoothing / class_count
        return cls(targets, weights, sample_count)

    def compute_slope(self, logits: np.ndarray, direction: np.ndarray) -> float:
        """The derivative of the loss at `logits`, along `direction`."""
        slopes = ((softmax(logits) - self.targets) * direction).sum(axis=1)
        return float(self.sample_weights @ slopes)


def fit_inverse_temperature(logits: FloatArray, class_indices: IntArray) -> float:
    """The factor on held-out `logits` that minimizes their cross-entropy."""
    loss = _CrossEntropy.from_labels(class_indices, logits.shape[1])
    log_factor = _bisect_slope(
        lambda log_factor: loss.compute_slope(logits * math.exp(log_factor), logits),
        *map(math.log, INVERSE_TEMPERATURE_RANGE),
    )
    return math.exp(log_factor)


def fit_offset_factor(logits: FloatArray, class_indices: IntArray, offsets: FloatArray) -> float:
    """The multiple of `offsets`, (class_count,), whose addition minimizes the cross-entropy.

    This is logit adjustment with a fitted strength. A free bias per class would overfit.
    """
    loss = _CrossEntropy.from_labels(class_indices, logits.shape[1])

    def compute_slope(inverse_temperature: float, factor: float) -> float:
        # A standard normal prior on the calibrated factor keeps it near 0 without evidence.
        prior_slope = inverse_temperature * factor / loss.effective_sample_count
        calibrated_logits = inverse_temperature * (logits + factor * offsets)
        return loss.compute_slope(calibrated_logits, offsets) + prior_slope

    factor = 0.0
    for _ in range(OFFSET_ROUND_COUNT):
        inverse_temperature = fit_inverse_temperature(logits + factor * offsets, class_indices)
        factor = _bisect_slope(partial(compute_slope, inverse_temperature), *OFFSET_FACTOR_RANGE)
    return factor


def calibrate_head(
    head: Head, logits: FloatArray, class_indices: IntArray
) -> tuple[Head, FloatArray]:
    """The temperature-scaled head, and the calibrated probabilities of the held-out `logits`."""
    inverse_temperature = fit_inverse_temperature(logits, class_indices)
    return head.scale_logits(inverse_temperature), softmax(logits * inverse_temperature)


def _bisect_slope(compute_slope: Callable[[float], float], lower: float, upper: float) -> float:
    """The minimum of a unimodal function between `lower` and `upper`, from its slope's sign."""
    for _ in range(BISECTION_STEP_COUNT):
        midpoint = (lower + upper) / 2
        lower, upper = (lower, midpoint) if compute_slope(midpoint) > 0 else (midpoint, upper)
    return midpoint
