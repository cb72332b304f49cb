"""Decoded images in one memory-mapped file, which worker processes share."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from desktop.engine.common.arrays import ImageArray


@dataclass(frozen=True, slots=True)
class StoredImage:
    offset_bytes: int
    shape: tuple[int, ...]


class ImageStore:
    """All calls of `append` must precede the first of `read`."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the path alone: a pickled memory map would copy the whole file."""
        return ImageStore, (self._path,)

    def append(self, image: ImageArray) -> StoredImage:
        with self._path.open("ab") as file:
            stored_image = StoredImage(file.tell(), image.shape)
            file.write(image.tobytes())
        return stored_image

    def read(self, stored_image: StoredImage) -> ImageArray:
        """Return a read-only view."""
        start, shape = stored_image.offset_bytes, stored_image.shape
        return self._data[start : start + math.prod(shape)].reshape(shape)

    def close(self) -> None:
        """Drop the memory map. Windows cannot delete a mapped file."""
        vars(self).pop("_data", None)

    @cached_property
    def _data(self) -> ImageArray:
        return np.asarray(np.memmap(self._path, np.uint8, "r"))
