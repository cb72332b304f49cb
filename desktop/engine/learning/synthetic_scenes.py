"""Synthetic empty scenes and clutter, so that users need not supply negative examples.

Images are uint8 RGB of shape (size_px, size_px, 3). The literal ranges in a generator are its
sampling distribution. Changing one, or the order of the draws, changes every fitted threshold.
"""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from numpy.random import Generator

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.imaging.resizing import resize_image

TINT_STDS = (3, 10, 25, 70)
"""Per-channel deviation from gray. Indoor surfaces are mostly near gray, and sometimes vivid."""
SENSOR_NOISE_STDS = (0, 0, 3, 10, 25, 50, 75)
"""From a blank frame to static."""
SENSOR_NOISE_PROBABILITY = 0.35
"""The other empty scenes are surfaces, which vary more and so need more samples."""

THUMBNAIL_SIDE_PX = 48
"""Background corners are detected at this size, where sensor noise has averaged out."""
CORNER_SIDE_PX = 14
MAX_CORNER_GRADIENT = 7
"""In gray levels per thumbnail pixel. A larger step is an object's edge, not shading."""
MIN_FOREGROUND_CONTRAST = 40
MIN_FOREGROUND_FRACTION = 0.3
"""Of the image center. A flat corner that resembles it is part of a flat object, such as card."""


def clip_to_uint8(values: np.ndarray) -> ImageArray:
    return np.asarray(np.clip(values, 0, 255), np.uint8)


def generate_smooth_noise(
    rng: Generator, size_px: int, grid_size: int, channel_count: int = 1
) -> FloatArray:
    """Unit Gaussian noise on a square grid, upsampled to (size_px, size_px, channel_count)."""
    grid = rng.standard_normal((grid_size, grid_size, channel_count), dtype=np.float32)
    upsampled = cv2.resize(grid, (size_px, size_px), interpolation=cv2.INTER_CUBIC)
    return np.asarray(upsampled, np.float32).reshape(size_px, size_px, channel_count)


def generate_surface(rng: Generator, size_px: int) -> ImageArray:
    """A wall, table or belt: uneven illumination, texture, and in half the cases a shadow."""
    illumination = 1 + rng.uniform(0, 0.15) * generate_smooth_noise(
        rng, size_px, int(rng.integers(2, 5))
    )
    if rng.random() < 0.5:
        illumination *= 1 - _generate_shadow(rng, size_px)
    texture = rng.uniform(0, 2) ** 2 * generate_smooth_noise(
        rng, size_px, int(rng.integers(size_px // 6, size_px))
    )
    return clip_to_uint8(_sample_color(rng) * illumination + texture)


def generate_sensor_noise(rng: Generator, size_px: int) -> ImageArray:
    """The output of a covered, unlit or faulty camera: a uniform color plus noise."""
    grid_size = size_px // int(rng.choice([1, 1, 1, 2]))
    noise = generate_smooth_noise(rng, size_px, grid_size, int(rng.choice([1, 3, 3])))
    is_gray = rng.random() < 0.6
    color = np.full(3, rng.choice([0, 128, 128, 255])) if is_gray else _sample_color(rng)
    return clip_to_uint8(color + rng.choice(SENSOR_NOISE_STDS) * noise)


def generate_empty_scene(rng: Generator, size_px: int) -> ImageArray:
    if rng.random() < SENSOR_NOISE_PROBABILITY:
        return generate_sensor_noise(rng, size_px)
    return generate_surface(rng, size_px)


def generate_clutter(rng: Generator, size_px: int) -> ImageArray:
    """Occluding shapes at many scales: the dead leaves model of natural image statistics."""
    canvas = generate_surface(rng, size_px)
    for _ in range(int(rng.integers(3, 40))):
        _draw_random_shape(rng, canvas)
    illumination = (
        1
        + 0.12 * generate_smooth_noise(rng, size_px, 4)
        + rng.uniform(0, 0.07) * generate_smooth_noise(rng, size_px, size_px // 4)
    )
    return clip_to_uint8(cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.4, 2)) * illumination)


def extract_background_corners(images: Iterable[ImageArray]) -> Iterator[ImageArray]:
    """Empty scenes from the task's own camera: at most one corner crop per image, of any size."""
    return (corner for corner in map(_find_background_corner, images) if corner is not None)


def _sample_color(rng: Generator) -> FloatArray:
    tint = rng.normal(0, rng.choice(TINT_STDS), 3)
    return np.clip(rng.uniform(15, 250) + tint, 0, 255).astype(np.float32)


def _generate_shadow(rng: Generator, size_px: int) -> FloatArray:
    """The fraction of light that a blurred band blocks, of shape (size_px, size_px, 1)."""
    shadow = np.zeros((size_px, size_px), np.float32)
    start, end = rng.integers(-size_px // 2, size_px * 3 // 2, (2, 2)).tolist()
    cv2.line(shadow, start, end, rng.uniform(0.05, 0.4), int(rng.integers(size_px // 4, size_px)))
    blur_px = int(rng.integers(1, size_px // 4 + 2))
    return np.asarray(cv2.blur(shadow, (blur_px, blur_px))[..., None])


def _draw_random_shape(rng: Generator, canvas: ImageArray) -> None:
    size_px = len(canvas)
    color = _sample_color(rng).tolist()
    x, y = rng.integers(0, size_px, 2).tolist()
    width, height = (size_px * 0.7 * rng.uniform(0.15, 1, 2) ** 2).astype(int).tolist()
    shape_selector = rng.random()
    if shape_selector < 0.4:
        cv2.rectangle(canvas, (x - width, y - height), (x + width, y + height), color, cv2.FILLED)
    elif shape_selector < 0.7:
        axes, angle_deg = (width // 2 + 1, height // 2 + 1), rng.uniform(0, 180)
        cv2.ellipse(canvas, (x, y), axes, angle_deg, 0, 360, color, cv2.FILLED, cv2.LINE_AA)
    else:
        end = rng.integers(0, size_px, 2).tolist()
        cv2.line(canvas, (x, y), end, color, int(rng.integers(1, 5)), cv2.LINE_AA)


def _find_background_corner(image: ImageArray) -> ImageArray | None:
    """The first corner that is smooth and contrasts with the center, flipped to the top left."""
    thumbnail = resize_image(image, THUMBNAIL_SIDE_PX, THUMBNAIL_SIDE_PX).astype(np.float32)
    border_px = THUMBNAIL_SIDE_PX // 4
    center = thumbnail[border_px:-border_px, border_px:-border_px]
    height, width = (max(1, side * CORNER_SIDE_PX // THUMBNAIL_SIDE_PX) for side in image.shape[:2])
    for row_step, column_step in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        corner = thumbnail[::row_step, ::column_step][:CORNER_SIDE_PX, :CORNER_SIDE_PX]
        max_gradient = max(np.abs(np.diff(corner, axis=axis)).max() for axis in (0, 1))
        contrast = np.abs(center - corner.mean(axis=(0, 1))).max(axis=2)
        foreground_fraction = (contrast > MIN_FOREGROUND_CONTRAST).mean()
        if max_gradient < MAX_CORNER_GRADIENT and foreground_fraction > MIN_FOREGROUND_FRACTION:
            return np.ascontiguousarray(image[::row_step, ::column_step][:height, :width])
    return None
