"""Random values for scene generation."""

import colorsys
import math
from collections.abc import Sequence

import cv2
import numpy as np

from desktop.engine.common.arrays import FloatArray

type Color = tuple[int, int, int]

LIGHTEST_SKIN, DARKEST_SKIN = np.array([245, 205, 185]), np.array([70, 42, 30])


class Sampler:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def bernoulli(self, probability: float) -> bool:
        return self.rng.random() < probability

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def integer(self, low: float, high: float) -> int:
        """Both bounds are included."""
        return math.floor(self.uniform(low, high + 1))

    def choice[T](self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def angle_deg(self) -> float:
        """Often near a multiple of 90 degrees, as belts, tables and upright items are."""
        if self.bernoulli(0.4):
            return self.uniform(0, 360)
        return 90 * self.integer(0, 3) + self.choice((0, self.uniform(-8, 8)))

    def color(self, max_saturation: float = 1) -> Color:
        saturation = max_saturation * self.choice((0, 0.2, 0.6, 1, 1)) * self.uniform(0.4, 1)
        red, green, blue = colorsys.hsv_to_rgb(self.uniform(0, 1), saturation, self.uniform(8, 255))
        return int(red), int(green), int(blue)

    def skin_color(self) -> Color:
        color = LIGHTEST_SKIN + (DARKEST_SKIN - LIGHTEST_SKIN) * self.uniform(0, 1) ** 1.5
        red, green, blue = (color * self.rng.uniform(0.93, 1.03, 3)).astype(int).tolist()
        return red, green, blue

    def noise_field(self, width: int, height: int, columns: int, rows: int) -> FloatArray:
        """Return shape (height, width): standard normal values on a grid, interpolated."""
        grid = self.rng.standard_normal((rows, columns), np.float32)
        return np.asarray(cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC))
