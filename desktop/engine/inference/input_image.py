"""An input image at a model's resolution, from which objects are cropped at that resolution too."""

import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PIL import Image

from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.errors import ImageError
from desktop.engine.imaging.decoding import check_image_array, convert_to_array, read_image
from desktop.engine.inference.boxes import Box, ScoredBox
from desktop.engine.inference.cropping import crop_object
from desktop.engine.inference.detector import Detector
from desktop.engine.inference.metadata import Mode

MAX_DECODE_SIDE_PX = 2048
"""Bounds `min_side_px`, and so the memory. A 12 MP photo is still decoded at full resolution."""
MAX_ENLARGEMENT = 1.5
"""A crop may be enlarged this much, because a second decode costs as much as the first."""

type ImageSource = ImageArray | Image.Image | str | Path


class InputImage:
    """Decodes `source` at a reduced size, and again only where more is needed. Not thread-safe."""

    def __init__(
        self, source: ImageSource, min_side_px: int, mode: Mode, *, bgr: bool = False
    ) -> None:
        self.mode = mode
        """Selects the margin of crops."""
        self._decode: Callable[[int], ImageArray]
        self.bgr = False
        """The channel order of `array` and of crops. Only an array source can be BGR."""
        if isinstance(source, str | os.PathLike):
            self._decode = partial(read_image, Path(source))
        elif isinstance(source, Image.Image):
            self._decode = partial(_convert_pil_image, source)
        else:
            check_image_array(source)
            self._decode, self.bgr = lambda _: source, bgr
        self.array = self._largest_array = self._decode(min_side_px)
        self._min_side_px = self._largest_min_side_px = min_side_px

    def crop_object(self, box: Box | None) -> ImageArray:
        """Return the object with sides near `min_side_px` or above, if the source allows that.

        None selects the whole image.
        """
        if box is None:
            return self.array
        crop = crop_object(self._largest_array, box, self.mode)
        scale = self._min_side_px / min(crop.shape[:2])
        if scale <= MAX_ENLARGEMENT:
            return crop
        required_side_px = math.ceil(scale * min(self._largest_array.shape[:2]))
        return crop_object(self._decode_at_least(required_side_px), box, self.mode)

    def find_objects(self, detector: Detector) -> list[ScoredBox]:
        """Run `detector` at its own resolution, which may be above the classifier's."""
        return detector.detect(self._decode_at_least(detector.info.input_side_px), bgr=self.bgr)

    def _decode_at_least(self, min_side_px: int) -> ImageArray:
        min_side_px = min(min_side_px, MAX_DECODE_SIDE_PX)
        # A side below the requested length shows that the source has no more resolution.
        if self._largest_min_side_px <= min(self._largest_array.shape[:2]) < min_side_px:
            self._largest_array, self._largest_min_side_px = self._decode(min_side_px), min_side_px
        return self._largest_array


def _convert_pil_image(image: Image.Image, min_side_px: int) -> ImageArray:
    try:
        return convert_to_array(image, min_side_px)
    except OSError as error:
        raise ImageError(f"`image` cannot be loaded: {error}.") from error
