"""What lies behind the objects: photos, surfaces, belts, shadows and patches of light."""

import math

import cv2
import numpy as np

from desktop.engine.common.arrays import ImageArray
from trainer.detection.synthesis.canvas import Canvas
from trainer.detection.synthesis.library import Library, Photo
from trainer.detection.synthesis.raster import (
    build_matrix,
    get_corners,
    multiply_image,
    transform_points,
    warp_image,
)
from trainer.detection.synthesis.sampling import Sampler
from trainer.detection.synthesis.textures import generate_texture, tile_image

MIN_PATCH_SIDE_PX = 48
# On a smoother surface, a shadow with a sharp edge looks the same as a flat gray item.
MIN_TEXTURE_FOR_SHARP_SHADOW = 5


def frame_photo(
    sampler: Sampler, photo: Photo, width: int, height: int, *, has_targets: bool
) -> Canvas:
    """Show `photo` at a random scale, position and angle, with bars where it ends."""
    photo_size, size = np.array(photo.image.shape[1::-1]), np.array([width, height])
    scale = math.sqrt(size.prod() / photo_size.prod()) * sampler.log_uniform(0.65, 1.8)
    slack = np.abs(photo_size - size / scale) / 2
    center = photo_size / 2 + slack * sampler.rng.uniform(-1, 1, 2)
    if len(photo.boxes) and sampler.bernoulli(0.35):
        box = photo.boxes[sampler.integer(0, len(photo.boxes) - 1)]
        box_size = np.maximum(box[2:] - box[:2], 1)
        scale = min(3.5, (size / box_size).min() * sampler.log_uniform(0.25, 1.1))
        scale = max(scale, 0.4 * (size / photo_size).min())
        slack = np.abs(size / scale - box_size) / 2
        center = (box[:2] + box[2:]) / 2 + slack * sampler.rng.uniform(-0.8, 0.8, 2)
    stretch = sampler.log_uniform(0.87, 1.15)
    angle_deg = sampler.choice((0, 0, 0, 0, 90, 180, 270)) + sampler.choice((0, 0, 1)) * (
        sampler.uniform(-12, 12)
    )
    matrix = build_matrix(center, size / 2, (scale * stretch, scale / stretch), angle_deg)
    image = warp_image(photo.image, matrix, width, height, cv2.BORDER_REFLECT)
    canvas = Canvas(image)
    boxes = photo.boxes if has_targets else photo.boxes[:0]
    # An object at the photo's edge would merge with its mirror image, but have two boxes.
    touches_edge = ((boxes[:, :2] < 3) | (boxes[:, 2:] > photo_size - 3)).any()
    if touches_edge or sampler.bernoulli(0.3):
        _draw_bars(sampler, image, transform_points(get_corners(0, 0, *photo_size), matrix))
    else:
        boxes = _mirror_boxes(boxes, photo_size, center, np.hypot(*size) / scale / 1.7)
    for box in boxes:
        canvas.add_box(_transform_box(box, matrix))
    return canvas


def generate_background(sampler: Sampler, library: Library, width: int, height: int) -> Canvas:
    image = _generate_surface(sampler, library, width, height)
    layout = sampler.choice(("plain", "plain", "belt", "belt", "split"))
    if layout != "plain":
        surroundings = _generate_surface(sampler, library, width, height)
        if library.negative_photos and sampler.bernoulli(0.2):
            photo = Photo(*library.negative_photos.sample(sampler))
            surroundings = frame_photo(sampler, photo, width, height, has_targets=False).image
        image = _draw_belt(sampler, image, surroundings, is_half_plane=layout == "split")
    return Canvas(image)


def cast_light_patch(sampler: Sampler, image: ImageArray) -> ImageArray:
    """Darken or brighten an ellipse, a polygon or a band, and keep the texture under it."""
    height, width = image.shape[:2]
    mask = np.zeros((height, width), np.uint8)
    center = (sampler.uniform(0, width), sampler.uniform(0, height))
    radius = math.sqrt(width * height) * sampler.log_uniform(0.05, 0.45)
    shape = sampler.choice(("ellipse", "ellipse", "box", "band"))
    length = 4 * (width + height) if shape == "band" else radius * sampler.uniform(1, 3.5)
    rectangle = (center, (length, 2 * radius), sampler.angle_deg())
    if shape == "ellipse":
        cv2.ellipse(mask, rectangle, 255, -1)
    else:
        cv2.fillConvexPoly(mask, cv2.boxPoints(rectangle).astype(np.int32), 255)
    texture = cv2.absdiff(image[1:, 1:], image[:-1, :-1])
    is_textured = cv2.mean(texture, mask[1:, 1:])[1] > MIN_TEXTURE_FOR_SHARP_SHADOW
    min_blur_px = 1 if is_textured or shape == "band" else 4
    blur_px = round(sampler.log_uniform(min_blur_px, max(min_blur_px, radius)))
    weights = cv2.blur(cv2.blur(mask, (blur_px, blur_px)), (blur_px, blur_px))
    change = sampler.uniform(-0.6, -0.1) if sampler.bernoulli(0.65) else sampler.uniform(0.1, 0.9)
    return multiply_image(image, 1 + weights.astype(np.float32) * np.float32(change / 255))


