"""Near-duplicate detection for copies, burst shots and adjacent video frames."""

from collections.abc import Iterator

import cv2
import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray, IntArray
from desktop.engine.imaging.resizing import resize_image

THUMBNAIL_SIDE_PX = 8
FINGERPRINT_SIZE = 3 * THUMBNAIL_SIDE_PX**2
BLUR_SIDE_PX = 32
BLUR_SIGMA_PX = 1.5
"""Low-pass filtering before the last downsampling makes the fingerprint tolerate small shifts."""
MIN_FINGERPRINT_NORM = 60.0
"""Lower bound of the divisor, so that a uniform image's noise is not amplified to unit length."""

NEAR_DUPLICATE_DISTANCE = 0.36
"""Euclidean distance between fingerprints. A translation by 4% stays within it."""
DUPLICATE_DISTANCE = 0.03
"""A recompressed copy of the same size stays within this distance."""
TYPICAL_DISTANCE_QUANTILE = 0.75
RELATIVE_DISTANCE_THRESHOLD = 0.35
"""A fixed camera makes all images similar, so the threshold is at most this fraction of the data
set's typical pairwise distance."""

# Single linkage chains dissimilar images in a dense data set. A class's largest cluster is split
# again at a lower threshold while it is both large and spread out.
MAX_CLUSTER_SIZE_DIVISOR = 3
MAX_CLUSTER_SPREAD_RATIO = 1.4
THRESHOLD_DECAY = 0.8
MAX_THRESHOLD_REDUCTION = 2.5

STATISTICS_SAMPLE_COUNT = 300
"""Bounds the cost of estimating a distance quantile or the principal axis."""
QUERY_BATCH_SIZE = 64
"""Keeps the distance matrix linear in the number of references."""


def compute_fingerprint(image: ImageArray) -> FloatArray:
    """Return a zero-mean, L2-normalized thumbnail of shape (FINGERPRINT_SIZE,), norm at most 1."""
    resized = resize_image(image, BLUR_SIDE_PX, BLUR_SIDE_PX).astype(np.float32)
    blurred = cv2.GaussianBlur(resized, (0, 0), BLUR_SIGMA_PX)
    values = cv2.resize(blurred, (THUMBNAIL_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA).ravel()
    values = values - values.mean()
    return np.asarray(values / max(float(np.linalg.norm(values)), MIN_FINGERPRINT_NORM), np.float32)


def group_near_duplicates(fingerprints: FloatArray, class_indices: IntArray) -> IntArray:
    """Return a group id per image, from single-linkage clustering within each class.

    `fingerprints` has shape (image_count, FINGERPRINT_SIZE), `class_indices` (image_count,).
    """
    if not len(fingerprints):
        return np.zeros(0, np.intp)
    typical_distance = _estimate_distance_quantile(fingerprints, TYPICAL_DISTANCE_QUANTILE)
    relative_threshold = RELATIVE_DISTANCE_THRESHOLD * typical_distance
    initial_threshold = max(DUPLICATE_DISTANCE, min(NEAR_DUPLICATE_DISTANCE, relative_threshold))
    group_ids = np.arange(len(fingerprints))
    for class_index in np.unique(class_indices):
        members = np.flatnonzero(class_indices == class_index)
        max_cluster_size = len(members) / MAX_CLUSTER_SIZE_DIVISOR
        threshold = initial_threshold
        while True:
            group_ids[members] = members[_cluster_single_linkage(fingerprints[members], threshold)]
            members = members[group_ids[members] == np.bincount(group_ids[members]).argmax()]
            median_distance = _estimate_distance_quantile(fingerprints[members], 0.5)
            if (
                len(members) <= max_cluster_size
                or median_distance <= MAX_CLUSTER_SPREAD_RATIO * initial_threshold
                or threshold < initial_threshold / MAX_THRESHOLD_REDUCTION
            ):
                break
            threshold *= THRESHOLD_DECAY
    return group_ids


def find_neighbors(
    queries: FloatArray, references: FloatArray, max_distance: float
) -> Iterator[tuple[int, IntArray]]:
    """Yield (query index, reference indices within `max_distance`) for each query that has any."""
    for start in range(0, len(queries), QUERY_BATCH_SIZE):
        batch = queries[start : start + QUERY_BATCH_SIZE]
        is_neighbor = _compute_pairwise_distances(batch, references) <= max_distance
        for row in np.flatnonzero(is_neighbor.any(axis=1)):
            yield start + int(row), np.flatnonzero(is_neighbor[row])


def find_nearest_in_other_class(
    fingerprints: FloatArray, class_indices: IntArray, max_distance: float
) -> list[tuple[int, int]]:
    """Pair each index with its nearest of another class within `max_distance`, nearest first."""
    if not len(fingerprints):
        return []
    # A projection never increases a distance, so only a window of the sorted rows can be in range.
    projections = fingerprints @ _estimate_principal_axis(fingerprints)
    order = np.argsort(projections)
    projections, distance_by_pair = projections[order], {}
    for start in range(0, len(order), QUERY_BATCH_SIZE):
        batch = slice(start, start + QUERY_BATCH_SIZE)
        bounds = projections[batch][[0, -1]] + (-max_distance, max_distance)
        queries, references = order[batch], order[slice(*np.searchsorted(projections, bounds))]
        distances = _compute_pairwise_distances(fingerprints[queries], fingerprints[references])
        distances[class_indices[queries, None] == class_indices[references]] = np.inf
        for row in np.flatnonzero(distances.min(axis=1) <= max_distance):
            first, second = sorted((int(queries[row]), int(references[distances[row].argmin()])))
            distance_by_pair[first, second] = float(distances[row].min())
    return sorted(distance_by_pair, key=distance_by_pair.__getitem__)


def _estimate_principal_axis(fingerprints: FloatArray) -> FloatArray:
    sample = _sample_evenly(fingerprints)
    return np.asarray(np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False).Vh[0])


def _sample_evenly(fingerprints: FloatArray) -> FloatArray:
    return fingerprints[:: max(1, len(fingerprints) // STATISTICS_SAMPLE_COUNT)]


def _cluster_single_linkage(fingerprints: FloatArray, threshold: float) -> IntArray:
    """Return the lowest index in each fingerprint's connected component."""
    roots = np.arange(len(fingerprints))
    for _, neighbors in find_neighbors(fingerprints, fingerprints, threshold):
        if (roots[neighbors] != roots[neighbors[0]]).any():
            roots[np.isin(roots, roots[neighbors])] = roots[neighbors].min()
    return roots


def _estimate_distance_quantile(fingerprints: FloatArray, quantile: float) -> float:
    sample = _sample_evenly(fingerprints)
    return float(np.quantile(_compute_pairwise_distances(sample, sample), quantile))


def _compute_pairwise_distances(rows: FloatArray, columns: FloatArray) -> FloatArray:
    """Return Euclidean distances of shape (len(rows), len(columns))."""
    squared_norms = np.einsum("ij,ij->i", rows, rows)[:, None]
    squared_norms = squared_norms + np.einsum("ij,ij->i", columns, columns)
    return np.asarray(np.sqrt(np.maximum(squared_norms - 2 * rows @ columns.T, 0)))
