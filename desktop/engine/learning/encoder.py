"""Feature extraction with an ONNX encoder."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.common.concurrency import parallel_map
from desktop.engine.imaging.decoding import read_image
from desktop.engine.imaging.resizing import resize_image
from desktop.engine.inference.runtime import Session, open_session
from desktop.engine.inference.tensor_names import FEATURES_OUTPUT, IMAGE_INPUT


@dataclass(frozen=True)
class Encoder:
    """An ONNX graph with the input `image` and the last output `features`. Thread-safe."""

    graph: bytes
    session: Session
    input_size_px: int

    @classmethod
    def open(cls, graph: bytes) -> Self:
        session = open_session(graph)
        return cls(graph, session, session.get_inputs()[0].shape[1])

    @property
    def feature_count(self) -> int:
        return int(self.session.get_outputs()[-1].shape[1])

    def read_image(self, path: Path) -> ImageArray:
        """Decode at a reduced resolution that is still sufficient for this encoder."""
        return read_image(path, self.input_size_px)

    def extract_features(self, image: ImageArray) -> FloatArray:
        """Map an RGB image of any size to shape (feature_count,)."""
        batch = resize_image(image, self.input_size_px, self.input_size_px)[None]
        return np.asarray(self.session.run([FEATURES_OUTPUT], {IMAGE_INPUT: batch})[0][0])

    def extract_feature_matrix(self, images: Iterable[ImageArray]) -> FloatArray:
        """Shape (image_count, feature_count), computed on all cores."""
        row_dtype = np.dtype((np.float32, self.feature_count))
        return np.fromiter(parallel_map(self.extract_features, images), row_dtype)
