"""Tiny models with one encoder, whose `features` are the chroma, and interchangeable heads."""

import numpy as np
import onnx

from desktop.engine.inference.metadata import (
    METADATA_KEY,
    ModelCard,
    ModelInfo,
    RejectionThresholds,
)
from desktop.engine.inference.native_model import NativeModel
from desktop.engine.inference.tensor_names import HEAD_PREFIX
from tests.helpers.samples import COLORS

ENCODER_NODE_COUNT = 5
GRAPH = """
<ir_version: 10, opset_import: ["": 20]>
colors (uint8[N, 32, 32, 3] image)
    => (float[N, C] probabilities, float[N] familiarity, float[N] nothing, float[N, 3] features)
<int64[2] spatial_axes = {1, 2}, int64[1] channel_axis = {1}, float gain = {GAIN},
 int64[1] "head/axis" = {1}, float "head/min_chroma" = {4.0}>
{
    values = Cast<to = 1>(image)
    mean = ReduceMean<keepdims = 0>(values, spatial_axes)
    gray = ReduceMin(mean, channel_axis)
    chroma = Sub(mean, gray)
    features = Mul(chroma, gain)
    logits = MatMul(features, "head/weights")
    probabilities = Softmax(logits)
    unit_chroma = LpNormalization(features)
    similarities = MatMul(unit_chroma, "head/weights")
    familiarity = ReduceMax<keepdims = 0>(similarities, "head/axis")
    max_chroma = ReduceMax<keepdims = 0>(features, "head/axis")
    empty_logit = Sub("head/min_chroma", max_chroma)
    nothing = Sigmoid(empty_logit)
}
"""


def write_split_model(path, colors_by_label=COLORS, *, crop_policy="never", kind="test", gain=1.0):
    """Each label stands for an RGB triple, and other colors are unsure. `gain` is the encoder's."""
    model = onnx.parser.parse_model(GRAPH.replace("GAIN", str(gain)))
    for index, node in enumerate(model.graph.node[ENCODER_NODE_COUNT:]):
        node.name = f"{HEAD_PREFIX}{index}"
    chroma = np.float32([np.subtract(color, min(color)) for color in colors_by_label.values()])
    weights = (chroma / np.linalg.norm(chroma, axis=1, keepdims=True)).T
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"{HEAD_PREFIX}weights"))
    info = ModelInfo(
        tuple(colors_by_label),
        32,
        32,
        rejection_thresholds=RejectionThresholds(familiarity=(0.0, 0.85, 0.999)),
        card=ModelCard(kind=kind),
        crop_policy=crop_policy,
    )
    onnx.helper.set_model_props(model, {METADATA_KEY: info.to_json()})
    onnx.save(model, path)
    return path


def record_encoder_runs(monkeypatch):
    """Return a list that receives the shape of each image that a whole model runs on."""
    shapes, predict = [], NativeModel.predict

    def record_shape(self, image, **options):
        shapes.append(image.shape)
        return predict(self, image, **options)

    monkeypatch.setattr(NativeModel, "predict", record_shape)
    return shapes
