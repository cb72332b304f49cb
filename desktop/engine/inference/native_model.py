"""Models in Sortsight's own format, with normalization and calibration inside the graph."""

from dataclasses import dataclass
from pathlib import Path

import cv2

from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.errors import ModelError
from desktop.engine.imaging.resizing import resize_image
from desktop.engine.inference.metadata import ModelInfo
from desktop.engine.inference.results import ModelOutput
from desktop.engine.inference.runtime import Session
from desktop.engine.inference.tensor_names import (
    FEATURES_OUTPUT,
    IMAGE_INPUT,
    PREDICTION_OUTPUTS,
    PROBABILITIES_OUTPUT,
)


@dataclass(frozen=True)
class NativeModel:
    """Implements `Model`."""

    session: Session
    info: ModelInfo
    returns_features: bool = False
    """Whether `predict` sets `ModelOutput.features`. Requires `has_features`."""

    @property
    def has_features(self) -> bool:
        outputs = [(node.name, node.type, len(node.shape)) for node in self.session.get_outputs()]
        return (FEATURES_OUTPUT, "tensor(float)", 2) in outputs

    @property
    def min_decode_side_px(self) -> int:
        return max(self.info.width_px, self.info.height_px)

    def predict(self, image: ImageArray, *, bgr: bool = False) -> ModelOutput:
        resized = resize_image(image, self.info.width_px, self.info.height_px)
        rgb_image = cv2.cvtColor(resized, cv2.COLOR_BGR2RGB) if bgr else resized
        names = [*PREDICTION_OUTPUTS, *([FEATURES_OUTPUT] if self.returns_features else [])]
        outputs = self.session.run(names, {IMAGE_INPUT: rgb_image[None]})
        probabilities, familiarity, empty_score = outputs[: len(PREDICTION_OUTPUTS)]
        features = outputs[-1][0] if self.returns_features else None
        return ModelOutput(probabilities[0], familiarity.item(), empty_score.item(), features)


def load_native_model(path: Path, session: Session, metadata_json: str) -> NativeModel:
    """Raise ModelError unless the graph's inputs and outputs match the metadata."""
    info = ModelInfo.from_json(metadata_json, path.name)
    if mismatch := _describe_mismatch(session, info):
        raise ModelError(
            f"{path.name}: the graph does not match its metadata: {mismatch}. "
            "Export the model again."
        )
    return NativeModel(session, info)


def _describe_mismatch(session: Session, info: ModelInfo) -> str | None:
    inputs = [(node.name, node.type, node.shape[1:]) for node in session.get_inputs()]
    expected_inputs = [(IMAGE_INPUT, "tensor(uint8)", [info.height_px, info.width_px, 3])]
    if inputs != expected_inputs:
        return f"the inputs must be {expected_inputs}, got {inputs}"
    output_shapes = {node.name: node.shape for node in session.get_outputs()}
    if not output_shapes.keys() >= set(PREDICTION_OUTPUTS):
        return f"the outputs must include {list(PREDICTION_OUTPUTS)}, got {list(output_shapes)}"
    class_count = next(reversed(output_shapes[PROBABILITIES_OUTPUT]), None)
    if isinstance(class_count, int) and class_count != len(info.labels):
        return f"it has {class_count} outputs but {len(info.labels)} labels"
    return None
