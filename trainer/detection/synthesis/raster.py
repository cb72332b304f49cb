"""Operations on uint8 images, through OpenCV, which is several times faster here than NumPy."""

import cv2
import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray
from trainer.detection.synthesis.sampling import Color


def create_flat_image(width: int, height: int, color: Color) -> ImageArray:
    return np.tile(np.full((1, width, 3), color, np.uint8), (height, 1, 1))


def blend_images(background: ImageArray, foreground: ImageArray, alpha: np.ndarray) -> ImageArray:
    """`alpha` is uint8 of shape (H, W), where 255 selects `foreground`."""
    weights = alpha.astype(np.float32) * (1 / 255)
    return np.asarray(cv2.blendLinear(foreground, background, weights, 1 - weights))


def multiply_image(image: ImageArray, gain: FloatArray) -> ImageArray:
    """`gain` has shape (H, W)."""
    return np.asarray(cv2.multiply(image, cv2.merge([gain] * 3), dtype=cv2.CV_8U))


def warp_image(
    image: ImageArray, matrix: np.ndarray, width: int, height: int, border_mode: int
) -> ImageArray:
    """Apply the 2 x 3 `matrix`, which maps pixel corners, without aliasing."""
    linear = matrix[:, :2]
    while abs(linear[0, 0] * linear[1, 1] - linear[0, 1] * linear[1, 0]) < 0.3:
        if min(image.shape[:2]) < 4:
            break
        image = np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        linear = linear * 2
    # OpenCV's coordinates are those of pixel centers.
    centered = np.column_stack([linear, matrix[:, 2] + linear.sum(axis=1) / 2 - 0.5])
    return np.asarray(cv2.warpAffine(image, centered, (width, height), borderMode=border_mode))


def build_matrix(
    source_point: np.ndarray,
    target_point: np.ndarray,
    scale_xy: tuple[float, float],
    angle_deg: float,
) -> np.ndarray:
    """Scale, then rotate clockwise, so that `source_point` maps to `target_point`."""
    cosine, sine = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    linear = np.array([[cosine, -sine], [sine, cosine]]) * scale_xy
    return np.column_stack([linear, target_point - linear @ source_point])


def transform_points(points: np.ndarray, matrix: np.ndarray) -> FloatArray:
    return np.asarray(points @ matrix[:, :2].T + matrix[:, 2], np.float32)


def get_corners(left: float, top: float, right: float, bottom: float) -> FloatArray:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float32)
