"""Copy-paste augmentation: compositing an object's cutout onto a synthetic background.

A cutout is float32 of shape (H, W, 4): RGB from 0 to 255, and alpha from 0 to 1.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.imaging.resizing import resize_image
from desktop.engine.learning.synthetic_scenes import (
    clip_to_uint8,
    generate_clutter,
    generate_smooth_noise,
    generate_surface,
)
from trainer.data.affine import sample_affine_matrix, warp_to_square
from trainer.data.cutouts import compute_bounding_box, compute_foreground_mask, extract_cutout
from trainer.tasks.recipes import AugmentationConfig

# Relative to the output side. A pasted object is rarely larger, so more pixels only cost time.
MAX_CUTOUT_SCALE = 1.2

# The texture swap: another object covers part of the cutout, in any pose, and casts a shadow.
TEXTURE_POSE = AugmentationConfig(
    horizontal_flip=True, max_rotation_deg=180, translation_jitter=0.3
)
TEXTURE_SCALE_RANGE = (0.6, 1.2)
TEXTURE_SHADOW_RANGE = (0.3, 1)
TEXTURE_SHADOW_KERNEL_PX = (7, 7)

# The clutter style. An exponent of 0 is a tight crop resized to a square; 1 keeps the aspect ratio.
ASPECT_EXPONENT_RANGE = (0.2, 1)
# Multiples of `brightness_jitter`: the object is lit unevenly, and independently of its background.
OBJECT_LOG_GAIN_RANGE = (-0.9, 0.5)
SHADING_AMPLITUDE = 0.35
SHADING_GRID_SIZE = 3
# The remainder are plain surfaces, so that those are in distribution too.
CLUTTER_PROBABILITY = 0.75

# The studio style. A gain above 1 clips the source's background to white, which is transparent.
TRANSMITTANCE_GAIN_RANGE = (0.98, 1.1)
# The remainder are pure white, like product photos. Most of those show one object, some a group.
TABLETOP_PROBABILITY = 0.5
COPY_COUNTS = (1, 1, 1, 1, 1, 2, 3, 6)
# Several copies shrink only slightly and spread around the center, so that they overlap.
COPY_SHRINK_EXPONENT = 0.2
MAX_COPY_OFFSET_FRACTION = 0.33
# A tabletop is a light, low-contrast surface, with a room of any brightness beyond some edges.
TABLETOP_CONTRAST = 0.6
TABLETOP_OFFSET_RANGE = (50, 100)
ROOM_GAIN_RANGE = (0.1, 1.3)
ROOM_EDGE_PROBABILITY = 0.35
ROOM_EDGE_FRACTION_RANGE = (0.02, 0.25)


def apply_copy_paste(
    image: ImageArray,
    size_px: int,
    config: AugmentationConfig,
    rng: Generator,
    sample_other_image: Callable[[], ImageArray],
) -> ImageArray:
    """Paste the object of `image` onto a new background of shape (size_px, size_px, 3)."""
    cutout = _extract_downscaled_cutout(image, size_px)
    if rng.random() < config.texture_swap_probability:
        _swap_texture(cutout, _extract_downscaled_cutout(sample_other_image(), size_px), rng)
    if config.background_style == "studio":
        return _paste_on_studio_background(cutout, size_px, config, rng)
    return _paste_on_clutter(cutout, size_px, config, rng)


def _extract_downscaled_cutout(image: ImageArray, size_px: int) -> FloatArray:
    height, width = image.shape[:2]
    scale = min(1, MAX_CUTOUT_SCALE * size_px / max(height, width))
    return extract_cutout(
        resize_image(image, max(1, round(width * scale)), max(1, round(height * scale)))
    )


def _swap_texture(cutout: FloatArray, texture: FloatArray, rng: Generator) -> None:
    """Overlay the cutout `texture` in place, keeping the silhouette and the mean color.

    This imitates self-occlusion, such as folded fingers in front of a palm.
    """
    left, top, width, height = compute_bounding_box(cutout)
    side_px = max(width, height) * rng.uniform(*TEXTURE_SCALE_RANGE)
    center = (left + width / 2, top + height / 2)
    matrix = sample_affine_matrix(
        compute_bounding_box(texture), (side_px, side_px), center, TEXTURE_POSE, rng
    )
    overlay = cv2.warpAffine(texture, matrix, cutout.shape[1::-1])
    overlay_color = overlay[..., :3] * _compute_mean_color(cutout) / _compute_mean_color(texture)
    overlay_alpha = overlay[..., 3:]
    shadow = cv2.blur(overlay_alpha, TEXTURE_SHADOW_KERNEL_PX)[..., None]
    base_color = cutout[..., :3] * (1 - rng.uniform(*TEXTURE_SHADOW_RANGE) * shadow)
    cutout[..., :3] = base_color + overlay_alpha * (overlay_color - base_color)


def _compute_mean_color(cutout: FloatArray) -> FloatArray:
    """The foreground's mean RGB, plus 1 so that it can be a divisor."""
    return np.array(cv2.mean(cutout, compute_foreground_mask(cutout))[:3], np.float32) + 1


