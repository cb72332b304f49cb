"""Random items and hands, as sprites that are ready to paste."""

import cv2
import numpy as np

from desktop.engine.common.arrays import ImageArray
from trainer.detection.synthesis.library import Library
from trainer.detection.synthesis.raster import get_corners
from trainer.detection.synthesis.sampling import Sampler
from trainer.detection.synthesis.shapes import generate_hand, generate_item
from trainer.detection.synthesis.sprites import Sprite
from trainer.detection.synthesis.textures import generate_texture

FOREARM_SOURCE_ROWS = 12


def sample_item(sampler: Sampler, library: Library) -> Sprite:
    if library.items and sampler.bernoulli(0.55):
        sprite = Sprite(*library.items.sample(sampler))
    elif library.studio_photos and sampler.bernoulli(0.12):  # A card or a box with a picture.
        image, _ = library.studio_photos.sample(sampler)
        rgba = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), np.uint8)
        return Sprite(rgba, get_corners(0, 0, *image.shape[1::-1]))
    else:
        photo = library.photos.sample(sampler)[0] if library.photos else None
        return generate_item(sampler, photo)
    rgba = sprite.rgba
    if library.target == "hands" and sampler.bernoulli(0.3):  # Color alone must not mean a hand.
        return Sprite(_change_skin_tone(sampler, rgba), sprite.outline)
    if sampler.bernoulli(0.2):
        rgba = _make_transparent(rgba, sampler.uniform(0.1, 0.5))
    mixing = np.eye(3)[sampler.rng.permutation(3)] if sampler.bernoulli(0.3) else np.eye(3)
    gain = sampler.uniform(0.12, 0.5) if sampler.bernoulli(0.15) else sampler.uniform(0.7, 1.15)
    return Sprite(_mix_channels(rgba, mixing * gain), sprite.outline)


def sample_hand(sampler: Sampler, library: Library, forearm_length: float) -> Sprite:
    """`forearm_length` is a multiple of the hand's length."""
    if library.hands and sampler.bernoulli(0.97 if library.target == "hands" else 0.9):
        sprite = Sprite(*library.hands.sample(sampler))
        sprite = Sprite(_change_skin_tone(sampler, sprite.rgba), sprite.outline)
    else:
        sprite = generate_hand(sampler)
    return _extend_forearm(sampler, sprite, round(forearm_length * sprite.length_px) + 1)


def _mix_channels(rgba: ImageArray, mixing: np.ndarray) -> ImageArray:
    matrix = np.eye(4)
    matrix[:3, :3] = mixing
    return np.asarray(cv2.transform(rgba, matrix))


def _make_transparent(rgba: ImageArray, min_opacity: float) -> ImageArray:
    """Let the background through where the photo's white background showed through."""
    red, green, blue, alpha = cv2.split(rgba)
    darkness = 255 - cv2.min(cv2.min(red, green), blue).astype(np.float32)
    opacity = (min_opacity + darkness / 220).clip(0, 1)
    return np.asarray(cv2.merge([red, green, blue, (alpha * opacity).astype(np.uint8)]))


def _change_skin_tone(sampler: Sampler, rgba: ImageArray) -> ImageArray:
    mean_color = np.array(cv2.mean(rgba, cv2.extractChannel(rgba, 3))[:3]) + 1
    gains = np.minimum(np.array(sampler.skin_color()) / mean_color, 2.2)
    return _mix_channels(rgba, np.diag(gains ** sampler.uniform(0.2, 1)))


def _extend_forearm(sampler: Sampler, sprite: Sprite, length_px: int) -> Sprite:
    """Stretch the last rows into a forearm that widens, and often cover it with a sleeve."""
    width = sprite.rgba.shape[1]
    last_rows = sprite.rgba[: -FOREARM_SOURCE_ROWS - 1 : -1]
    # The forearm keeps the last row's outline, and takes its colors from opaque pixels only.
    source = np.where(last_rows[..., 3:] > 200, last_rows, last_rows[0])
    source[..., 3] = last_rows[0, :, 3]
    columns = np.flatnonzero(source[0, :, 3])
    wrist_x = columns.mean() if len(columns) else width / 2
    padding = width // 4
    progress = np.linspace(0, 1, length_px, dtype=np.float32)[:, None]
    widening = 1 + sampler.uniform(0, 0.5) * progress
    sleeve_start = length_px
    if sampler.bernoulli(0.4):
        sleeve_start = round(length_px * sampler.uniform(0, 0.6) ** 2)
        widening[sleeve_start:] *= sampler.uniform(1, 1.35)
    map_x = (np.arange(-padding, width + padding) - wrist_x) / widening + wrist_x
    map_y = np.broadcast_to(progress * (len(source) - 1), map_x.shape)
    forearm = cv2.remap(source, map_x.astype(np.float32), map_y.copy(), cv2.INTER_LINEAR)
    if sleeve_start < length_px:
        sleeve = forearm[sleeve_start:]
        sleeve[..., :3] = generate_texture(sampler, *sleeve.shape[1::-1])
    hand = cv2.copyMakeBorder(sprite.rgba, 0, 0, padding, padding, cv2.BORDER_CONSTANT)
    outline = sprite.outline + np.array([padding, 0], np.float32)
    return Sprite(np.concatenate([hand, forearm]), outline)
