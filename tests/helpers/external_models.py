"""Tiny ONNX classifiers in the formats of other tools."""

import json

import numpy as np
import onnx

from desktop.engine import Classifier

LABELS = ("red", "green", "blue")
COLOR = np.array([200, 120, 40])
UNIFORM_IMAGE = np.broadcast_to(COLOR.astype(np.uint8), (40, 60, 3))


def compute_softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


def write_model(directory, graph, metadata=None, **sidecar_files):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 20, "ai.onnx.ml": 1]> g {graph}'
    )
    onnx.helper.set_model_props(model, metadata or {})
    onnx.save(model, directory / "model.onnx")
    for name, content in sidecar_files.items():
        if isinstance(content, dict):
            (directory / f"{name}.json").write_text(json.dumps(content))
        else:
            (directory / f"{name}.txt").write_bytes(content.encode())
    return directory / "model.onnx"


def make_channel_mean_graph(shape="N, 3, 32, 32", final_operator="Identity", dtype="float"):
    """A graph whose three scores are the means of its input's three channels."""
    axes = "1, 2" if shape.endswith(" 3") else "2, 3"
    return f"""({dtype}[{shape}] x) => (float[N, 3] y) <int64[2] axes = {{{axes}}}> {{
        values = Cast<to = 1>(x)
        means = ReduceMean<keepdims = 0>(values, axes)
        scores = {final_operator}(means)
        y = Identity(scores) }}"""


def predict_probabilities(path, image=UNIFORM_IMAGE, **options):
    return Classifier.open(path, **options).run_inference(image).probabilities
