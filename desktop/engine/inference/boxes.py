"""Bounding boxes, their overlap, and non-maximum suppression."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray

MAX_IOU = 0.5
"""Boxes that overlap more describe one object."""
MIN_VOTING_IOU = 0.7
"""Boxes that overlap more are averaged, which steadies a box from frame to frame."""
MAX_CONTAINMENT = 0.8
"""With more of the smaller box inside the larger, one is a part of an object or a group."""
MIN_NESTED_SCORE = 0.65
MAX_NESTED_AREA_RATIO = 0.3
"""A nested box is retained if it is this confident and small: an item beside a diagonal one."""
MAX_BOX_COUNT = 100


class Box(NamedTuple):
    """In fractions of the image's width and height. `x` and `y` are the left and top edges."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def from_corners(cls, left: float, top: float, right: float, bottom: float) -> Self:
        return cls(left, top, right - left, bottom - top)

    @property
    def corners(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        return self.x, self.y, self.x + self.width, self.y + self.height

    def crop_image(self, image: ImageArray) -> ImageArray:
        """Return a view of the box's pixels inside `image`, with at least one pixel."""
        height, width = image.shape[:2]
        left, top, right, bottom = self.corners
        return image[_to_slice(top, bottom, height), _to_slice(left, right, width)]


@dataclass(frozen=True, slots=True)
class ScoredBox:
    box: Box
    score: float
    """From 0 to 1."""


def compute_ious(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return shape (M, N) for corner boxes of shapes (M, 4) and (N, 4)."""
    intersections = _compute_intersections(first, second)
    unions = _compute_areas(first)[:, None] + _compute_areas(second) - intersections
    return np.asarray(intersections / np.maximum(unions, np.finfo(np.float32).tiny))


def suppress_overlaps(corners: FloatArray, scores: FloatArray, min_score: float) -> list[ScoredBox]:
    """Return one box per object, by descending score. `corners` (N, 4) have positive areas.

    Boxes below `min_score` only take part in the averaging.
    """
    order = np.argsort(-scores, kind="stable")
    corners, scores = corners[order], scores[order]
    areas = _compute_areas(corners)
    is_remaining = np.ones(len(scores), bool)
    retained: list[ScoredBox] = []
    while is_remaining.any() and len(retained) < MAX_BOX_COUNT:
        best = is_remaining.argmax()
        if scores[best] < min_score:
            break
        intersections = _compute_intersections(corners[best, None], corners)[0]
        ious = intersections / (areas + areas[best] - intersections)
        weights = scores**2 * (is_remaining & (ious > MIN_VOTING_IOU))
        mean_corners = weights @ corners / weights.sum()
        retained.append(ScoredBox(Box.from_corners(*mean_corners.tolist()), float(scores[best])))
        is_nested = intersections > MAX_CONTAINMENT * np.minimum(areas, areas[best])
        is_distinct = (scores >= MIN_NESTED_SCORE) & (ious < MAX_NESTED_AREA_RATIO)
        is_remaining &= (ious <= MAX_IOU) & (is_distinct | ~is_nested)
    return retained


def _compute_areas(corners: FloatArray) -> FloatArray:
    return (corners[:, 2] - corners[:, 0]) * (corners[:, 3] - corners[:, 1])


def _compute_intersections(first: FloatArray, second: FloatArray) -> FloatArray:
    start = np.maximum(first[:, None, :2], second[:, :2])
    size = np.maximum(np.minimum(first[:, None, 2:], second[:, 2:]) - start, 0)
    return np.asarray(size[..., 0] * size[..., 1])


def _to_slice(start: float, end: float, length_px: int) -> slice:
    start_px = min(max(round(start * length_px), 0), length_px - 1)
    return slice(start_px, max(round(end * length_px), start_px + 1))
