"""A cache of downscaled training images, so that a large photo is decoded only once."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from desktop.engine.common.arrays import ImageArray
from desktop.engine.imaging.decoding import read_image
from desktop.engine.imaging.resizing import resize_image

# Opening a tiny file takes longer than training on it, so a data set this small stays in memory.
MAX_MEMORY_BYTES = 32 * 2**20
# Relative to the input size, so that scale jitter does not have to upsample.
RESOLUTION_MARGIN = 1.25
# Recompressing an image that shrinks little, or is small already, loses detail and saves no time.
MAX_CACHED_SCALE = 0.7
MIN_CACHED_PIXEL_COUNT = 350**2
JPEG_QUALITY = 95


class DownscaledImageCache:
    """Thread-safe. Results do not depend on whether an image was already cached."""

    def __init__(self, paths: Sequence[Path], input_size_px: int, cache_directory: Path) -> None:
        self._paths = paths
        self._min_side_px = round(RESOLUTION_MARGIN * input_size_px)
        self._cache_directory = cache_directory
        self._images: dict[int, ImageArray] = {}

    def load_image(self, index: int) -> ImageArray:
        """Return the RGB image of `paths[index]`, with its aspect ratio unchanged."""
        if (image := self._images.get(index)) is None:
            image = self._read_downscaled_image(index)
            if image.nbytes * len(self._paths) <= MAX_MEMORY_BYTES:
                self._images[index] = image
        return image

    def _read_downscaled_image(self, index: int) -> ImageArray:
        cache_path = self._cache_directory / f"{index}.jpg"
        if not cache_path.exists():
            image = read_image(self._paths[index], self._min_side_px)
            height, width = image.shape[:2]
            scale = self._min_side_px / min(height, width)
            if scale > MAX_CACHED_SCALE or height * width < MIN_CACHED_PIXEL_COUNT:
                return image
            downscaled = resize_image(image, round(width * scale), round(height * scale))
            temporary_path = cache_path.with_stem(f"{index}-{id(downscaled)}")
            Image.fromarray(downscaled).save(temporary_path, quality=JPEG_QUALITY, subsampling=0)
            temporary_path.replace(cache_path)
        return read_image(cache_path)
