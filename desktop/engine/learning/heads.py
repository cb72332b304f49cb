"""Classification heads: a linear layer, optionally on an RBF kernel and with a text prior."""

from dataclasses import dataclass, replace

import numpy as np

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.learning.text_prior import TextPrior
from desktop.engine.learning.vectors import l2_normalize

RBF_GAMMA = 1.6
"""Inverse bandwidth. Orthogonal unit vectors keep a kernel value of 0.2, so the kernel is wide."""


@dataclass(frozen=True)
class RbfKernel:
    """RBF kernel on L2-normalized features: `exp(gamma * (x @ z - 1))`."""

    columns: IntArray
    """Indices of the feature columns in use. `mean` and `scale` have the same shape."""
    mean: FloatArray
    scale: FloatArray
    landmarks: FloatArray
    """Shape (landmark_count, column_count). Unit length, up to int8 quantization error."""
    gamma: FloatArray | float = RBF_GAMMA
    """One value, or one per landmark."""

    def normalize_features(self, features: FloatArray) -> FloatArray:
        """Map (N, feature_count) to standardized, L2-normalized (N, column_count)."""
        return l2_normalize((features[:, self.columns] - self.mean) * self.scale)

    def compute_kernel_matrix(self, normalized_features: FloatArray) -> FloatArray:
        """Map (N, column_count) to (N, landmark_count)."""
        return np.asarray(np.exp(self.gamma * (normalized_features @ self.landmarks.T - 1)))


@dataclass(frozen=True)
class Head:
    """A linear layer on the features or, with a `kernel`, on their kernel matrix."""

    weights: FloatArray
    """Shape (feature_count or landmark_count, class_count)."""
    bias: FloatArray
    kernel: RbfKernel | None = None
    prior: TextPrior | None = None
    prior_weight: FloatArray | float = 1.0
    """The factor with which the prior's probabilities are added to the logits, or one per class."""
    feature_weights: FloatArray | None = None
    """A linear layer beside the kernel, (feature_count, class_count): that of a base model."""

    def compute_logits(self, features: FloatArray) -> FloatArray:
        """Map (N, feature_count) to (N, class_count)."""
        inputs = features
        if self.kernel:
            inputs = self.kernel.compute_kernel_matrix(self.kernel.normalize_features(features))
        logits = inputs @ self.weights + self.bias
        if self.feature_weights is not None:
            logits += features @ self.feature_weights
        if self.prior:
            logits += self.prior_weight * self.prior.compute_probabilities(features)
        return np.asarray(logits)

    def scale_logits(self, factor: float) -> Head:
        return replace(
            self,
            weights=self.weights * factor,
            bias=self.bias * factor,
            prior_weight=self.prior_weight * factor,
            feature_weights=None if self.feature_weights is None else self.feature_weights * factor,
        )
