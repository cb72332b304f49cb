"""Alpha matting of an object on a green screen or on a light, plain background."""

import cv2
import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray

# Colors are in levels from 0 to 255. The background is estimated from the border pixels.
BORDER_SAMPLE_STRIDE = 4

# Chroma keying. The green excess is green minus the larger of red and blue.
MIN_GREEN_SCREEN_EXCESS = 25
# Relative to green, so that a shadow on the screen is keyed out too. The offset damps dark noise.
GREEN_LEVEL_OFFSET = 20
TRANSPARENT_RELATIVE_EXCESS = 0.16
CHROMA_KEY_SLOPE = 10

# A light background is bright and nearly neutral. With less of it, the object fills the image.
MAX_BACKGROUND_CHROMA = 45
MIN_BACKGROUND_LEVEL = 110
MIN_BACKGROUND_BORDER_FRACTION = 0.4
# After flat-field correction, alpha rises with chroma or with darkness. Soft shadows have neither.
TRANSPARENT_CHROMA, CHROMA_RAMP = 5, 10
TRANSPARENT_LEVEL, DARKNESS_RAMP = 215, 50
# Ridge penalties on 1, y, x, xy, y^2 and x^2: the border alone barely constrains the interior.
ILLUMINATION_PENALTIES = (0, 0.01, 0.01, 0.02, 0.02, 0.02)
# Limits the gain of the flat-field correction.
MIN_ILLUMINATION_LEVEL = 100

# Closing fills pinholes. Erosion and blur remove the fringe of the source's background.
CLOSING_KERNEL = np.ones((3, 3), np.uint8)
FRINGE_KERNEL_PX = (2, 2)
# Specks must not enlarge the bounding box, and a box that is too small means that matting failed.
SPECK_KERNEL = np.ones((5, 5), np.uint8)
MIN_BOX_SIDE_FRACTION = 0.25


def extract_cutout(image: ImageArray) -> FloatArray:
    """Return shape (H, W, 4): RGB from 0 to 255, and alpha from 0 to 1."""
    colors = image.astype(np.float32)
    border = _extract_border(colors)
    red, green, blue = np.median(border[::BORDER_SAMPLE_STRIDE], axis=0)
    is_neutral = np.ptp(border, axis=1) < MAX_BACKGROUND_CHROMA
    is_background = is_neutral & (border.min(axis=1) > MIN_BACKGROUND_LEVEL)
    if green - max(red, blue) > MIN_GREEN_SCREEN_EXCESS:
        alpha = _compute_chroma_key_alpha(colors)
        # Spill suppression: the network could recognize a pasted object by its green fringe.
        colors[..., 1] = np.minimum(colors[..., 1], np.maximum(colors[..., 0], colors[..., 2]))
    elif is_background.mean() < MIN_BACKGROUND_BORDER_FRACTION:
        alpha = np.ones(colors.shape[:2], np.float32)
    else:
        colors *= 255 / _fit_illumination(border, is_background, *colors.shape[:2])
        alpha = _compute_white_key_alpha(colors)
    closed = cv2.morphologyEx(alpha, cv2.MORPH_CLOSE, CLOSING_KERNEL)
    feathered = cv2.blur(cv2.erode(closed, np.ones(FRINGE_KERNEL_PX, np.uint8)), FRINGE_KERNEL_PX)
    return np.dstack([colors, feathered]).astype(np.float32)


def compute_foreground_mask(cutout: FloatArray) -> np.ndarray:
    """Return uint8 of shape (H, W): 1 where the cutout is more opaque than transparent."""
    return (cutout[..., 3] > 0.5).astype(np.uint8)


def compute_bounding_box(cutout: FloatArray) -> tuple[int, int, int, int]:
    """Return the object's left, top, width and height in pixels, else those of the image."""
    mask = cv2.erode(compute_foreground_mask(cutout), SPECK_KERNEL)
    left, top, width, height = cv2.boundingRect(mask)
    if min(width, height) < min(mask.shape) * MIN_BOX_SIDE_FRACTION:
        return 0, 0, mask.shape[1], mask.shape[0]
    return left, top, width, height


def _compute_chroma_key_alpha(colors: FloatArray) -> np.ndarray:
    red, green, blue = cv2.split(colors)
    relative_excess = (green - np.maximum(red, blue)) / (green + GREEN_LEVEL_OFFSET)
    alpha = (TRANSPARENT_RELATIVE_EXCESS - relative_excess) * CHROMA_KEY_SLOPE
    return np.asarray(np.clip(alpha, 0, 1))


def _compute_white_key_alpha(colors: FloatArray) -> np.ndarray:
    red, green, blue = cv2.split(colors)
    min_level = np.minimum(np.minimum(red, green), blue)
    chroma = np.maximum(np.maximum(red, green), blue) - min_level
    chroma_alpha = (chroma - TRANSPARENT_CHROMA) / CHROMA_RAMP
    darkness_alpha = (TRANSPARENT_LEVEL - min_level) / DARKNESS_RAMP
    return np.asarray(np.clip(np.maximum(chroma_alpha, darkness_alpha), 0, 1))


def _fit_illumination(
    border: FloatArray, is_background: np.ndarray, height: int, width: int
) -> FloatArray:
    """Fit a quadratic surface of shape (height, width, 3) to the border's background pixels."""
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    monomials = np.dstack([np.ones_like(y), y, x, y * x, y**2, x**2])
    design_matrix = _extract_border(monomials)[is_background]
    penalty = len(design_matrix) * np.diag(ILLUMINATION_PENALTIES)
    coefficients = np.linalg.solve(
        design_matrix.T @ design_matrix + penalty, design_matrix.T @ border[is_background]
    )
    return np.asarray(np.clip(monomials @ coefficients, MIN_ILLUMINATION_LEVEL, 255), np.float32)


def _extract_border(array: np.ndarray) -> np.ndarray:
    """Reduce (H, W, C) to (2 * (H + W), C)."""
    return np.concatenate([array[0], array[-1], array[:, 0], array[:, -1]])
