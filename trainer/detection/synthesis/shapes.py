"""Procedural items and hands, for the forms and colors that the photos lack."""

import string

import cv2
import numpy as np

from desktop.engine.common.arrays import ImageArray
from trainer.detection.synthesis.raster import create_flat_image, multiply_image
from trainer.detection.synthesis.sampling import Sampler
from trainer.detection.synthesis.sprites import Sprite, compute_outline, crop_sprite
from trainer.detection.synthesis.textures import generate_texture, tile_image

LENGTH_PX = 128


def generate_item(sampler: Sampler, photo: ImageArray | None) -> Sprite:
    """`photo` may be used as the print on the item's surface."""
    aspect_ratio = sampler.log_uniform(1, sampler.choice((1.6, 2.5, 4, 12)))
    width, height = round(LENGTH_PX / aspect_ratio), LENGTH_PX
    points = _sample_silhouette(sampler) * (width - 1, height - 1)
    polygon = [np.round(points * 16).astype(np.int32)]  # 4 fractional bits.
    alpha = cv2.fillPoly(np.zeros((height, width), np.uint8), polygon, 255, cv2.LINE_AA, 4)
    surface = _generate_surface(sampler, width, height, photo)
    if sampler.bernoulli(0.2):
        cv2.polylines(surface, polygon, True, sampler.color(), sampler.integer(2, 9), shift=4)
    if sampler.bernoulli(0.45):
        rim = np.exp(-_compute_edge_distances(alpha) / sampler.log_uniform(1.5, 12))
        creases = sampler.noise_field(width, height, sampler.integer(2, 9), sampler.integer(2, 9))
        gain = 1 + sampler.uniform(-0.7, 0.4) * rim + sampler.uniform(0, 0.2) * creases
        surface = multiply_image(surface, gain)
    outline = compute_outline(alpha)
    if sampler.bernoulli(0.04):  # A ring or a washer.
        cv2.ellipse(alpha, ((width / 2, height / 2), (width * 0.45, height * 0.45), 0), 0, -1)
    elif sampler.bernoulli(0.15):
        alpha = _make_glassy(sampler, surface, alpha)
    return Sprite(np.dstack([surface, alpha]), outline)


def generate_hand(sampler: Sampler) -> Sprite:
    """A flat drawing: a palm, up to five fingers and the start of a forearm."""
    alpha = np.zeros((LENGTH_PX, LENGTH_PX), np.uint8)
    palm = np.array([64, 80])
    half_width = sampler.integer(19, 27)
    cv2.ellipse(alpha, (64, 80), (half_width, sampler.integer(25, 33)), 0, 0, 360, 255, -1)
    spread, thickness = sampler.uniform(0.02, 0.3), sampler.integer(8, 12)
    for position in (-1.5, -0.5, 0.5, 1.5, 3.2)[: sampler.choice((0, 4, 5, 5, 5))]:
        is_thumb = position > 2
        base = palm + ((14, 6) if is_thumb else (position * half_width / 2, -16))
        angle = sampler.uniform(0.5, 1.2) if is_thumb else position * spread
        length = sampler.uniform(30, 38) if is_thumb else sampler.uniform(36, 54)
        tip = base + length * np.array([np.sin(angle), -np.cos(angle)])
        cv2.line(alpha, base.astype(int).tolist(), tip.astype(int).tolist(), 255, thickness)
    outline = compute_outline(alpha)
    wrist_radius = round(half_width * sampler.uniform(0.55, 0.9))
    alpha[80:, 64 - wrist_radius : 64 + wrist_radius] = 255
    skin = create_flat_image(LENGTH_PX, LENGTH_PX, sampler.skin_color())
    shading = sampler.choice((0, 0.06)) * sampler.noise_field(LENGTH_PX, LENGTH_PX, 6, 6)
    return crop_sprite(Sprite(np.dstack([multiply_image(skin, 1 + shading), alpha]), outline))


def _make_glassy(sampler: Sampler, surface: ImageArray, alpha: np.ndarray) -> np.ndarray:
    """Return an alpha that is translucent, but for the rim and a cap that is drawn on `surface`."""
    height, width = alpha.shape
    rim = np.exp(-_compute_edge_distances(alpha) / sampler.log_uniform(1.5, 5))
    streaks = sampler.noise_field(width, height, sampler.integer(3, 12), sampler.integer(2, 12))
    opacity = sampler.uniform(0.15, 0.6) + 0.7 * rim + sampler.uniform(0, 0.15) * streaks
    if sampler.bernoulli(0.6):
        cap_px = sampler.integer(6, 16)
        surface[:cap_px], opacity[:cap_px] = sampler.color(), 1
    return np.asarray(alpha * opacity.clip(0, 1), np.uint8)


def _compute_edge_distances(alpha: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(np.pad(alpha, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]


def _sample_silhouette(sampler: Sampler) -> np.ndarray:
    """Return a polygon in the unit square."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    match sampler.choice(("box", "box", "box", "rounded", "ellipse", "polygon", "blob", "bottle")):
        case "box":
            points = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
        case "rounded":
            points = np.sign(circle) * np.abs(circle) ** sampler.uniform(0.15, 0.6)
        case "ellipse":
            points = circle
        case "polygon":
            corner_count = sampler.choice((3, 4, 6, 8, 12))
            radii = sampler.rng.uniform(sampler.uniform(0.5, 1), 1, (corner_count, 1))
            points = circle[:: len(circle) // corner_count] * radii
        case "blob":
            waves = [np.sin(order * angles + sampler.uniform(0, 7)) / order for order in (2, 3, 5)]
            points = circle * (1 + sampler.uniform(0.1, 0.6) * np.sum(waves, axis=0))[:, None]
        case _:
            neck_end, neck_radius = sampler.uniform(0.06, 0.3), sampler.uniform(0.25, 0.5)
            shoulder = neck_end + sampler.uniform(0.04, 0.25)
            side = np.array([[neck_radius, 0], [neck_radius, neck_end], [1, shoulder], [1, 1]])
            points = np.concatenate([side, side[::-1] * (-1, 1)])
    return np.asarray((points - points.min(axis=0)) / np.ptp(points, axis=0))


def _generate_surface(
    sampler: Sampler, width: int, height: int, photo: ImageArray | None
) -> ImageArray:
    if sampler.bernoulli(0.55):
        surface = create_flat_image(width, height, sampler.color())
    elif photo is not None and sampler.bernoulli(0.6):
        surface = tile_image(sampler, photo, width, height, sampler.log_uniform(0.4, 1.2))
    else:
        surface = generate_texture(sampler, width, height)
    for _ in range(sampler.choice((0, 0, 0, 1, 2, 4))):
        _print_marking(sampler, surface)
    return surface


def _print_marking(sampler: Sampler, surface: ImageArray) -> None:
    """Draw a band, a label, a spot or text: parts that must not get a box of their own."""
    height, width = surface.shape[:2]
    x, y, color = sampler.integer(0, width), sampler.integer(0, height), sampler.color()
    match sampler.choice(("band", "label", "spot", "text")):
        case "band":
            surface[y : y + sampler.integer(4, 45)] = color
        case "label":
            cv2.rectangle(surface, (width // 6, y), (width * 5 // 6, height // 2), color, -1)
        case "spot":
            cv2.circle(surface, (x, y), sampler.integer(3, max(4, width // 4)), color, -1)
        case _:
            text = "".join(sampler.choice(string.ascii_letters) for _ in range(6))
            scale = sampler.uniform(0.3, 1.2)
            cv2.putText(surface, text, (2, y), cv2.FONT_HERSHEY_SIMPLEX, scale, color, 2)
