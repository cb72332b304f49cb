"""Conversion of any Pillow mode to 8-bit sRGB."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

GRAYSCALE_MODES = ("1", "L", "LA", "La")
COMMON_WHITE_LEVELS = (1, 255, 65535)
SRGB_TOLERANCE_LEVELS = 2
"""A profile that changes no 8-bit value by more than this is sRGB up to rounding."""
PROBE_LEVELS_PER_CHANNEL = 6
"""216 colors span the RGB cube and take microseconds to transform."""


def flatten_alpha(image: Image.Image) -> Image.Image:
    """Composite `image` over white. The result has mode `L`, `RGB` or `CMYK`."""
    if image.mode in ("I", "F") or image.mode.startswith("I;"):
        return _convert_high_bit_depth_gray(image)
    mode = "L" if image.mode in GRAYSCALE_MODES else "RGB"
    if image.has_transparency_data:
        foreground = image if image.mode in ("LA", "RGBA") else image.convert("RGBA")
        background = Image.new(mode, image.size, "white")
        background.paste(foreground, mask=foreground)
        return background
    return image if image.mode in (mode, "CMYK") else image.convert(mode)


def convert_to_srgb(image: Image.Image, icc_profile: object) -> Image.Image:
    """Convert the output of `flatten_alpha` to `RGB`, applying `icc_profile` if it is valid."""
    if isinstance(icc_profile, bytes) and (transform := _build_transform(icc_profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _convert_high_bit_depth_gray(image: Image.Image) -> Image.Image:
    """Rescale to mode `L`. `Image.convert` would clip every value above 255 to white."""
    values = np.asarray(image)
    white_level = 65535
    if image.mode in ("I", "F"):  # These modes have no nominal range, so infer it from the data.
        values = np.nan_to_num(values).clip(0)
        max_value = float(values.max())
        candidates = (level for level in COMMON_WHITE_LEVELS if max_value <= level)
        white_level = next(candidates, int(max_value))
    native_endian = values.astype(values.dtype.newbyteorder("="), copy=False)
    gray = cv2.convertScaleAbs(native_endian, alpha=255 / white_level)
    if "transparency" in image.info:
        gray[values == image.info["transparency"]] = 255
    return Image.fromarray(gray)


@lru_cache(maxsize=16)
def _build_transform(icc_profile: bytes, mode: str) -> ImageCmsTransform | None:
    """Return the transform to sRGB, or None if the profile is corrupt or equivalent to sRGB."""
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(icc_profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except OSError, ImageCms.PyCMSError:
        return None
    levels = np.linspace(0, 255, PROBE_LEVELS_PER_CHANNEL, dtype=np.uint8)
    colors = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)
    probe = Image.fromarray(colors).convert(mode)
    difference = np.asarray(transform.apply(probe), dtype=int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(difference).max() > SRGB_TOLERANCE_LEVELS else None
