"""Composition of one training scene."""

import math

import numpy as np

from trainer.detection.synthesis.backgrounds import (
    cast_light_patch,
    frame_photo,
    generate_background,
)
from trainer.detection.synthesis.canvas import Canvas, Layer, Shadow
from trainer.detection.synthesis.degradation import darken_skin, degrade_image
from trainer.detection.synthesis.library import Library, Photo
from trainer.detection.synthesis.objects import sample_hand, sample_item
from trainer.detection.synthesis.raster import build_matrix, transform_points
from trainer.detection.synthesis.sampling import Sampler
from trainer.detection.synthesis.sprites import Sprite

MAX_OVERLAP = 0.15
MIN_ITEM_LENGTH_PX = 9
MIN_HAND_LENGTH_PX = 20
# Relative to the side of a square of the scene's area. The last of each fills the frame.
ITEM_LENGTH_RANGES = ((0.05, 0.6), (0.05, 0.6), (0.12, 0.6), (0.2, 0.8), (0.6, 1.2))
HAND_LENGTH_RANGES = ((0.12, 0.5), (0.15, 0.5), (0.2, 0.6), (0.2, 0.6), (0.3, 0.8), (0.7, 1.15))


class SceneGenerator:
    def __init__(self, library: Library, sampler: Sampler, photo_fraction: float) -> None:
        self._library, self._sampler = library, sampler
        self._photo_fraction = photo_fraction if library.photos else 0
        self._targets_hands = library.target == "hands"

    def generate_scene(self, width: int, height: int) -> Canvas:
        sampler = self._sampler
        if sampler.bernoulli(self._photo_fraction):
            canvas = self._frame_labeled_photo(width, height)
            if sampler.bernoulli(0.25):
                self._add_objects(canvas)
        else:
            canvas = self._create_background(width, height)
            if sampler.bernoulli(0.9):
                self._add_objects(canvas)
        if sampler.bernoulli(0.15):
            canvas.image = cast_light_patch(sampler, canvas.image)
        canvas.image = degrade_image(sampler, canvas.image)
        return canvas

    def _frame_labeled_photo(self, width: int, height: int) -> Canvas:
        sampler, library = self._sampler, self._library
        pool, has_targets = library.photos, True
        if library.studio_photos and sampler.bernoulli(0.03 if self._targets_hands else 0.2):
            pool, has_targets = library.studio_photos, not self._targets_hands
        photo = Photo(*pool.sample(sampler))
        canvas = frame_photo(sampler, photo, width, height, has_targets=has_targets)
        if self._targets_hands and sampler.bernoulli(0.25):
            canvas.image = darken_skin(sampler, canvas.image)
        return canvas

    def _create_background(self, width: int, height: int) -> Canvas:
        sampler, library = self._sampler, self._library
        if library.negative_photos and sampler.bernoulli(0.25):
            photo = Photo(*library.negative_photos.sample(sampler))
            return frame_photo(sampler, photo, width, height, has_targets=False)
        if self._targets_hands and library.photos and sampler.bernoulli(0.4):
            return self._frame_labeled_photo(width, height)  # Faces and rooms behind the hands.
        canvas = generate_background(sampler, library, width, height)
        for _ in range(sampler.choice((0, 0, 1, 1, 2))):
            canvas.image = cast_light_patch(sampler, canvas.image)
        if sampler.bernoulli(0.15):
            self._add_lone_shadow(canvas)
        return canvas

    def _add_objects(self, canvas: Canvas) -> None:
        sampler = self._sampler
        item_probability, hand_probability = (0.65, 0.75) if self._targets_hands else (0.85, 0.3)
        if sampler.bernoulli(item_probability):
            self._add_items(canvas)
        if sampler.bernoulli(hand_probability):
            for _ in range(sampler.choice((1, 1, 2))):
                self._add_hand(canvas)

    def _add_items(self, canvas: Canvas) -> None:
        sampler = self._sampler
        side_px = math.sqrt(canvas.width * canvas.height)
        typical_px = side_px * sampler.log_uniform(*sampler.choice(ITEM_LENGTH_RANGES))
        count = sampler.integer(1, min(9, 1 + 0.8 * side_px / typical_px))
        shadow = self._sample_shadow(typical_px)
        sprite, angle_deg = sample_item(sampler, self._library), sampler.angle_deg()
        repeats_item = sampler.bernoulli(0.2)
        previous: Layer | None = None
        for index in range(count):
            length_px = typical_px
            if index and not repeats_item:
                sprite = sample_item(sampler, self._library)
                length_px *= sampler.log_uniform(0.55, 1.6)
            if sampler.bernoulli(0.5):
                angle_deg = sampler.angle_deg()
            scale = max(length_px, MIN_ITEM_LENGTH_PX) / sprite.length_px
            stretch = 1 if repeats_item else sampler.log_uniform(0.85, 1.18)
            spread = 0.18 if length_px > 0.6 * side_px else 0.52
            center = canvas.size * (0.5 + sampler.rng.uniform(-spread, spread, 2))
            scale_xy = (scale * stretch, scale / stretch)
            matrix = build_matrix(sprite.center, center, scale_xy, angle_deg)
            if previous is not None and sampler.bernoulli(0.35):
                matrix[:, 2] += self._sample_offset_to_neighbor(sprite, matrix, previous)
            previous = self._paste(canvas, sprite, matrix, shadow, is_hand=False) or previous

    def _sample_offset_to_neighbor(
        self, sprite: Sprite, matrix: np.ndarray, neighbor: Layer
    ) -> np.ndarray:
        """Return the translation that makes `sprite` touch, or nearly touch, `neighbor`."""
        sampler = self._sampler
        outline, other = transform_points(sprite.outline, matrix), neighbor.outline
        offset = other.mean(axis=0) - outline.mean(axis=0)
        offset += np.ptp(other, axis=0) * sampler.rng.uniform(-0.3, 0.3, 2) * sampler.integer(0, 1)
        axis, sign = sampler.integer(0, 1), sampler.choice((-1, 1))
        gap_px = sampler.uniform(-2, 5)
        offset[axis] = sign * (
            (sign * other[:, axis]).max() - (sign * outline[:, axis]).min() + gap_px
        )
        return np.asarray(offset)

    def _add_hand(self, canvas: Canvas) -> None:
        sampler = self._sampler
        side_px = math.sqrt(canvas.width * canvas.height)
        length_px = max(
            MIN_HAND_LENGTH_PX, side_px * sampler.log_uniform(*sampler.choice(HAND_LENGTH_RANGES))
        )
        spread = 0.55 - 0.42 * length_px / side_px
        center = canvas.size * (0.5 + sampler.rng.uniform(-spread, spread, 2))
        angle_deg = sampler.uniform(-40, 40) if sampler.bernoulli(0.4) else sampler.uniform(0, 360)
        direction = np.array([np.sin(np.radians(angle_deg)), -np.cos(np.radians(angle_deg))])
        # For the item detector, the forearm reaches the frame's edge, or it would be an item.
        edge_distances = np.where(direction > 0, center, canvas.size - center)
        reach_px = (edge_distances / np.maximum(np.abs(direction), 1e-3)).min()
        max_forearm_length = sampler.uniform(0.3, 3) if self._targets_hands else 6
        forearm_length = np.clip(reach_px / length_px + 0.1, 0.1, max_forearm_length)
        hand = sample_hand(sampler, self._library, forearm_length)
        scale = length_px / hand.length_px
        # A narrowed hand resembles one that is seen edge-on.
        narrowing = sampler.uniform(*((0.45, 0.8) if sampler.bernoulli(0.2) else (0.85, 1.2)))
        scale_xy = (scale * narrowing * sampler.choice((-1, 1)), scale)
        matrix = build_matrix(hand.center, center, scale_xy, angle_deg)
        if not sampler.bernoulli(0.2 if self._targets_hands else 0.5):
            self._paste(canvas, hand, matrix, self._sample_shadow(length_px), is_hand=True)
        elif layer := canvas.render_layer(hand, matrix):
            self._draw_hand_with_item(canvas, layer, center, direction * length_px)

    def _draw_hand_with_item(
        self, canvas: Canvas, hand: Layer, center: np.ndarray, hand_axis: np.ndarray
    ) -> None:
        """`hand_axis` is the vector from the wrist to the fingertips."""
        sampler, item = self._sampler, sample_item(self._sampler, self._library)
        relative_length = sampler.log_uniform(0.5, 1.1 if self._targets_hands else 1.9)
        is_hand_in_front = sampler.bernoulli(0.5)
        distance = sampler.uniform(0.1, 0.5)
        if is_hand_in_front:
            distance = 0.3 + relative_length * sampler.uniform(0.1, 0.4)
        scale = relative_length * math.hypot(*hand_axis) / item.length_px
        item_center = center + hand_axis * distance
        matrix = build_matrix(item.center, item_center, (scale, scale), sampler.angle_deg())
        layer = canvas.render_layer(item, matrix)
        if layer and self._fits(canvas, layer) and self._fits(canvas, hand):
            for entry in (layer, hand) if is_hand_in_front else (hand, layer):
                self._draw(canvas, entry, is_hand=entry is hand)

    def _add_lone_shadow(self, canvas: Canvas) -> None:
        """The soft shadow of a hand or an item that is outside the frame."""
        sampler, library = self._sampler, self._library
        is_hand = sampler.bernoulli(0.6)
        sprite = sample_hand(sampler, library, 2) if is_hand else sample_item(sampler, library)
        scale = sampler.log_uniform(30, 160) / sprite.length_px
        center = canvas.size * sampler.rng.uniform(0, 1, 2)
        matrix = build_matrix(sprite.center, center, (scale, scale), sampler.angle_deg())
        shadow = Shadow((0, 0), sampler.integer(4, 14), sampler.uniform(0.1, 0.55))
        if layer := canvas.render_layer(sprite, matrix, shadow.blur_px):
            canvas.draw_shadow(layer, shadow)

    def _sample_shadow(self, length_px: float) -> Shadow | None:
        sampler = self._sampler
        if sampler.bernoulli(0.45):
            return None
        offset_x, offset_y = (
            sampler.rng.uniform(-1, 1, 2) * length_px * sampler.log_uniform(0.03, 0.3)
        )
        blur_px = round(1 + length_px * sampler.log_uniform(0.02, 0.15))
        return Shadow((offset_x, offset_y), blur_px, sampler.uniform(0.15, 0.6))

    def _paste(
        self,
        canvas: Canvas,
        sprite: Sprite,
        matrix: np.ndarray,
        shadow: Shadow | None,
        *,
        is_hand: bool,
    ) -> Layer | None:
        """Return None, and draw nothing, if the object would be invisible or would hide another."""
        margin_px = 1 if shadow is None else round(max(map(abs, shadow.offset_px))) + shadow.blur_px
        layer = canvas.render_layer(sprite, matrix, margin_px)
        if layer is None or not self._fits(canvas, layer):
            return None
        if shadow:
            canvas.draw_shadow(layer, shadow)
        self._draw(canvas, layer, is_hand=is_hand)
        return layer

    def _fits(self, canvas: Canvas, layer: Layer) -> bool:
        return canvas.measure_overlap(layer) <= MAX_OVERLAP and canvas.is_visible(layer)

    def _draw(self, canvas: Canvas, layer: Layer, *, is_hand: bool) -> None:
        canvas.draw_layer(layer)
        if is_hand == self._targets_hands:
            canvas.add_box(layer.outline)
