"""Assigns a frame's detections to tracks."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import Box, ScoredBox
from desktop.live.tracking.appearance import compute_patch_distance
from desktop.live.tracking.config import TrackingConfig
from desktop.live.tracking.geometry import Vector, compute_intersection_area
from desktop.live.tracking.track import Track, find_clipped_edges

# A cost is a distance in object sizes. These terms rank the matches that the gates allow.
SIZE_COST = 0.4
"""Per unit of the log ratio of the widths, and of the heights."""
STOP_COST = 0.3
"""For assuming that the object stopped where it was last seen."""
LOST_COST = 0.15
TENTATIVE_COST = 0.3
WEAK_COST = 0.5
RELATIVE_PREDICTION_ERROR = 0.2
"""Of the predicted distance: the velocity is an estimate."""


def match_detections(
    tracks: Sequence[Track],
    detections: Sequence[ScoredBox],
    time_s: float,
    thumbnail: ImageArray | None,
    score_threshold: float,
    config: TrackingConfig,
) -> dict[int, int]:
    """Return the detection's index by the track's index.

    The cheapest pair is matched first. Unlike a minimum-cost assignment, this never moves a row of
    good matches along by one in order to match one more track.
    """
    if not tracks or not detections:
        return {}
    edges = np.array([detection.box.corners for detection in detections]).reshape(-1, 2, 2)
    is_weak = np.array([detection.score < score_threshold for detection in detections])
    costs = np.array([_compute_costs(track, edges, is_weak, time_s, config) for track in tracks])
    matches: dict[int, int] = {}
    while np.isfinite(costs.min()):
        track_index, detection_index = divmod(int(costs.argmin()), len(detections))
        track, box = tracks[track_index], detections[detection_index].box
        if _is_other_object(track, box, time_s, thumbnail, config):
            costs[track_index, detection_index] = np.inf
        else:
            matches[track_index] = detection_index
            costs[track_index] = costs[:, detection_index] = np.inf
    return matches


def _compute_costs(
    track: Track,
    edges: NDArray[np.float64],
    is_weak: NDArray[np.bool_],
    time_s: float,
    config: TrackingConfig,
) -> NDArray[np.float64]:
    """Return shape (N,) for `edges` of shape (N, 2, 2). An impossible match costs infinity."""
    elapsed_s, scale, size = time_s - track.last_seen_s, track.scale, np.ptp(track.extent, axis=0)
    shift = track.velocity * elapsed_s
    sizes, offsets = edges[:, 1] - edges[:, 0], edges.mean(axis=1) - track.center
    clipped_edges = find_clipped_edges(edges, config)
    is_clipped = clipped_edges.any(axis=(1, 2))
    is_at_new_border = (clipped_edges & ~track.clipped_edges).any(axis=(1, 2))
    # A box at another border is more likely the next item than one that was lost or has turned.
    is_behind = (offsets @ shift < 0) & (track.is_confirmed and not track.is_at_rest)
    is_entering = is_at_new_border & (is_behind | (not track.is_visible))
    may_maneuver = ~is_weak & ~is_entering & (track.is_visible or track.is_confirmed)
    progress = np.where(may_maneuver, _project_onto_path(offsets / scale, shift / scale), 1.0)
    errors = np.abs(offsets - progress[:, None] * shift)

    tolerance = config.relative_match_distance * scale + RELATIVE_PREDICTION_ERROR * np.abs(shift)
    speed_error = config.max_speed if track.detection_count == 1 else config.max_speed_change
    maneuver_distance = speed_error * elapsed_s * (elapsed_s <= config.max_maneuver_s)
    tolerances = tolerance + maneuver_distance * may_maneuver[:, None]
    # The center of a part of an object, or of a group, is off by up to half the size difference.
    gaps = np.maximum(errors - np.abs(sizes - size) / 2, 0)
    log_ratios = np.log(np.maximum(sizes, 1e-6) / np.maximum(size, 1e-6))
    is_similar_size = np.abs(log_ratios.sum(axis=1)) <= math.log(config.max_area_ratio)
    # The smaller of the two may be clipped, and thus be of any size.
    is_size_unknown = np.where(log_ratios.sum(axis=1) < 0, is_clipped, track.is_clipped)
    is_allowed = (np.hypot(*(gaps / tolerances).T) <= 1) & (is_similar_size | is_size_unknown)

    costs = (
        np.hypot(*(errors / scale).T)
        + SIZE_COST * np.minimum(np.abs(log_ratios), 1).sum(axis=1)
        + STOP_COST * (1 - progress) * min(math.hypot(*(shift / scale)), 1)
        + LOST_COST * (not track.is_visible)
        + TENTATIVE_COST * (not track.is_confirmed)
        + WEAK_COST * is_weak
    )
    return np.asarray(np.where(is_allowed, costs, np.inf))


def _project_onto_path(offsets: NDArray[np.float64], path: Vector) -> NDArray[np.float64]:
    """Return the fraction of `path`, from 0 to 1, that is nearest to each offset."""
    return np.asarray((offsets @ path / max(float(path @ path), 1e-12)).clip(0, 1))


def _is_other_object(
    track: Track, box: Box, time_s: float, thumbnail: ImageArray | None, config: TrackingConfig
) -> bool:
    """Whether the pixels show that `box` is not the track's object."""
    if thumbnail is None or track.thumbnail is None:
        return False
    if not track.is_at_rest:
        # Its appearance changes too fast to compare, unless it is still on its predicted path.
        predicted_box = track.predict_box(time_s)
        if not track.is_confirmed or compute_intersection_area(box, predicted_box):
            return False
        distance = compute_patch_distance(track.thumbnail, track.box, thumbnail, predicted_box)
        return distance <= config.max_same_distance
    if track.is_clipped and not track.clipped_edges.all(axis=0).any():
        return False  # It shows more of itself when its belt starts again.
    return all(
        compute_patch_distance(track.thumbnail, track.box, thumbnail, candidate_box)
        >= config.min_replaced_distance
        for candidate_box in (box, track.box)
    )
