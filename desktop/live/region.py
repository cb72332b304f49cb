"""The region of interest (ROI) of a frame."""

from dataclasses import astuple, dataclass
from typing import Self

from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.errors import UsageError

MIN_SIDE_FRACTION = 0.01
"""About 7 px of a 720p frame's height."""
ROUNDING_TOLERANCE = 1e-3
"""Rounded coordinates may add up to slightly more than 1."""


@dataclass(frozen=True)
class Region:
    """A rectangle in fractions of the unmirrored frame, with the origin at the top left."""

    x: float = 0.0
    y: float = 0.0
    width: float = 1.0
    height: float = 1.0

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse and validate `X,Y,W,H`."""
        subject = f"The region {text}"
        try:
            x, y, width, height = map(float, text.split(","))
        except ValueError:
            raise UsageError(
                f"{subject} is not four numbers. Use X,Y,W,H, such as 0.25,0.25,0.5,0.5."
            ) from None
        if not all(0 <= value <= 1 for value in (x, y, width, height)):
            raise UsageError(
                f"{subject} must be in fractions of the frame, from 0 to 1, not pixels."
            )
        if min(width, height) < MIN_SIDE_FRACTION:
            raise UsageError(
                f"{subject} is too small: W and H must be at least {MIN_SIDE_FRACTION}."
            )
        if max(x + width, y + height) > 1 + ROUNDING_TOLERANCE:
            raise UsageError(f"{subject} extends past the frame: X+W and Y+H must be at most 1.")
        return cls(x, y, width, height)

    def __str__(self) -> str:
        return ",".join(f"{round(value, 4):g}" for value in astuple(self))

    def crop(self, image: ImageArray) -> ImageArray:
        """Return a view of `image`, at least 1 x 1 px."""
        height_px, width_px = image.shape[:2]
        top = min(round(self.y * height_px), height_px - 1)
        left = min(round(self.x * width_px), width_px - 1)
        bottom = max(round((self.y + self.height) * height_px), top + 1)
        right = max(round((self.x + self.width) * width_px), left + 1)
        return image[top:bottom, left:right]

    def flip_horizontally(self) -> Region:
        return Region(max(0.0, 1 - self.x - self.width), self.y, self.width, self.height)


WHOLE_FRAME = Region()
