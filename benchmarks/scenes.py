"""A seeded generator of videos with known tracks, for the benchmarks and the tests.

Images are BGR. Positions are fractions of the frame, and sizes are fractions of its height.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import Box
from desktop.live.capture.sources import Frame

type Point = tuple[float, float]
type Trajectory = Callable[[float], Point | None]
"""An object's center at a time in seconds, or None while it is absent."""

COLORS = {"red": (30, 30, 220), "green": (30, 220, 30), "blue": (220, 30, 30)}
SPRITE_SIDE_PX = 192
NOISE_PATTERN_COUNT = 7
"""Patterns are reused, because generating one per frame would dominate the rendering time."""


class ObjectKind(StrEnum):
    ITEM = "item"
    HAND = "hand"
    OCCLUDER = "occluder"
    """Covers other objects, and is not detected itself."""


@dataclass(frozen=True, eq=False)
class SceneObject:
    sprite: ImageArray
    """Shape (height, width, 4), BGRA, opaque up to each edge."""
    size: float
    """Of the sprite's longer side."""
    trajectory: Trajectory
    label: str | None = None
    kind: ObjectKind = ObjectKind.ITEM


@dataclass(frozen=True)
class Scene:
    objects: Sequence[SceneObject]
    """From back to front."""
    duration_s: float
    size_px: tuple[int, int] = (256, 144)
    fps: float = 30.0
    background_level: int = 110
    noise_std: float = 2.0
    get_gain: Callable[[float], float] = field(default=lambda _: 1.0)
    """The exposure at a time in seconds."""
    get_belt_offset: Callable[[float], Point] = field(default=lambda _: (0.0, 0.0))
    """How far the background's texture has moved at a time in seconds."""
    start_s: float = 0.0
    """The time of the first frame."""
    seed: int = 0

    def find_nearest_object(self, box: Box, time_s: float) -> SceneObject:
        center = (box.x + box.width / 2, box.y + box.height / 2)
        return min(
            self.objects,
            key=lambda other: math.dist(center, other.trajectory(time_s) or (math.inf, math.inf)),
        )

    def get_box(self, scene_object: SceneObject, time_s: float) -> Box | None:
        """Return the whole object's box, which may lie outside the frame."""
        if (center := scene_object.trajectory(time_s)) is None:
            return None
        height_px, width_px = self._sprites[scene_object].shape[:2]
        width, height = width_px / self.size_px[0], height_px / self.size_px[1]
        return Box(center[0] - width / 2, center[1] - height / 2, width, height)

    def generate_frames(self) -> Iterator[Frame]:
        for index in range(round(self.duration_s * self.fps)):
            time_s = self.start_s + index / self.fps
            image = cv2.convertScaleAbs(self._render_image(time_s), alpha=self.get_gain(time_s))
            noise = self._noise_patterns[index % NOISE_PATTERN_COUNT]
            yield Frame(np.asarray(cv2.add(image, noise, dtype=cv2.CV_8U)), time_s)

    def save_video(self, path: Path) -> Path:
        """`path` ends in `.avi`, for MJPEG as a webcam sends it, or in `.mp4`."""
        fourcc = cv2.VideoWriter.fourcc(*("MJPG" if path.suffix == ".avi" else "mp4v"))
        writer = cv2.VideoWriter(str(path), fourcc, self.fps, self.size_px)
        for frame in self.generate_frames():
            writer.write(frame.bgr)
        writer.release()
        return path

    def _render_image(self, time_s: float) -> ImageArray:
        offset_px = np.multiply(self.get_belt_offset(time_s), self.size_px).round().astype(int)
        image = np.roll(self._background, tuple(offset_px[::-1]), axis=(0, 1))
        for scene_object in self.objects:
            if box := self.get_box(scene_object, time_s):
                left, top = round(box.x * self.size_px[0]), round(box.y * self.size_px[1])
                _paste_sprite(image, self._sprites[scene_object], left, top)
        return image

    @cached_property
    def _sprites(self) -> dict[SceneObject, ImageArray]:
        sprites = {}
        for scene_object in self.objects:
            sprite = scene_object.sprite
            scale = scene_object.size * self.size_px[1] / max(sprite.shape[:2])
            resized = cv2.resize(sprite, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            sprites[scene_object] = np.asarray(resized, np.uint8)
        return sprites

    @cached_property
    def _background(self) -> ImageArray:
        texture = np.random.default_rng(self.seed).normal(self.background_level, 4, (45, 80))
        gray = cv2.resize(texture.clip(0, 255).astype(np.uint8), self.size_px)
        return np.asarray(cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR))

    @cached_property
    def _noise_patterns(self) -> np.ndarray:
        shape = (NOISE_PATTERN_COUNT, *self.size_px[::-1], 3)
        noise = np.random.default_rng(self.seed).standard_normal(shape, np.float32)
        return (noise * self.noise_std).round().astype(np.int16)


