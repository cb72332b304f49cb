"""The size and the resizing of a detector's input, which training and inference share."""

import math

import cv2
import numpy as np

from desktop.engine.common.arrays import ImageArray

SIZE_MULTIPLE_PX = 32
"""The stride of the network's coarsest feature map."""
MAX_ASPECT_RATIO = 16
"""A thinner image is squeezed to this ratio, which bounds the input's area."""
# Bilinear interpolation aliases when it shrinks by much more. Exact halving does not, and is fast.
MAX_BILINEAR_REDUCTION = 1.75


def choose_input_size(width: float, height: float, side_px: int) -> tuple[int, int]:
    """Return a width and a height near the image's aspect ratio, with an area near `side_px`²."""
    aspect_ratio = min(max(width / height, height / width), MAX_ASPECT_RATIO)
    short_side = _round_to_multiple(side_px / math.sqrt(aspect_ratio))
    long_side = _round_to_multiple(side_px * math.sqrt(aspect_ratio))
    return (long_side, short_side) if width >= height else (short_side, long_side)


def resize_for_detector(image: ImageArray, side_px: int) -> ImageArray:
    width, height = choose_input_size(image.shape[1], image.shape[0], side_px)
    while min(image.shape[1] / width, image.shape[0] / height) > MAX_BILINEAR_REDUCTION:
        image = np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.resize(image, (width, height)))


def _round_to_multiple(length_px: float) -> int:
    return max(1, round(length_px / SIZE_MULTIPLE_PX)) * SIZE_MULTIPLE_PX
