"""Random affine transforms."""

import cv2
import numpy as np
from numpy.random import Generator

from trainer.tasks.recipes import AugmentationConfig

type Box = tuple[float, float, float, float]
"""Left, top, width and height, in pixels."""

# Each axis also scales independently, by this fraction of `scale_jitter`, to vary the aspect ratio.
PER_AXIS_SCALE_FRACTION = 0.3


def sample_affine_matrix(
    source_box: Box,
    target_size_px: tuple[float, ...],
    target_center_px: tuple[float, ...],
    config: AugmentationConfig,
    rng: Generator,
) -> np.ndarray:
    """Return a (2, 3) matrix that maps `source_box` to the target, with the jitter of `config`.

    `target_size_px` is (width, height), and `target_center_px` is (x, y).
    """
    angle_rad = np.radians(
        rng.uniform(-1, 1) * config.max_rotation_deg + config.rotate_90 * 90 * rng.integers(4)
    )
    cosine, sine = np.cos(angle_rad), np.sin(angle_rad)
    rotation = np.array([[cosine, -sine], [sine, cosine]])
    shear = np.array([[1, config.max_shear * rng.uniform(-1, 1)], [0, 1]])
    scale = _sample_scale(config, rng)
    source_origin, source_size = np.array(source_box[:2]), np.array(source_box[2:])
    linear = rotation @ shear @ np.diag(scale * target_size_px / source_size)
    translation = config.translation_jitter * rng.uniform(-1, 1, 2) * max(target_size_px)
    # OpenCV puts pixel centers at integer coordinates, hence the half-pixel offsets.
    source_center = source_origin + source_size / 2 - 0.5
    target_center = np.array(target_center_px) - 0.5 + translation
    return np.column_stack([linear, target_center - linear @ source_center])


def warp_to_square(
    image: np.ndarray, matrix: np.ndarray, size_px: int, border_mode: int
) -> np.ndarray:
    return cv2.warpAffine(image, matrix, (size_px, size_px), borderMode=border_mode)


def _sample_scale(config: AugmentationConfig, rng: Generator) -> np.ndarray:
    """Return the (x, y) scale factors. A negative x factor is a horizontal flip."""
    shared_jitter = rng.uniform(-1, 1)
    axis_jitter = rng.uniform(-PER_AXIS_SCALE_FRACTION, PER_AXIS_SCALE_FRACTION, 2)
    scale: np.ndarray = np.exp(config.scale_jitter * (shared_jitter + axis_jitter))
    scale[rng.integers(2)] *= np.exp(-config.aspect_jitter * rng.random())
    scale[0] *= -1 if config.horizontal_flip and rng.random() < 0.5 else 1
    return scale
