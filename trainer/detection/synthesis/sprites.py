"""Objects with an alpha channel, segmented from photos on a plain background."""

from dataclasses import dataclass

import cv2
import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray
from trainer.data.cutouts import compute_foreground_mask, extract_cutout

# Objects have sharp edges or saturated or dark colors. Their soft shadows have none of these.
EDGE_THRESHOLDS = (25, 70)
MIN_OBJECT_CHROMA = 32
MAX_DARK_LEVEL = 95
CLOSING_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
OPENING_KERNEL = np.ones((3, 3), np.uint8)
# A mask that is tiny, huge, ragged or in several parts means that the segmentation failed.
MIN_AREA_FRACTION = 0.02
MAX_HAND_AREA_FRACTION = 0.9
MIN_SOLIDITY = 0.72
MIN_MAIN_PART_FRACTION = 0.9
# The wrist's distance from the palm's center, in radii of the palm's inscribed circle.
WRIST_DISTANCE = 1.3
BORDER_PX = 3


@dataclass(frozen=True)
class Sprite:
    """A hand's sprite has its forearm at the bottom edge."""

    rgba: ImageArray
    outline: FloatArray
    """Shape (point_count, 2): the convex hull of what a box encloses, so without a forearm."""

    @property
    def center(self) -> FloatArray:
        return np.asarray((self.outline.min(axis=0) + self.outline.max(axis=0)) / 2)

    @property
    def length_px(self) -> float:
        return float(np.ptp(self.outline, axis=0).max())


def compute_outline(mask: np.ndarray) -> FloatArray:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.convexHull(np.concatenate(contours))[:, 0] + 0.5, np.float32)


def segment_item(image: ImageArray) -> Sprite | None:
    """Return a sprite of the shape of `image`, or None if no single object stands out."""
    cutout = extract_cutout(image)
    colors = cutout[..., :3].clip(0, 255).astype(np.uint8)
    red, green, blue = cv2.split(colors)
    min_level, max_level = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    is_solid = (max_level - min_level > MIN_OBJECT_CHROMA) | (max_level < MAX_DARK_LEVEL)
    edges = cv2.Canny(cv2.GaussianBlur(image, (3, 3), 0), *EDGE_THRESHOLDS)
    mask = ((is_solid & (cutout[..., 3] > 0.5)) | (edges > 0)).astype(np.uint8)
    mask = _fill_contours(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, CLOSING_KERNEL))
    main_mask = _select_main_part(cv2.morphologyEx(mask, cv2.MORPH_OPEN, OPENING_KERNEL))
    if main_mask is None:
        return None
    outline = compute_outline(main_mask)
    if main_mask.sum() < MIN_SOLIDITY * cv2.contourArea(outline):
        return None
    alpha = cv2.blur(cv2.erode(main_mask * 255, OPENING_KERNEL), (2, 2))
    return Sprite(np.dstack([colors, alpha]), outline)


def segment_hand(image: ImageArray) -> Sprite | None:
    """Return the hand turned upright, or None unless its forearm crosses the image's edge."""
    cutout = extract_cutout(image)
    mask = _select_main_part(compute_foreground_mask(cutout))
    if mask is None or mask.mean() > MAX_HAND_AREA_FRACTION:
        return None
    cutout[..., 3] *= 255 * cv2.dilate(mask, OPENING_KERNEL)
    turn_count = int(np.argmax([np.rot90(mask, count)[-BORDER_PX].sum() for count in range(4)]))
    rgba = np.rot90(cutout.clip(0, 255).astype(np.uint8), turn_count)[:-BORDER_PX]
    mask = np.ascontiguousarray(np.rot90(mask, turn_count)[:-BORDER_PX])
    if not mask[-1].any():
        return None
    distances = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3)
    _, palm_radius, _, (_, palm_y) = cv2.minMaxLoc(distances)
    outline = compute_outline(mask[: round(palm_y + WRIST_DISTANCE * palm_radius)])
    return Sprite(np.ascontiguousarray(rgba), outline)


def crop_sprite(sprite: Sprite) -> Sprite:
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(sprite.rgba[..., 3]))
    rgba = np.ascontiguousarray(sprite.rgba[top : top + height, left : left + width])
    return Sprite(rgba, sprite.outline - np.array([left, top], np.float32))


def _fill_contours(mask: np.ndarray) -> np.ndarray:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros_like(mask), contours, -1, 1, cv2.FILLED)


def _select_main_part(mask: np.ndarray) -> np.ndarray | None:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask)
    areas = statistics[1:, cv2.CC_STAT_AREA]
    min_area = max(MIN_AREA_FRACTION * mask.size, MIN_MAIN_PART_FRACTION * areas.sum())
    if areas.max(initial=0) < min_area:
        return None
    return np.asarray(labels == areas.argmax() + 1, np.uint8)
