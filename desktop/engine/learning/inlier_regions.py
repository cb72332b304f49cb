"""Further regions of the embedding space that a large model accepts, beside its embedding bank."""

from dataclasses import dataclass

import numpy as np

from desktop.engine.common.arrays import FloatArray
from desktop.engine.learning.vectors import softmax

PROFILE_SCALE = 60.0
"""The inverse temperature of a concept profile."""


@dataclass(frozen=True)
class InlierRegion:
    """A familiarity of `gain * (nearest inlier - nearest outlier) + offset`, by dot products."""

    inliers: FloatArray
    gain: float
    offset: float
    outliers: FloatArray | None = None
    concepts: FloatArray | None = None
    """If set, `inliers` are concept profiles over these text embeddings."""


def compute_concept_profiles(embeddings: FloatArray, concepts: FloatArray) -> FloatArray:
    """Unit rows, (N, concept_count): the square root of each image's distribution over concepts.

    Their dot product is the Bhattacharyya coefficient. Unlike the cosine of two embeddings, it
    depends on what the objects are, and hardly on a background that they share.
    """
    return np.sqrt(softmax(PROFILE_SCALE * embeddings @ concepts.T))
