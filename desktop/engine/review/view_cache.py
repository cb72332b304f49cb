"""The stored views of image files: an encoder's features, and the main object of each image."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from desktop.engine.common.arrays import FloatArray
from desktop.engine.common.user_directories import get_cache_directory
from desktop.engine.inference.main_object import MainObject
from desktop.engine.review.blob_cache import BlobCache

CACHE_VERSION = 1
"""Increment it when decoding, cropping or the main object's selection changes."""

_OBJECT_DECODER: msgspec.msgpack.Decoder[MainObject | None] = msgspec.msgpack.Decoder(
    MainObject | None
)


def open_view_database() -> BlobCache:
    return BlobCache(get_cache_directory() / "views.sqlite")


def compute_file_key(path: Path, salt: bytes) -> bytes:
    """A digest that changes with the file, or b"" if the file is missing.

    The change time also reveals an edit that preserves the size and the modification time.
    """
    try:
        stat = path.stat()
    except OSError:
        return b""
    version = f"{CACHE_VERSION} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} ".encode()
    return hashlib.sha256(salt + version + os.fsencode(path.absolute())).digest()[:16]


@dataclass(slots=True)
class ImageViews:
    """What is known of one image. Features are float32, which keeps the results of `classify`."""

    path: Path
    file_key: bytes = b""
    features: dict[bool, FloatArray] = field(default_factory=dict)
    """Of shape (feature_count,), by whether the view is the main object's crop."""
    is_object_known: bool = False
    main_object: MainObject | None = None

    @property
    def preferred_features(self) -> FloatArray | None:
        """Those of the whole image, or else those of the crop."""
        return self.features.get(False, self.features.get(True))


class ViewCache:
    """Thread-safe. `framing_key` identifies what a crop depends on, apart from the encoder."""

    def __init__(self, database: BlobCache, encoder_key: bytes, framing_key: bytes) -> None:
        self._database, self._encoder_key = database, encoder_key
        self._object_suffix = b"object" + framing_key
        self._feature_suffixes = {False: b"whole", True: b"crop" + framing_key}

    def read_views(self, paths: Sequence[Path]) -> list[ImageViews]:
        images = [ImageViews(path, compute_file_key(path, self._encoder_key)) for path in paths]
        suffixes = (self._object_suffix, *self._feature_suffixes.values())
        values = self._database.read_values(
            [image.file_key + suffix for image in images for suffix in suffixes]
        )
        for image in images:
            for is_crop, suffix in self._feature_suffixes.items():
                if value := values.get(image.file_key + suffix):
                    image.features[is_crop] = np.frombuffer(value, np.float32)
            if value := values.get(image.file_key + self._object_suffix):
                image.is_object_known, image.main_object = True, _OBJECT_DECODER.decode(value)
        return images

    def write_views(self, image: ImageViews) -> None:
        values = {
            self._feature_suffixes[is_crop]: features.tobytes()
            for is_crop, features in image.features.items()
        }
        if image.is_object_known:
            values[self._object_suffix] = msgspec.msgpack.encode(image.main_object)
        if image.file_key:
            self._database.write_values(
                {image.file_key + suffix: value for suffix, value in values.items()}
            )
