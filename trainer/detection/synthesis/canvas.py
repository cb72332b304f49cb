"""A scene under construction: its pixels, its boxes and the area that objects cover."""

from dataclasses import dataclass

import cv2
import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray
from trainer.detection.synthesis.raster import (
    blend_images,
    get_corners,
    multiply_image,
    transform_points,
    warp_image,
)
from trainer.detection.synthesis.sprites import Sprite

# A smaller part of an object is neither required nor penalized.
MIN_VISIBLE_FRACTION = 0.2
MIN_BOX_SIDE_PX = 2.5
MIN_BOX_LENGTH_PX = 6
# The mean difference from the background, in levels, below which an object counts as invisible.
MIN_CONTRAST = 13


@dataclass(frozen=True)
class Shadow:
    offset_px: tuple[float, float]
    blur_px: int
    opacity: float


@dataclass(frozen=True)
class Layer:
    """A transformed sprite, cropped to the canvas."""

    window: tuple[slice, slice]
    colors: ImageArray
    alpha: np.ndarray
    outline: FloatArray


class Canvas:
    def __init__(self, image: ImageArray) -> None:
        self.image = image
        self.height, self.width = image.shape[:2]
        self.boxes: list[tuple[float, ...]] = []
        """Left, top, right and bottom in pixels, then 1 for a target or 0 for an ignored area."""
        self._occupancy = np.zeros(image.shape[:2], np.uint8)

    @property
    def size(self) -> np.ndarray:
        return np.array([self.width, self.height])

    def add_box(self, outline: FloatArray) -> None:
        """Label the visible part of the convex polygon `outline`."""
        frame = get_corners(0, 0, self.width, self.height)
        area, points = cv2.intersectConvexConvex(outline, frame)
        if area < 1:
            return
        start, end = points[:, 0].min(axis=0), points[:, 0].max(axis=0)
        is_visible = area >= MIN_VISIBLE_FRACTION * cv2.contourArea(outline)
        is_resolved = min(end - start) >= MIN_BOX_SIDE_PX and max(end - start) >= MIN_BOX_LENGTH_PX
        self.boxes.append((*start, *end, float(is_visible and is_resolved)))
        cv2.fillConvexPoly(self._occupancy, points.astype(np.int32), 255)

    def render_layer(self, sprite: Sprite, matrix: np.ndarray, margin_px: int = 1) -> Layer | None:
        """Return None if the sprite lies outside the canvas."""
        corners = transform_points(get_corners(0, 0, *sprite.rgba.shape[1::-1]), matrix)
        left, top = np.maximum(corners.min(axis=0) - margin_px, 0).astype(int)
        right, bottom = np.minimum(corners.max(axis=0) + margin_px + 1, self.size).astype(int)
        if right - left < 2 or bottom - top < 2:
            return None
        local_matrix = matrix - [[0, 0, left], [0, 0, top]]
        size = (right - left, bottom - top)
        rgba = warp_image(sprite.rgba, local_matrix, *size, cv2.BORDER_CONSTANT)
        return Layer(
            np.s_[top:bottom, left:right],
            np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)),
            cv2.extractChannel(rgba, 3),
            transform_points(sprite.outline, matrix),
        )

    def measure_overlap(self, layer: Layer) -> float:
        """Return the covered area, relative to the layer or the smallest box that it touches."""
        overlap_px = cv2.countNonZero(cv2.bitwise_and(self._occupancy[layer.window], layer.alpha))
        if not overlap_px:
            return 0
        rows, columns = layer.window
        areas = [
            (right - left) * (bottom - top)
            for left, top, right, bottom, _ in self.boxes
            if left < columns.stop and right > columns.start
            if top < rows.stop and bottom > rows.start
        ]
        return overlap_px / min([cv2.countNonZero(layer.alpha), *areas])

    def is_visible(self, layer: Layer) -> bool:
        background = self.image[layer.window]
        difference = cv2.absdiff(background, blend_images(background, layer.colors, layer.alpha))
        return max(cv2.mean(difference, layer.alpha)) >= MIN_CONTRAST

    def draw_shadow(self, layer: Layer, shadow: Shadow) -> None:
        shift = np.column_stack([np.eye(2), shadow.offset_px])
        mask = cv2.warpAffine(layer.alpha, shift, layer.alpha.shape[::-1])
        for _ in range(2):  # Two box filters approximate a Gaussian, at a cost that is constant.
            mask = cv2.blur(mask, (shadow.blur_px, shadow.blur_px))
        gain = 1 - mask.astype(np.float32) * np.float32(shadow.opacity / 255)
        self.image[layer.window] = multiply_image(self.image[layer.window], gain)

    def draw_layer(self, layer: Layer) -> None:
        self.image[layer.window] = blend_images(self.image[layer.window], layer.colors, layer.alpha)
