"""Construction of an RBF kernel: the scale of each feature column, and the landmarks."""

from dataclasses import dataclass

import numpy as np

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.learning.class_balance import compute_balanced_weights
from desktop.engine.learning.encoder_spec import EncoderSpec, FeatureGroupWeights
from desktop.engine.learning.heads import RbfKernel
from desktop.engine.learning.vectors import l2_normalize, quantize_rows

VARIANCE_SHRINKAGE = 0.3
"""Fraction of a group's mean variance added to each column's: whitening is only partial."""
VARIANCE_EPSILON = 1e-8
"""Keeps a constant column from dividing by zero."""
RELEVANCE_EXPONENT = 1.5
"""Higher suits a subtle attribute, such as direction. Lower keeps a dominant attribute, such as
position, from masking the others."""
MIN_RELEVANCE = 1e-3
"""Keeps every column in use if the classes have equal means."""


@dataclass(frozen=True)
class KernelConfig:
    spec: EncoderSpec
    group_weights: FeatureGroupWeights
    is_supervised: bool = False
    """Also scales each column by the fraction of its variance that lies between the classes. That
    selects the attributes in which they differ, from any feature groups."""


def build_kernel(config: KernelConfig, features: FloatArray, class_indices: IntArray) -> RbfKernel:
    """Each row of `features` becomes a landmark. Classes weigh equally in the statistics."""
    sample_weights = compute_balanced_weights(class_indices).astype(np.float32)
    mean = sample_weights @ features
    centered = features - mean
    variance = sample_weights @ np.square(centered) + VARIANCE_EPSILON
    group_ends = np.cumsum([group.width for group in config.spec.feature_groups])
    groups = zip(config.group_weights, np.split(variance, group_ends[:-1]), strict=True)
    scale = np.concatenate(
        [np.float32(weight) / _compute_whitening_divisor(group) for weight, group in groups]
    )
    if config.is_supervised:
        relevance = _compute_between_class_variance(centered, class_indices) / variance
        scale *= np.maximum(relevance, MIN_RELEVANCE) ** RELEVANCE_EXPONENT
    columns = np.flatnonzero(scale)
    # The model file stores int8 landmarks, so the weights are fitted to the quantized values.
    quantized_landmarks, row_scales = quantize_rows(
        l2_normalize((centered * scale).take(columns, axis=1))
    )
    return RbfKernel(columns, mean[columns], scale[columns], quantized_landmarks * row_scales)


def _compute_whitening_divisor(variance: FloatArray) -> FloatArray:
    """Per-column divisor that partly whitens a group and gives it a total variance of 1."""
    shrunk_variance = variance + VARIANCE_SHRINKAGE * variance.mean()
    return np.asarray(np.sqrt(shrunk_variance * (variance / shrunk_variance).sum()))


def _compute_between_class_variance(centered: FloatArray, class_indices: IntArray) -> FloatArray:
    means = [centered[class_indices == index].mean(axis=0) for index in np.unique(class_indices)]
    return np.asarray(np.square(means).mean(axis=0))
