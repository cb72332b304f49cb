"""The motion gate: frame differencing on thumbnails, so that a static scene needs no inference."""

import cv2
import numpy as np

from desktop.engine.common.arrays import ImageArray
from desktop.engine.imaging.resizing import resize_image

THUMBNAIL_SIDE_PX = 112
"""Resolves the smallest object that a detector finds, and is cheap to compare."""
SUPERSAMPLING_FACTOR = 2
"""With bilinear sampling, 16 pixels are averaged, which suppresses sensor noise."""
NOISE_THRESHOLD = 10
"""The largest difference in 8-bit levels that is attributed to noise."""
MIN_CHANGED_COUNT = 12
"""Fewer changed values in a thumbnail are attributed to noise."""


def downsample_frame(bgr_frame: ImageArray) -> ImageArray:
    """Return a square thumbnail, whose shape does not depend on the camera's resolution."""
    samples = cv2.resize(bgr_frame, (SUPERSAMPLING_FACTOR * THUMBNAIL_SIDE_PX,) * 2)
    return resize_image(np.asarray(samples), THUMBNAIL_SIDE_PX, THUMBNAIL_SIDE_PX)


def has_pixel_change(thumbnail: ImageArray, reference: ImageArray) -> bool:
    """Whether two thumbnails differ by more than noise. Lighting changes count."""
    changed_count = np.count_nonzero(cv2.absdiff(thumbnail, reference) > NOISE_THRESHOLD)
    return int(changed_count) >= MIN_CHANGED_COUNT
