"""Decoding of image files to upright sRGB arrays.

The `reason` of each ImageError here is program output: `classify` prints it as a result's `error`.
"""

import stat
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.concurrency import WeightedSemaphore
from desktop.engine.common.errors import ImageError
from desktop.engine.common.pixel_limit import MAX_PIXELS, exceeds_pillow_limit, raise_pillow_limit
from desktop.engine.imaging.color import convert_to_srgb, flatten_alpha
from desktop.engine.imaging.formats import HEADER_BYTES, RAW_SUFFIXES, detect_format
from desktop.engine.imaging.truncation import check_mpo_size, has_end_marker, restore_end_marker

MAX_FILE_BYTES = 4_000_000_000
LARGE_IMAGE_PIXELS = 2_000_000
"""A larger image is downsampled before color conversion and counts toward the decode budget."""
DECODE_BUDGET_PIXELS = 26_000_000
"""Two 12 MP photos at once, or one larger image, so that memory is independent of core count."""
PIXEL_LIMIT_REASON = f"The picture is past the limit of {MAX_PIXELS // 10**6} megapixels."

_PLUGIN_MODULES = {
    "WEBP": "PIL.WebPImagePlugin",
    "AVIF": "PIL.AvifImagePlugin",
    "TIFF": "PIL.TiffImagePlugin",
}
"""`Image.open` does not preload these, and would import all of Pillow's plugins to find one."""
_FORMATS_LIMITED_ON_LOAD = ("AVIF", "TIFF")
"""Their plugins read Pillow's pixel limit again while decoding."""
_DECODE_SEMAPHORE = WeightedSemaphore(DECODE_BUDGET_PIXELS)
_TRANSPOSE_BY_EXIF_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(
    path: Path, min_side_px: int | None = None, *, is_thumbnail: bool = False
) -> ImageArray:
    """Decode the first frame of a file to RGB. The content, not the suffix, selects the format.

    With `min_side_px`, a large image may be downsampled, but no side falls below that length.
    A small JPEG is downsampled only if `is_thumbnail`: a reduced decode gives slightly different
    pixels, and a model must give it the same answer as a lossless copy.
    """
    try:
        _check_file(path)
        with path.open("rb") as file:
            return _decode_file(file, min_side_px, is_thumbnail)
    except ImageError as error:
        raise ImageError(error.reason, path) from error.__cause__
    except FileNotFoundError as error:
        raise ImageError("There is no such file or folder.", path) from error
    except OSError as error:
        raise ImageError(f"{error.strerror}.", path) from error


def convert_to_array(image: Image.Image, min_side_px: int | None = None) -> ImageArray:
    """Apply the EXIF orientation and the ICC profile, and composite over white. Returns RGB."""
    image.load()
    transpose, icc_profile = _get_exif_transpose(image), image.info.get("icc_profile")
    image = flatten_alpha(image)
    if min_side_px and image.width * image.height > LARGE_IMAGE_PIXELS:
        # A power of two, to match the repeated halving in `resize_image` that this replaces.
        factor = 1 << max(0, (min(image.size) // min_side_px).bit_length() - 1)
        image = image.reduce(factor) if factor > 1 else image
    image = convert_to_srgb(image, icc_profile)
    return np.asarray(image if transpose is None else image.transpose(transpose))


def check_image_array(image: object) -> None:
    if not isinstance(image, np.ndarray):
        raise ImageError(
            f"`image` must be a path, a PIL image or a NumPy array, got {type(image).__name__}."
        )
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        raise ImageError(
            f"`image` must be uint8 of shape (height, width, 3), got {image.dtype} of shape "
            f"{image.shape}. Pass a grayscale or transparent image as a PIL image."
        )


def _check_file(path: Path) -> None:
    file_stat = path.stat()
    if stat.S_ISDIR(file_stat.st_mode):
        raise ImageError("This folder cannot be read.")
    if not stat.S_ISREG(file_stat.st_mode):
        raise ImageError("It is not a regular file.")
    if file_stat.st_size == 0:
        raise ImageError("The file is empty.")
    if file_stat.st_size > MAX_FILE_BYTES:
        raise ImageError(f"The file is past the limit of {MAX_FILE_BYTES // 10**9} GB.")
    if path.suffix.lower() in RAW_SUFFIXES:
        raise ImageError("Camera raw files are not read. Export it as a JPEG.")


def _decode_file(file: BinaryIO, min_side_px: int | None, is_thumbnail: bool) -> ImageArray:
    image_format = detect_format(file.read(HEADER_BYTES))
    if image_format is None:
        raise ImageError("It is not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP or GIF image.")
    try:
        pillow_limit = raise_pillow_limit if exceeds_pillow_limit(file) else nullcontext
        open_image = partial(_open_image, image_format=image_format, pillow_limit=pillow_limit)
        image = open_image(file)
        if image.format == "MPO":
            check_mpo_size(image, file)
        if not has_end_marker(file, image_format):
            with _reserve_decode_budget(image.width * image.height):
                image = open_image(restore_end_marker(file, image_format, open_image))
        is_reducible = is_thumbnail or image.width * image.height > LARGE_IMAGE_PIXELS
        pixel_count = _configure_draft(image, min_side_px if is_reducible else None)
        with _reserve_decode_budget(pixel_count), closing(image):
            if image_format in _FORMATS_LIMITED_ON_LOAD:
                with pillow_limit():
                    image.load()
            return convert_to_array(image, min_side_px)
    except ImageError:
        raise
    except Image.DecompressionBombError as error:
        raise ImageError(PIXEL_LIMIT_REASON) from error
    except MemoryError as error:
        raise ImageError("There is not enough memory for this picture.") from error
    except Exception as error:  # The decoders raise anything from SyntaxError to struct.error.
        raise ImageError("The file is cut off or damaged.") from error


def _open_image(
    file: BinaryIO, image_format: str, pillow_limit: Callable[[], AbstractContextManager[None]]
) -> Image.Image:
    """Parse the header. Raise ImageError above `MAX_PIXELS`."""
    file.seek(0)
    image: Image.Image
    if image_format == "HEIF":
        # Registering this plugin would change which files `Image.open` accepts in a host program.
        from pillow_heif import HeifImageFile

        image = HeifImageFile(file)  # type: ignore[no-untyped-call]
    else:
        if plugin_module := _PLUGIN_MODULES.get(image_format):
            import_module(plugin_module)
        with pillow_limit():
            image = Image.open(file, formats=[image_format])
    if image.width * image.height > MAX_PIXELS:
        raise ImageError(PIXEL_LIMIT_REASON)
    return image


def _configure_draft(image: Image.Image, min_side_px: int | None) -> int:
    """Let a JPEG decode at a reduced size. Return the number of pixels that decoding buffers."""
    full_pixel_count = image.width * image.height
    if image.format in ("JPEG", "MPO") and min_side_px:
        image.draft("RGB", (min_side_px, min_side_px))
    return full_pixel_count if image.info.get("progressive") else image.width * image.height


def _reserve_decode_budget(pixel_count: int) -> AbstractContextManager[None]:
    is_large = pixel_count > LARGE_IMAGE_PIXELS
    return _DECODE_SEMAPHORE.acquire(pixel_count) if is_large else nullcontext()


def _get_exif_transpose(image: Image.Image) -> Image.Transpose | None:
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        return _TRANSPOSE_BY_EXIF_ORIENTATION.get(orientation)
    except Exception:  # Corrupt EXIF data does not affect the pixel data.
        return None