def _paste_on_clutter(
    cutout: FloatArray, size_px: int, config: AugmentationConfig, rng: Generator
) -> ImageArray:
    box = compute_bounding_box(cutout)
    side_px = size_px * rng.uniform(*config.object_scale_range)
    relative_size = (np.array(box[2:]) / max(box[2:])) ** rng.uniform(*ASPECT_EXPONENT_RANGE)
    center = (size_px / 2, size_px / 2)
    matrix = sample_affine_matrix(box, tuple(side_px * relative_size), center, config, rng)
    # Border replication extends an arm that leaves the source image to the edge of the output.
    foreground = warp_to_square(cutout, matrix, size_px, cv2.BORDER_REPLICATE)
    log_gain = rng.uniform(*OBJECT_LOG_GAIN_RANGE)
    log_shading = SHADING_AMPLITUDE * generate_smooth_noise(rng, size_px, SHADING_GRID_SIZE)
    shading = np.exp(config.brightness_jitter * (log_gain + log_shading))
    is_cluttered = rng.random() < CLUTTER_PROBABILITY
    background = generate_clutter(rng, size_px) if is_cluttered else generate_surface(rng, size_px)
    alpha = foreground[..., 3:]
    return clip_to_uint8(background + alpha * (foreground[..., :3] * shading - background))


def _paste_on_studio_background(
    cutout: FloatArray, size_px: int, config: AugmentationConfig, rng: Generator
) -> ImageArray:
    left, top, width, height = compute_bounding_box(cutout)
    cutout = cutout[top : top + height, left : left + width]
    # Where alpha is low, the source multiplies the background, which preserves glass and shadows.
    transmittance = np.minimum(cutout[..., :3] * rng.uniform(*TRANSMITTANCE_GAIN_RANGE) / 255, 1)
    alpha = cutout[..., 3:]
    layers = (transmittance * 255 * alpha, 1 - transmittance * (1 - alpha))
    if rng.random() < TABLETOP_PROBABILITY:
        canvas = _generate_tabletop(rng, size_px)
    else:
        canvas = np.full((size_px, size_px, 3), 255, np.uint8)
    copy_count = int(rng.choice(COPY_COUNTS))
    for _ in range(copy_count):
        side_px = size_px * rng.uniform(*config.object_scale_range)
        scale = side_px / copy_count**COPY_SHRINK_EXPONENT / max(width, height)
        offset = rng.uniform(-MAX_COPY_OFFSET_FRACTION, MAX_COPY_OFFSET_FRACTION, 2)
        center = size_px * (0.5 + (copy_count > 1) * offset)
        matrix = sample_affine_matrix(
            (0, 0, width, height), (scale * width, scale * height), tuple(center), config, rng
        )
        premultiplied_color, opacity = (
            warp_to_square(layer, matrix, size_px, cv2.BORDER_CONSTANT) for layer in layers
        )
        canvas = premultiplied_color + canvas * (1 - opacity)
    return clip_to_uint8(canvas)


def _generate_tabletop(rng: Generator, size_px: int) -> ImageArray:
    surface = generate_surface(rng, size_px)
    tabletop = clip_to_uint8(surface * TABLETOP_CONTRAST + rng.uniform(*TABLETOP_OFFSET_RANGE))
    room = clip_to_uint8(generate_clutter(rng, size_px) * rng.uniform(*ROOM_GAIN_RANGE))
    for edge_index in range(4):
        if rng.random() < ROOM_EDGE_PROBABILITY:
            depth_px = int(size_px * rng.uniform(*ROOM_EDGE_FRACTION_RANGE))
            np.rot90(tabletop, edge_index)[:depth_px] = np.rot90(room, edge_index)[:depth_px]
    return tabletop
