"""Raises the familiarity of images from another camera than a taught model's examples.

Another camera lowers every similarity, so the strict threshold would reject the known classes too.
"""

from dataclasses import dataclass

import numpy as np

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.learning.sampling import sample_class_balanced
from desktop.engine.learning.vectors import compute_held_out_similarities, l2_normalize

MAX_SIGNATURE_COUNT = 128
"""They are stored in float, since their cosines differ by thousandths."""
DISTANCE_RATIO_RANGE = (1.8, 2.8)
"""Over which the bonus rises from 0 to its maximum, in units of the distance between two classes.
Nine in ten unknown objects on the examples' own camera are below it."""
MIN_CLASS_DISTANCE = 1e-3
"""For classes that the signature cannot tell apart."""


@dataclass(frozen=True)
class CameraShift:
    """A bonus of `clip(gain * nearest signature's cosine + offset, 0, max_bonus)`."""

    columns: IntArray
    signatures: FloatArray
    """L2-normalized, (example_count, column_count)."""
    gain: float
    offset: float
    max_bonus: float


def fit_camera_shift(
    features: FloatArray, class_indices: IntArray, signature_slice: slice, max_bonus: float
) -> CameraShift:
    """`signature_slice` selects features that depend more on the camera than on the object."""
    rows = sample_class_balanced(class_indices, MAX_SIGNATURE_COUNT)
    columns = np.arange(features.shape[1])[signature_slice]
    signatures = l2_normalize(features[rows][:, columns])
    distances = 1 - compute_held_out_similarities(signatures, class_indices[rows])
    class_distance = max(float(np.median(distances)), MIN_CLASS_DISTANCE)
    start, end = (1 - ratio * class_distance for ratio in DISTANCE_RATIO_RANGE)
    gain = max_bonus / (end - start)
    return CameraShift(columns, signatures, gain, -gain * start, max_bonus)