def draw_sprite(
    color: tuple[int, int, int], seed: int = 0, *, is_plain: bool = False
) -> ImageArray:
    """Return a box or a disk with a random pattern. If `is_plain`, a box of one color."""
    rng = np.random.default_rng(seed)
    width_px, height_px = rng.permutation([SPRITE_SIDE_PX, rng.integers(128, SPRITE_SIDE_PX)])
    shades = np.ones((1, 1)) if is_plain else rng.uniform(0.55, 1, (4, 4))
    shading = cv2.resize(shades, (width_px, height_px), interpolation=cv2.INTER_NEAREST)
    alpha = np.full((height_px, width_px), 255, np.uint8)
    if not is_plain and rng.random() < 0.5:
        alpha[:] = 0
        radii_px = (int(width_px) // 2, int(height_px) // 2)
        cv2.ellipse(alpha, radii_px, radii_px, 0, 0, 360, 255, cv2.FILLED, cv2.LINE_AA)
    return np.dstack([(shading[..., None] * color).astype(np.uint8), alpha])


def follow_waypoints(*waypoints: tuple[float, float, float]) -> Trajectory:
    """Interpolate (time_s, x, y) linearly. The object is absent before and after them."""
    times_s, xs, ys = zip(*waypoints, strict=True)

    def get_center(time_s: float) -> Point | None:
        if not times_s[0] <= time_s < times_s[-1]:
            return None
        return float(np.interp(time_s, times_s, xs)), float(np.interp(time_s, times_s, ys))

    return get_center


@dataclass(frozen=True, kw_only=True)
class Belt:
    """Items that cross the frame in lanes. Lengths are in frame heights."""

    item_count: int = 6
    lane_count: int = 1
    speed: float = 0.8
    """Per second."""
    direction_degrees: float = 0.0
    """Clockwise from left-to-right."""
    item_size: float = 0.25
    spacing: float = 0.7
    """Between the centers of two items in a lane."""
    is_staggered: bool = True
    """Otherwise, the lanes' items travel side by side."""
    pauses_s: Sequence[tuple[float, float]] = ()
    """The start and the end of each interval in which the belt stands still."""

    def create_scene(
        self, size_px: tuple[int, int], seed: int = 0, sprites: Sequence[ImageArray] = ()
    ) -> Scene:
        """The belt is empty at the start and at the end. `sprites` replace the drawn items."""
        rng, aspect_ratio = np.random.default_rng(seed), size_px[0] / size_px[1]
        angle = math.radians(self.direction_degrees)
        along = np.array([math.cos(angle), math.sin(angle)]) / (aspect_ratio, 1)
        across = np.array([-math.sin(angle), math.cos(angle)]) / (aspect_ratio, 1)
        run_up = (aspect_ratio * abs(math.cos(angle)) + abs(math.sin(angle))) / 2 + self.item_size

        def get_offset(time_s: float) -> Point:
            paused_s = sum(min(max(time_s - start, 0), end - start) for start, end in self.pauses_s)
            x, y = along * self.speed * (time_s - paused_s)
            return x, y

        objects, distance = [], 0.0
        for index in range(self.item_count):
            row, lane = divmod(index, self.lane_count)
            distance = run_up + self.spacing * (row + self.is_staggered * lane / self.lane_count)
            lane_offset = (lane - (self.lane_count - 1) / 2) * 1.5 * self.item_size
            start = 0.5 - along * distance + across * (lane_offset + rng.uniform(-0.02, 0.02))
            label = str(rng.choice(list(COLORS)))
            sprite = sprites[index % len(sprites)] if sprites else None
            objects.append(
                SceneObject(
                    draw_sprite(COLORS[label], seed * 1000 + index) if sprite is None else sprite,
                    self.item_size * rng.uniform(0.8, 1),
                    _add_offset((start[0], start[1]), get_offset),
                    None if sprites else label,
                )
            )
        duration_s = (distance + run_up) / self.speed + sum(b - a for a, b in self.pauses_s)
        return Scene(objects, duration_s, size_px, get_belt_offset=get_offset, seed=seed)


def _add_offset(start: Point, get_offset: Callable[[float], Point]) -> Trajectory:
    def get_center(time_s: float) -> Point:
        x, y = get_offset(time_s)
        return start[0] + x, start[1] + y

    return get_center


def _paste_sprite(image: ImageArray, sprite: ImageArray, left_px: int, top_px: int) -> None:
    sprite = sprite[max(-top_px, 0) :, max(-left_px, 0) :]
    target = image[max(top_px, 0) :, max(left_px, 0) :][: sprite.shape[0], : sprite.shape[1]]
    sprite = sprite[: target.shape[0], : target.shape[1]]
    alpha = sprite[..., 3:] / np.float32(255)
    target[:] = alpha * sprite[..., :3] + (1 - alpha) * target
