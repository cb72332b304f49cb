"""Deterministic subsampling."""

from collections.abc import Sequence

import numpy as np

from desktop.engine.common.arrays import IntArray

INVERSE_GOLDEN_RATIO = 0.6180339887
"""Its multiples modulo 1 are a low-discrepancy sequence: any prefix is evenly spread."""


def sample_class_balanced(class_indices: IntArray, max_count: int) -> IntArray:
    """Sorted indices of up to `max_count` examples. The largest classes are subsampled first."""
    ranks = np.empty(len(class_indices))
    for class_index in np.unique(class_indices):
        members = np.flatnonzero(class_indices == class_index)
        ranks[members] = np.argsort(np.argsort(np.arange(len(members)) * INVERSE_GOLDEN_RATIO % 1))
    return np.sort(np.argsort(ranks, kind="stable")[:max_count])


def sample_evenly[Item](items: Sequence[Item], max_count: int) -> list[Item]:
    """Up to `max_count` items at even steps, in their order."""
    indices = np.linspace(0, len(items) - 1, min(len(items), max_count)).astype(int)
    return [items[index] for index in indices]
