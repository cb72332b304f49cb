"""The resize that training and inference share."""

import cv2
import numpy as np

from desktop.engine.common.arrays import ImageArray


def resize_image(image: ImageArray, width_px: int, height_px: int) -> ImageArray:
    """Resize without preserving the aspect ratio: area interpolation to shrink, else bicubic."""
    # Exact halving has a SIMD path that is ten times faster than a general area resize.
    while image.shape[0] >= 2 * height_px and image.shape[1] >= 2 * width_px:
        image = np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    is_downscale = image.shape[0] >= height_px and image.shape[1] >= width_px
    interpolation = cv2.INTER_AREA if is_downscale else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, (width_px, height_px), interpolation=interpolation))
