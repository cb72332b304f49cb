"""Random encoder features, for tests that need no real encoder."""

import numpy as np

from desktop.engine.learning.encoder_spec import EncoderSpec, FeatureGroup

# Unlike DINOv2 in every field: unequal groups, an embedding that does not start at column 0, and
# no candidate weights.
UNEVEN_SPEC = EncoderSpec(
    "uneven", 32, (FeatureGroup(40), FeatureGroup(768)), embedding_slice=slice(40, 808)
)


def sample_features(rng, spec, row_count):
    return rng.standard_normal((row_count, spec.feature_count), dtype=np.float32)
