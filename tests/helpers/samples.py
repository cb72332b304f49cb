"""Generated images, and a tiny real ONNX model that classifies them by color."""

import numpy as np
import onnx
from PIL import Image

from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.metadata import (
    METADATA_KEY,
    ModelCard,
    ModelInfo,
    RejectionThresholds,
)

COLORS = {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220)}
UNKNOWN_COLOR = (220, 220, 30)
CROP_SIDE_PX = 240

# Chroma is the mean color minus its smallest channel. Zero chroma is an empty scene, and chroma
# that lies off the three axes is out of distribution.
COLOR_GRAPH = """
<ir_version: 10, opset_import: ["": 20]>
colors (uint8[N, 32, 32, 3] image)
    => (float[N, 3] probabilities, float[N] familiarity, float[N] nothing)
<int64[2] spatial_axes = {1, 2}, int64[1] channel_axis = {1},
 float inverse_temperature = {0.5}, float min_chroma = {4.0}>
{
    values = Cast<to = 1>(image)
    mean = ReduceMean<keepdims = 0>(values, spatial_axes)
    gray = ReduceMin(mean, channel_axis)
    chroma = Sub(mean, gray)
    logits = Mul(chroma, inverse_temperature)
    probabilities = Softmax(logits)
    unit_chroma = LpNormalization(chroma)
    familiarity = ReduceMax<keepdims = 0>(unit_chroma, channel_axis)
    max_chroma = ReduceMax<keepdims = 0>(chroma, channel_axis)
    empty_logit = Sub(min_chroma, max_chroma)
    nothing = Sigmoid(empty_logit)
}
"""


def write_color_model(path, labels=tuple(COLORS), mode="items", kind="test", crop_policy="never"):
    """Write a classifier of red, green and blue. Gray is an empty scene; yellow is unsure."""
    thresholds = RejectionThresholds(familiarity=(0.0, 0.85, 0.999))
    card = ModelCard(description="Red, green or blue", kind=kind, accuracy={"test": 1.0})
    model = onnx.parser.parse_model(COLOR_GRAPH)
    info = ModelInfo(
        tuple(labels),
        32,
        32,
        mode=mode,
        rejection_thresholds=thresholds,
        card=card,
        crop_policy=crop_policy,
    )
    onnx.helper.set_model_props(model, {METADATA_KEY: info.to_json()})
    onnx.save(model, path)
    return path


def open_color_model(path, *labels, **options):
    """A classifier that gives `labels` to red, green and blue."""
    return Classifier.open(write_color_model(path, labels, **options))


def make_image(color=None, size=(160, 120), seed=0):
    """RGB image of `size` (width, height): a square on a noisy gray background.

    `color` is an RGB triple or a key of `COLORS`. None leaves the square out.
    """
    width, height = size
    rng = np.random.default_rng(seed)
    image = rng.integers(120, 136, (height, width, 1), dtype=np.uint8).repeat(3, axis=2)
    if color is not None:
        side = min(size) // 2
        top, left = rng.integers(height - side), rng.integers(width - side)
        image[top : top + side, left : left + side] = COLORS.get(color, color)
    return image


def sample_crops(photo, count, seed=0):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, np.array(photo.shape[:2]) - CROP_SIDE_PX, (count, 2))
    return [photo[top : top + CROP_SIDE_PX, left : left + CROP_SIDE_PX] for top, left in corners]


def save_image(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)
    return path
