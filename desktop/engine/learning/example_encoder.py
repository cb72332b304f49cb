"""Cached encoding of one example file, whole or cropped to its main object."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from desktop.engine.common.arrays import FloatArray
from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.data.near_duplicates import FINGERPRINT_SIZE, compute_fingerprint
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.detector import Detector
from desktop.engine.inference.input_image import InputImage
from desktop.engine.inference.main_object import MainObject, find_main_object, select_view
from desktop.engine.inference.metadata import Mode
from desktop.engine.learning.base_model import BaseModel
from desktop.engine.learning.encoder import Encoder
from desktop.engine.learning.feature_cache import FeatureCache


@dataclass(frozen=True)
class ExampleEncoder:
    """Thread-safe. Its methods raise ImageError or OSError for an unreadable file."""

    encoder: Encoder
    cache: FeatureCache
    mode: Mode
    detector: Detector | None = None
    """If set, examples are framed as `classify` frames images under the crop policy `always`."""
    base: BaseModel | None = None
    """If set, each example is framed as this model frames it, since that answer is corrected."""

    def find_main_object(self, path: Path) -> MainObject | None:
        return self._find_main_object(compute_file_digest(path), self._make_loader(path))

    def encode_example(self, path: Path) -> FloatArray:
        """Return the whole image's fingerprint and the framed image's features, concatenated."""
        digest, load_image = compute_file_digest(path), self._make_loader(path)
        find_object = partial(self._find_main_object, digest, load_image)
        encode_view = partial(self._encode_view, digest, load_image)
        if base := self.base:
            box, _ = select_view(
                base.info,
                find_object,
                lambda box: base.predict(encode_view(box)[FINGERPRINT_SIZE:]),
            )
            return encode_view(box)
        main_object = find_object()
        return encode_view(main_object.box if main_object and main_object.is_small else None)

    def _encode_view(
        self, digest: str, load_image: Callable[[], InputImage], box: Box | None
    ) -> FloatArray:
        def compute_vector() -> FloatArray:
            features = self.encoder.extract_features(load_image().crop_object(box))
            return np.concatenate([compute_fingerprint(load_image().array), features])

        return self.cache.get_or_compute(f"{digest}-{box}" if box else digest, compute_vector)

    def _find_main_object(
        self, digest: str, load_image: Callable[[], InputImage]
    ) -> MainObject | None:
        if (detector := self.detector) is None:
            return None

        def compute_vector() -> FloatArray:
            found = find_main_object(detector, load_image())
            return np.array([*found.box, found.is_small] if found else [], np.float32)

        key = f"{digest}-{self._detector_digest}"
        values = self.cache.get_or_compute(key, compute_vector).tolist()
        return MainObject(Box(*values[:-1]), bool(values[-1])) if values else None

    def _make_loader(self, path: Path) -> Callable[[], InputImage]:
        """The loader decodes at most once, and a cached example does not call it."""
        return cache(partial(InputImage, path, self.encoder.input_size_px, self.mode))

    @cached_property
    def _detector_digest(self) -> str:
        return compute_file_digest(self.detector.path) if self.detector else ""
