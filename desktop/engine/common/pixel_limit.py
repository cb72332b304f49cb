"""Sortsight's pixel limit, and its reconciliation with Pillow's process-wide one.

Pillow has no per-call limit, and its default warns about a 108 MP phone photo and rejects a 200 MP
one. `configure_process` raises it for Sortsight's own processes. In a host program it is raised
only while Pillow checks an image that exceeds it.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from PIL import Image

MAX_PIXELS = 500_000_000
PILLOW_LIMIT_FACTOR = 2
"""Pillow's AVIF decoder applies half of `Image.MAX_IMAGE_PIXELS`."""
PILLOW_MAX_PIXELS = PILLOW_LIMIT_FACTOR * MAX_PIXELS

_PILLOW_LIMIT_LOCK = threading.Lock()


def exceeds_pillow_limit(file: BinaryIO) -> bool:
    """Whether Pillow may warn about the image's size or reject it. Reads only the header."""
    with _PILLOW_LIMIT_LOCK:  # Another thread may have raised the limit temporarily.
        pillow_limit = Image.MAX_IMAGE_PIXELS
    if pillow_limit is None or pillow_limit >= PILLOW_MAX_PIXELS:
        return False
    import imagesize  # Pillow cannot report a size without warning about it.

    file.seek(0)
    width_px, height_px = map(int, imagesize.get(file, exif_rotation=False))
    is_size_unknown = width_px < 0
    return is_size_unknown or PILLOW_LIMIT_FACTOR * width_px * height_px > pillow_limit


@contextmanager
def raise_pillow_limit() -> Iterator[None]:
    with _PILLOW_LIMIT_LOCK:
        host_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, PILLOW_MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = host_limit
