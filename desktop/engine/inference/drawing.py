"""Draws objects' boxes and labels on an image."""

from collections.abc import Iterable

import cv2

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.results import Result, Status

# RGB. White text is legible on each.
OK_COLOR, UNSURE_COLOR, PENDING_COLOR = (21, 128, 61), (180, 83, 9), (100, 116, 139)
TEXT_COLOR = (255, 255, 255)
RELATIVE_FONT_SIZE = 1 / 48
"""Of the image's longer side."""
MIN_FONT_SIZE_PX = 11
FONT_WEIGHT = 600


def draw_objects(
    image: ImageArray, objects: Iterable[tuple[Box, Result | None]], *, bgr: bool = False
) -> ImageArray:
    """Return an annotated copy of `image`. An object without a result gets a box alone."""
    annotated = image.copy()
    height_px, width_px = image.shape[:2]
    font_size_px = max(round(max(width_px, height_px) * RELATIVE_FONT_SIZE), MIN_FONT_SIZE_PX)
    for box, result in objects:
        color = PENDING_COLOR if result is None else OK_COLOR if result.label else UNSURE_COLOR
        color = color[::-1] if bgr else color
        left, top, right, bottom = box.corners
        corner = (round(left * width_px), round(top * height_px))
        opposite_corner = (round(right * width_px) - 1, round(bottom * height_px) - 1)
        cv2.rectangle(annotated, corner, opposite_corner, color, max(font_size_px // 8, 2))
        if result is not None:
            _draw_caption(annotated, _format_caption(result), corner, font_size_px, color)
    return annotated


def _format_caption(result: Result) -> str:
    return f"{result.label} {result.confidence:.0%}" if result.label else Status.UNSURE.value


def _draw_caption(
    image: ImageArray, text: str, corner: tuple[int, int], size_px: int, color: tuple[int, ...]
) -> None:
    """Draw `text` above `corner`, shifted into the image. The font has no CJK glyphs."""
    font, padding_px = cv2.FontFace("sans"), size_px // 4
    text_width_px = cv2.getTextSize((0, 0), text, (0, size_px), font, size_px, FONT_WEIGHT)[2]
    width_px, height_px = text_width_px + 2 * padding_px, size_px + 2 * padding_px
    left = max(min(corner[0], image.shape[1] - width_px), 0)
    top = max(corner[1] - height_px, 0)
    cv2.rectangle(image, (left, top), (left + width_px, top + height_px), color, cv2.FILLED)
    origin = (left + padding_px, top + size_px)
    cv2.putText(image, text, origin, TEXT_COLOR, font, size_px, FONT_WEIGHT)
