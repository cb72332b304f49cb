"""The interface that native and external models implement."""

from typing import Protocol

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.metadata import ModelInfo
from desktop.engine.inference.results import ModelOutput
from desktop.engine.inference.runtime import Session


class Model(Protocol):
    """A loaded ONNX classifier with its preprocessing. Thread-safe."""

    @property
    def info(self) -> ModelInfo: ...

    @property
    def session(self) -> Session: ...

    @property
    def min_decode_side_px(self) -> int:
        """The `min_side_px` for `read_image` that keeps all the resolution this model uses."""

    def predict(self, image: ImageArray, *, bgr: bool = False) -> ModelOutput:
        """Run the model on one image of any size. It is RGB unless `bgr` is set."""
