"""Small synthetic videos of one item at a time, for the tests of capture and the interfaces.

Images are RGB, with shape (HEIGHT_PX, WIDTH_PX, 3). `x` and `y` are fractions of the frame.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from desktop.live.capture.sources import Frame
from tests.helpers.samples import COLORS, UNKNOWN_COLOR

WIDTH_PX, HEIGHT_PX = 192, 144
ITEM_COLORS = {**COLORS, "yellow": UNKNOWN_COLOR}
NOISE_PATTERN_COUNT = 7
"""Noise patterns are reused, because generating one per frame would dominate the test time."""


def make_plain_background():
    """A horizontal gray gradient, which the color model classifies as an empty scene."""
    gradient = np.linspace(120, 150, WIDTH_PX)[None, :, None]
    return np.tile(gradient, (HEIGHT_PX, 1, 3)).astype(np.uint8)


def draw_item(background, color_name, x=0.5, y=0.5, radius=40):
    image, center = background.copy(), (round(x * WIDTH_PX), round(y * HEIGHT_PX))
    color = ITEM_COLORS[color_name]
    cv2.circle(image, center, radius, color, -1, cv2.LINE_AA)
    cv2.circle(image, center, radius // 3, [level // 2 for level in color], -1)
    return image


@dataclass
class SyntheticVideo:
    fps: float = 15
    noise_std: float = 3.0
    images: list = field(default_factory=list)

    def add_still(self, image, duration_s):
        return self.add_animation(lambda _: image, duration_s)

    def add_animation(self, render, duration_s):
        """Add at least one frame. `render` takes the elapsed fraction of `duration_s`."""
        frame_count = max(round(duration_s * self.fps), 1)
        self.images += [render((index + 1) / frame_count) for index in range(frame_count)]
        return self

    def generate_frames(self):
        noise_shape = (NOISE_PATTERN_COUNT, HEIGHT_PX, WIDTH_PX, 3)
        noise = np.random.default_rng(0).normal(0, self.noise_std, noise_shape)
        noise = noise.round().astype(np.int16)
        for index, image in enumerate(self.images):
            bgr_frame = np.clip(image[..., ::-1] + noise[index % NOISE_PATTERN_COUNT], 0, 255)
            yield Frame(np.ascontiguousarray(bgr_frame, np.uint8), index / self.fps)

    def save(self, path):
        fourcc = cv2.VideoWriter.fourcc(*"MJPG")
        writer = cv2.VideoWriter(str(path), fourcc, self.fps, (WIDTH_PX, HEIGHT_PX))
        for frame in self.generate_frames():
            writer.write(frame.bgr)
        writer.release()
        return path


def make_item_sequence(color_names, item_duration_s=1.2, gap_duration_s=0.4, **video_options):
    """A video of one item at a time, each followed by the empty background."""
    video, background = SyntheticVideo(**video_options), make_plain_background()
    for color_name in color_names:
        video.add_still(draw_item(background, color_name), item_duration_s)
        video.add_still(background, gap_duration_s)
    return video