def _draw_bars(sampler: Sampler, image: ImageArray, photo_corners: np.ndarray) -> None:
    height, width = image.shape[:2]
    mask = np.full((height, width), 255, np.uint8)
    cv2.fillConvexPoly(mask, photo_corners.round().astype(np.int32), 0)
    # On a texture, a photo that does not span the frame would look like an item.
    spans_frame = not (mask.all(axis=0).any() and mask.all(axis=1).any())
    has_texture = spans_frame and sampler.bernoulli(0.5)
    bars = generate_texture(sampler, width, height) if has_texture else np.zeros_like(image)
    cv2.copyTo(bars, mask, image)


def _transform_box(box: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Use an inscribed octagon: the corners of a rotated box would inflate it."""
    corners = get_corners(*box)
    following = np.roll(corners, -1, axis=0)
    octagon = np.stack([0.8 * corners + 0.2 * following, 0.2 * corners + 0.8 * following], axis=1)
    return transform_points(octagon.reshape(-1, 2), matrix)


def _mirror_boxes(
    boxes: np.ndarray, photo_size: np.ndarray, center: np.ndarray, radius: float
) -> np.ndarray:
    """Return the boxes of all mirrored copies of the photo within `radius` of `center`."""
    for axis, length in enumerate(photo_size):
        copies = []
        first, last = ((center[axis] + sign * radius) // length for sign in (-1, 1))
        for index in range(int(first), int(last) + 1):
            copy, span = boxes.copy(), boxes[:, axis::2]
            copy[:, axis::2] = index * length + (length - span[:, ::-1] if index % 2 else span)
            copies.append(copy)
        boxes = np.concatenate(copies)
    is_near = (boxes[:, :2] < center + radius) & (boxes[:, 2:] > center - radius)
    return np.asarray(boxes[is_near.all(axis=1)])


def _generate_surface(sampler: Sampler, library: Library, width: int, height: int) -> ImageArray:
    pool = sampler.choice((library.photos, library.negative_photos))
    if pool and sampler.bernoulli(0.35):
        patch = _crop_empty_patch(sampler, Photo(*pool.sample(sampler)))
        if patch is not None:
            scale = math.sqrt(width * height) / len(patch) * sampler.log_uniform(0.5, 1.3)
            return tile_image(sampler, patch, width, height, scale)
    return generate_texture(sampler, width, height)


def _crop_empty_patch(sampler: Sampler, photo: Photo) -> ImageArray | None:
    """Return a square that no box touches, if a few attempts find one."""
    height, width = photo.image.shape[:2]
    for fraction in (0.7, 0.55, 0.45, 0.35, 0.3, 0.25):
        side = round(min(height, width) * fraction)
        start = np.array([sampler.integer(0, width - side), sampler.integer(0, height - side)])
        overlaps = (photo.boxes[:, :2] < start + side) & (photo.boxes[:, 2:] > start)
        if side >= MIN_PATCH_SIDE_PX and not overlaps.all(axis=1).any():
            return photo.image[start[1] : start[1] + side, start[0] : start[0] + side]
    return None


def _draw_belt(
    sampler: Sampler, belt: ImageArray, surroundings: ImageArray, *, is_half_plane: bool
) -> ImageArray:
    """Draw a band of `belt` with seams and rails, or with one edge only, as a table has."""
    size = np.array(belt.shape[1::-1])
    angle_deg = sampler.angle_deg() if sampler.bernoulli(0.4) else 90 * (size[1] > size[0])
    angle_deg += sampler.choice((0, sampler.uniform(-3, 3)))
    matrix = build_matrix(np.zeros(2), size * sampler.rng.uniform(0.4, 0.6, 2), (1, 1), angle_deg)
    reach = float(size.sum())
    top, bottom = (sign * size.min() * sampler.uniform(0.12, 0.52) for sign in (-1, 1))
    if is_half_plane:
        top, bottom = size.min() * sampler.uniform(-0.45, 0.45), reach

    def fill_rectangle(
        image: np.ndarray, bounds: tuple[float, ...], color: tuple[int, ...]
    ) -> None:
        corners = transform_points(get_corners(*bounds), matrix)
        cv2.fillConvexPoly(image, (corners * 16).astype(np.int32), color, cv2.LINE_AA, 4)

    if not is_half_plane and sampler.bernoulli(0.6):
        seam_color, seam_width = sampler.color(0.3), sampler.log_uniform(0.7, 9)
        period = sampler.log_uniform(6 * seam_width + 10, reach)
        for x in np.arange(-reach / 2 + sampler.uniform(0, period), reach / 2, period):
            fill_rectangle(belt, (x, -reach, x + seam_width, reach), seam_color)
    start = -size.max() * sampler.uniform(0.25, 0.5) if sampler.bernoulli(0.15) else -reach
    mask = np.zeros(belt.shape[:2], np.uint8)
    fill_rectangle(mask, (start, top, reach, bottom), (255,))
    image = np.asarray(cv2.copyTo(belt, mask, surroundings), np.uint8)
    for _ in range(sampler.choice((0, 1, 1, 2, 3))):
        color, rail_width = sampler.color(0.6), sampler.log_uniform(1, 14)
        fill_rectangle(image, (-reach, top - rail_width, reach, top), color)
        fill_rectangle(image, (-reach, bottom, reach, bottom + rail_width), color)
        top, bottom = top - rail_width, bottom + rail_width
    if not is_half_plane and sampler.bernoulli(0.2):  # A divider between two lanes.
        middle, radius = (top + bottom) / 2, sampler.uniform(0.5, 4)
        fill_rectangle(image, (-reach, middle - radius, reach, middle + radius), sampler.color())
    return image
