"""The framing of an object for a classifier, which the station, `detect` and teaching share."""

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.metadata import Mode

RELATIVE_MARGIN = 0.1
"""On each side, in object sizes. Covers a box that is too tight, and shows the outline."""
HAND_RELATIVE_MARGIN = 0.0
"""A hand's box already spans the fingers, and a margin adds the forearm and the face."""
MAX_ASPECT_RATIO = 2.0
"""A model stretches its input to a square, so a thinner crop would distort the object."""


def crop_object(image: ImageArray, box: Box, mode: Mode) -> ImageArray:
    """Return a view of `image` around `box`. At a border, the crop is shifted into the image."""
    height_px, width_px = image.shape[:2]
    box_width_px, box_height_px = box.width * width_px, box.height * height_px
    min_side_px = max(box_width_px, box_height_px) / MAX_ASPECT_RATIO
    scale = 1 + 2 * (HAND_RELATIVE_MARGIN if mode == "gestures" else RELATIVE_MARGIN)
    width = min(scale * max(box_width_px, min_side_px) / width_px, 1.0)
    height = min(scale * max(box_height_px, min_side_px) / height_px, 1.0)
    x = min(max(box.x + (box.width - width) / 2, 0.0), 1 - width)
    y = min(max(box.y + (box.height - height) / 2, 0.0), 1 - height)
    return Box(x, y, width, height).crop_image(image)
