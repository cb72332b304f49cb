"""Labeled feature vectors, and their division for cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.learning.sampling import sample_class_balanced
from desktop.engine.learning.text_prior import TextPrior

RIDGE_ALPHA = 0.01
"""L2 penalty. It is small against the kernel's diagonal of 1, so the fit nearly interpolates."""


@dataclass(frozen=True)
class Samples:
    """A training set and how it is weighted. Every array has one row per sample."""

    features: FloatArray
    class_indices: IntArray
    group_ids: IntArray
    """Samples that share a value are held out together. A group lies within one class."""
    is_augmented: NDArray[np.bool_]
    ridge_alpha: float = RIDGE_ALPHA
    prior: TextPrior | None = None
    """If set, a head is fitted to the residuals of its probabilities."""
    balance_classes: bool = True
    targets: FloatArray | None = None
    """Class probabilities, in place of the one-hot `class_indices`."""

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: IntArray | NDArray[np.bool_]) -> Samples:
        return replace(
            self,
            features=self.features[rows],
            class_indices=self.class_indices[rows],
            group_ids=self.group_ids[rows],
            is_augmented=self.is_augmented[rows],
            targets=None if self.targets is None else self.targets[rows],
        )

    def select_balanced_subset(self, max_count: int) -> Samples:
        """Up to `max_count` unaugmented samples."""
        rows = np.flatnonzero(~self.is_augmented)
        return self[rows[sample_class_balanced(self.class_indices[rows], max_count)]]

    def compute_imbalance_ratios(self) -> FloatArray:
        """By which factor each class is smaller than the largest, (class_count,).

        A class must be smaller both in samples and in groups, as near-duplicates add no coverage.
        Without `balance_classes`, every factor is 1.
        """
        first_rows = np.unique(self.group_ids, return_index=True)[1]
        sizes = np.array(
            [np.bincount(self.class_indices), np.bincount(self.class_indices[first_rows])]
        )
        ratios = sizes.max(axis=1, keepdims=True) / np.maximum(sizes, 1)
        return np.where(self.balance_classes, ratios.min(axis=0), 1).astype(np.float32)

    def iterate_fold_masks(self, max_fold_count: int) -> Iterator[NDArray[np.bool_]]:
        """Stratified group k-fold: the rows to hold out. No fold holds out a whole class."""
        rows = np.flatnonzero(compute_validation_mask(self.class_indices, self.group_ids))
        keys = np.column_stack([self.class_indices[rows], self.group_ids[rows]])
        fold_indices = np.full(len(self), -1)
        fold_indices[rows] = np.unique(keys, axis=0, return_inverse=True)[1] % max_fold_count
        return (fold_indices == fold_index for fold_index in np.unique(fold_indices[rows]))


def compute_validation_mask(class_indices: IntArray, group_ids: IntArray) -> NDArray[np.bool_]:
    """True for the samples that can be held out: their class has at least two groups."""
    multi_group_classes = [
        class_index
        for class_index in np.unique(class_indices)
        if np.ptp(group_ids[class_indices == class_index]) > 0
    ]
    return np.isin(class_indices, multi_group_classes)
