"""Encoder specifications: everything that heads and OOD detection assume about an encoder."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.learning.vectors import l2_normalize

type Pooling = Literal["class_token", "attention", "mean", "std", "x_moment", "y_moment"]
"""Reduction over tokens. A moment is the mean weighted by the patch coordinate, from -1 to 1."""
type FeatureGroupWeights = tuple[float, ...]
"""One weight per feature group, in layout order. A weight of 0 drops the group."""


@dataclass(frozen=True)
class FeatureGroup:
    """`width` consecutive feature columns, pooled from the output of one encoder block."""

    width: int
    pooling: Pooling = "mean"
    block_index: int = -1


@dataclass(frozen=True)
class EncoderSpec:
    """Describes an encoder from uint8 RGB (N, input_size_px, input_size_px, 3) to (N, features)."""

    id: str
    input_size_px: int
    feature_groups: tuple[FeatureGroup, ...]
    """The feature layout: the feature vector is the concatenation of these groups."""
    embedding_slice: slice
    """The columns that OOD detection and distillation compare. Clipped to `feature_count`."""
    candidate_group_weights: tuple[FeatureGroupWeights, ...] = ()
    """Kernel ridge cross-validates these and prefers the first. Empty means equal weights."""
    supervised_group_weights: FeatureGroupWeights = ()
    """A further candidate, whose columns are also scaled by how well each separates the classes."""
    camera_slice: slice | None = None
    """Columns that tell cameras apart better than objects, if the encoder has such."""

    @property
    def feature_count(self) -> int:
        return sum(group.width for group in self.feature_groups)

    @property
    def embedding_columns(self) -> IntArray:
        return np.arange(self.feature_count)[self.embedding_slice]

    @property
    def embedding_dim(self) -> int:
        return len(self.embedding_columns)

    def extract_embeddings(self, features: FloatArray) -> FloatArray:
        """Map (N, feature_count) to L2-normalized (N, embedding_dim)."""
        return l2_normalize(features[:, self.embedding_slice])


DINOV2_SMALL = EncoderSpec(
    id="dinov2-small",
    input_size_px=196,
    feature_groups=(
        FeatureGroup(384, "class_token", 11),
        FeatureGroup(384, "std", 11),
        FeatureGroup(384, "class_token", 10),
        FeatureGroup(384, "mean", 7),
        FeatureGroup(384, "class_token", 5),
        FeatureGroup(384, "class_token", 2),
        FeatureGroup(384, "mean", 2),
        FeatureGroup(384, "x_moment", 5),
        FeatureGroup(384, "y_moment", 5),
    ),
    embedding_slice=slice(0, 384),
    candidate_group_weights=(
        (1.0, 0.45, 0.5, 0.5, 0.3, 0.3, 0.3, 0.0, 0.0),  # Object category: late blocks.
        (0.4, 0.0, 0.0, 0.5, 0.0, 0.7, 1.0, 0.0, 0.0),  # Color and texture: early blocks.
        (0.3, 0.0, 0.0, 0.7, 0.0, 0.0, 0.4, 1.0, 1.0),  # Position and orientation: moments.
    ),
    supervised_group_weights=(1.0, 0.5, 1.0, 0.7, 1.0, 0.5, 0.5, 1.2, 1.2),  # Combined attributes.
    camera_slice=slice(4 * 384, 5 * 384),  # The class token of block 5.
)

SIGLIP_BASE = EncoderSpec(
    id="siglip-base",
    input_size_px=224,
    feature_groups=(
        FeatureGroup(768, "attention", 11),
        FeatureGroup(768, "mean", 8),
        FeatureGroup(768, "mean", 5),
        FeatureGroup(768, "mean", 2),
        FeatureGroup(768, "x_moment", 5),
        FeatureGroup(768, "y_moment", 5),
    ),
    embedding_slice=slice(0, 768),
    # Four groups at most, so that the landmarks fit in a file of 100 MB.
    candidate_group_weights=(
        (1.0, 0.7, 0.7, 0.7, 0.0, 0.0),  # Object category and material.
        (0.3, 0.0, 0.7, 1.0, 0.0, 0.0),  # Color and texture: early blocks.
        (0.3, 0.0, 0.7, 0.0, 1.0, 1.0),  # Position and orientation: moments.
    ),
)

MOBILENET_SMALL = EncoderSpec(
    id="mobilenetv4-small",
    input_size_px=192,
    feature_groups=(FeatureGroup(384),) * 3,  # Two from the last stage, one from the fourth.
    embedding_slice=slice(0, 384),
    candidate_group_weights=(
        (0.7, 0.7, 1.0),  # Object category and material.
        (0.2, 0.2, 1.0),  # Color and texture.
    ),
)
