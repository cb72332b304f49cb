"""Row-wise normalization, softmax and quantization of matrices."""

import numpy as np
from numpy.typing import NDArray

from desktop.engine.common.arrays import FloatArray, IntArray

EPSILON = 1e-9
"""Lower bound on a divisor, so that a zero row stays zero."""


def l2_normalize(rows: FloatArray) -> FloatArray:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), EPSILON))


def compute_held_out_similarities(unit_rows: FloatArray, group_ids: IntArray) -> FloatArray:
    """Each row's cosine similarity to its nearest neighbor in another group, or -1."""
    similarities = np.where(group_ids[:, None] == group_ids, -1, unit_rows @ unit_rows.T)
    return np.asarray(similarities.max(axis=1))


def quantize_rows(rows: FloatArray) -> tuple[NDArray[np.int8], FloatArray]:
    """Symmetric int8 quantization: `rows` is about `values * scales`, with scales (N, 1)."""
    scales = np.maximum(np.abs(rows).max(axis=1, keepdims=True), EPSILON) / 127
    return np.round(rows / scales).astype(np.int8), scales.astype(np.float32)


def softmax(logits: np.ndarray) -> FloatArray:
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(exponentials / exponentials.sum(axis=1, keepdims=True), np.float32)
