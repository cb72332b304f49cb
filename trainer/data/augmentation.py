"""Geometric and photometric augmentation of uint8 RGB images."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from desktop.engine.common.arrays import ImageArray
from desktop.engine.imaging.resizing import resize_image
from desktop.engine.learning.synthetic_scenes import clip_to_uint8, generate_smooth_noise
from trainer.data.affine import sample_affine_matrix, warp_to_square
from trainer.data.copy_paste import apply_copy_paste
from trainer.tasks.recipes import AugmentationConfig

# Multiples of `brightness_jitter`. Skewed to underexposure, since a high gain clips detail.
LOG_GAIN_RANGE = (-1.3, 0.7)
# Haze blends toward a gray level, which lowers the contrast as lens flare does.
MAX_HAZE_FRACTION = 0.8
HAZE_LEVEL_RANGE = (60, 200)
# Multiples of `color_jitter`: cameras differ more in saturation than in white balance.
SATURATION_RANGE = (-4, 3)
# The degradations of a cheap webcam. Blur grows with the image side, to look alike at any size.
MIN_BLUR_SIGMA_PX = 0.4
SIDE_PER_BLUR_SIGMA = 110
NOISE_AMPLITUDE_RANGE = (1, 8)
JPEG_QUALITY_RANGE = (30, 85)


def apply_geometric_augmentation(
    image: ImageArray,
    size_px: int,
    config: AugmentationConfig,
    rng: Generator,
    sample_other_image: Callable[[], ImageArray],
) -> ImageArray:
    """Apply copy-paste or an affine transform, giving shape (size_px, size_px, 3).

    `sample_other_image` returns a random image of the same data set, for the texture swap.
    """
    if rng.random() < config.copy_paste_probability:
        return apply_copy_paste(image, size_px, config, rng, sample_other_image)
    resized = resize_image(image, size_px, size_px)
    if config == AugmentationConfig():
        return resized
    matrix = sample_affine_matrix(
        (0, 0, size_px, size_px), (size_px, size_px), (size_px / 2, size_px / 2), config, rng
    )
    return warp_to_square(resized, matrix, size_px, cv2.BORDER_REPLICATE)


def apply_photometric_augmentation(
    image: ImageArray, config: AugmentationConfig, rng: Generator
) -> ImageArray:
    """Jitter the tone curve and the saturation of a square image, then degrade it."""
    if config.brightness_jitter or config.color_jitter:
        image = _jitter_tone_curve(image, config, rng)
    if config.color_jitter:
        image = _jitter_saturation(image, config.color_jitter, rng)
    for degrade_image in (_apply_blur, _add_noise, _apply_jpeg_compression):
        if rng.random() < config.degradation_probability:
            image = degrade_image(image, rng)
    return image


def _jitter_tone_curve(image: ImageArray, config: AugmentationConfig, rng: Generator) -> ImageArray:
    """Apply exposure, white balance, gamma and haze through one lookup table."""
    log_exposure = config.brightness_jitter * rng.uniform(*LOG_GAIN_RANGE)
    channel_gains = np.exp(log_exposure + config.color_jitter * rng.uniform(-1, 1, 3))
    gamma = np.exp(config.brightness_jitter * rng.uniform(-1, 1))
    tone_curve = 255 * np.linspace(0, 1, 256)[:, None] ** gamma
    haze = config.brightness_jitter * rng.uniform(0, 1) ** 2 * MAX_HAZE_FRACTION
    lookup_table = tone_curve * channel_gains * (1 - haze) + haze * rng.uniform(*HAZE_LEVEL_RANGE)
    return np.asarray(cv2.LUT(image, clip_to_uint8(lookup_table)[None]))


def _jitter_saturation(image: ImageArray, color_jitter: float, rng: Generator) -> ImageArray:
    gray = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    saturation = max(0, 1 + color_jitter * rng.uniform(*SATURATION_RANGE))
    return np.asarray(cv2.addWeighted(image, saturation, gray, 1 - saturation, 0))


def _apply_blur(image: ImageArray, rng: Generator) -> ImageArray:
    sigma_px = rng.uniform(MIN_BLUR_SIGMA_PX, len(image) / SIDE_PER_BLUR_SIGMA + MIN_BLUR_SIGMA_PX)
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px))


def _add_noise(image: ImageArray, rng: Generator) -> ImageArray:
    size_px, amplitude = len(image), rng.uniform(*NOISE_AMPLITUDE_RANGE)
    # Coarser than one pixel, since demosaicing correlates neighboring pixels.
    noise = generate_smooth_noise(rng, size_px, grid_size=size_px * 2 // 3, channel_count=3)
    return clip_to_uint8(image + amplitude * noise)


def _apply_jpeg_compression(image: ImageArray, rng: Generator) -> ImageArray:
    options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(*JPEG_QUALITY_RANGE))]
    _, encoded = cv2.imencode(".jpg", image, options)
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
