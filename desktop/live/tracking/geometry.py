"""Box arithmetic for tracking."""

import numpy as np
from numpy.typing import NDArray

from desktop.engine.inference.boxes import Box

type Vector = NDArray[np.float64]
"""Shape (2,): x and y."""
type Edges = NDArray[np.float64]
"""Shape (2, 2): the top left corner and the bottom right corner."""


def convert_to_edges(box: Box) -> Edges:
    return np.array(box.corners).reshape(2, 2)


def convert_to_box(edges: Edges) -> Box:
    return Box.from_corners(*edges.ravel().tolist())


def compute_area(box: Box) -> float:
    return box.width * box.height


def compute_intersection_area(first: Box, second: Box) -> float:
    width = min(first.x + first.width, second.x + second.width) - max(first.x, second.x)
    height = min(first.y + first.height, second.y + second.height) - max(first.y, second.y)
    return max(width, 0.0) * max(height, 0.0)


def compute_containment(first: Box, second: Box) -> float:
    """Return the fraction of the smaller box that lies inside the larger."""
    smaller_area = min(compute_area(first), compute_area(second))
    return compute_intersection_area(first, second) / smaller_area if smaller_area else 0.0


def expand_box(box: Box, margin_x: float, margin_y: float) -> Box:
    """Add a margin on each side, and clip the result to the image."""
    margin = np.array([[-margin_x, -margin_y], [margin_x, margin_y]])
    return convert_to_box((convert_to_edges(box) + margin).clip(0, 1))


def compute_median_of_three(first: Vector, second: Vector, third: Vector) -> Vector:
    """Elementwise, and several times faster than `np.median`."""
    return np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
