"""Procedural surfaces: belts, floors, tables and cloth."""

import cv2
import numpy as np

from desktop.engine.common.arrays import ImageArray
from trainer.detection.synthesis.raster import (
    blend_images,
    build_matrix,
    create_flat_image,
    multiply_image,
    warp_image,
)
from trainer.detection.synthesis.sampling import Sampler

TILE_PX = 128


def generate_texture(sampler: Sampler, width: int, height: int) -> ImageArray:
    color = sampler.color(max_saturation=0.8)
    if sampler.bernoulli(0.25):
        return create_flat_image(width, height, color)
    tile = create_flat_image(TILE_PX, TILE_PX, color)
    for _ in range(sampler.choice((1, 1, 2, 2, 3))):
        layer = sampler.choice((_add_grain, _add_grain, _add_stripes, _add_planks, _add_lattice))
        tile = layer(sampler, tile)
    return tile_image(sampler, tile, width, height, sampler.log_uniform(0.6, 3.5))


def tile_image(
    sampler: Sampler, tile: ImageArray, width: int, height: int, scale: float
) -> ImageArray:
    """Cover the size with mirrored copies of `tile`, at a random angle and offset."""
    offset = sampler.rng.uniform(0, 1, 2) * tile.shape[1::-1]
    scale_xy = (scale, scale * sampler.log_uniform(0.75, 1.33))
    matrix = build_matrix(offset, np.array([width, height]) / 2, scale_xy, sampler.angle_deg())
    return warp_image(tile, matrix, width, height, cv2.BORDER_REFLECT)


def _add_grain(sampler: Sampler, tile: ImageArray) -> ImageArray:
    """Concrete and rubber, or wood and brushed metal where the noise is stretched."""
    stretch = sampler.choice((1, 1, 6, 25))
    gain = np.ones(tile.shape[:2], np.float32)
    for cell_count in (sampler.integer(3, 12), sampler.integer(16, 48), TILE_PX):
        noise = sampler.noise_field(TILE_PX, TILE_PX, max(2, cell_count // stretch), cell_count)
        gain += sampler.log_uniform(0.01, 0.22) * noise
    return multiply_image(tile, gain)


def _add_stripes(sampler: Sampler, tile: ImageArray) -> ImageArray:
    """Ribs in one direction, or a plaid in two."""
    period = sampler.log_uniform(2.5, 64)
    phase = (np.arange(TILE_PX) / period + sampler.uniform(0, 1)) % 1
    profile = (phase < sampler.uniform(0.08, 0.6)) * sampler.uniform(25, 170)
    alpha = np.tile(profile.astype(np.uint8), (TILE_PX, 1))
    stripe = create_flat_image(TILE_PX, TILE_PX, sampler.color())
    tile = blend_images(tile, stripe, alpha)
    return blend_images(tile, stripe, alpha.T.copy()) if sampler.bernoulli(0.5) else tile


def _add_planks(sampler: Sampler, tile: ImageArray) -> ImageArray:
    """Boards or floor tiles of slightly different shades, with joints."""
    row_count, column_count = sampler.integer(2, 10), sampler.choice((1, 1, 2, 3, 5))
    shades = sampler.rng.normal(1, sampler.uniform(0.01, 0.08), (row_count, column_count))
    gain = cv2.resize(shades.astype(np.float32), tile.shape[:2], interpolation=cv2.INTER_NEAREST)
    joint_gain = sampler.choice((0.2, 0.5, 0.7, 1.4))
    gain[np.ceil(np.arange(row_count) * TILE_PX / row_count).astype(int)] = joint_gain
    if column_count > 1:
        gain[:, np.ceil(np.arange(column_count) * TILE_PX / column_count).astype(int)] = joint_gain
    return multiply_image(tile, np.asarray(gain, np.float32))


def _add_lattice(sampler: Sampler, tile: ImageArray) -> ImageArray:
    """A small repeated motif: weave, mesh, perforation or tread."""
    period = sampler.choice((2, 4, 4, 8))
    motif = sampler.noise_field(period, period, min(period, 3), min(period, 3))
    repeated = np.tile(motif, (TILE_PX // period, TILE_PX // period))
    return multiply_image(tile, 1 + sampler.log_uniform(0.05, 0.45) * repeated)
