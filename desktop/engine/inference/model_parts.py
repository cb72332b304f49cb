"""Splits an assembled model at `features`, so that a head can run on an encoder's stored output."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from desktop.engine.common.arrays import FloatArray
from desktop.engine.common.errors import ModelError
from desktop.engine.inference.model_files import load_graph
from desktop.engine.inference.results import ModelOutput
from desktop.engine.inference.runtime import Session, open_session
from desktop.engine.inference.tensor_names import FEATURES_OUTPUT, HEAD_PREFIX, PREDICTION_OUTPUTS

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True)
class ModelParts:
    """Thread-safe."""

    encoder_digest: bytes
    """Equal for all models that compute the same `features`."""
    head_session: Session

    @classmethod
    def load(cls, path: Path, session: Session) -> Self | None:
        """Return None if the file has no separable head, or has changed since `session` read it."""
        try:
            model = load_graph(path)
        except ModelError, OSError:
            return None
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        if metadata != session.get_modelmeta().custom_metadata_map:
            return None
        try:
            head_session = open_session(_extract_head(model))
        except Exception:  # onnxruntime's exceptions have no narrower common base class.
            return None
        return cls(_compute_encoder_digest(model.graph), head_session)


def run_head(head_session: Session, features: FloatArray) -> list[ModelOutput]:
    """`features` has shape (image_count, feature_count)."""
    probabilities, familiarities, empty_scores = head_session.run(
        PREDICTION_OUTPUTS, {FEATURES_OUTPUT: features}
    )
    if not math.isfinite(probabilities.sum()):
        raise ModelError("The model's `probabilities` must be finite. Export the model again.")
    columns = (probabilities, familiarities.tolist(), empty_scores.tolist())
    return list(map(ModelOutput, *columns, strict=True))


def _extract_head(model: onnx.ModelProto) -> bytes:
    import onnx

    graph = model.graph
    head_graph = onnx.helper.make_graph(
        [node for node in graph.node if node.name.startswith(HEAD_PREFIX)],
        "head",
        [output for output in graph.output if output.name == FEATURES_OUTPUT],
        [output for output in graph.output if output.name in PREDICTION_OUTPUTS],
        [tensor for tensor in graph.initializer if tensor.name.startswith(HEAD_PREFIX)],
    )
    _replace_column_gathers(head_graph)
    head_model = onnx.helper.make_model(
        head_graph, ir_version=model.ir_version, opset_imports=model.opset_import
    )
    return bytes(head_model.SerializeToString())


def _replace_column_gathers(graph: onnx.GraphProto) -> None:
    """Select consecutive feature columns by `Slice`.

    onnxruntime's `Gather` copies them one by one, which takes a fifth of a large head's time.
    """
    import onnx

    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        is_column_gather = node.op_type == "Gather" and [item.i for item in node.attribute] == [1]
        if not (is_column_gather and node.input[1] in tensors):
            continue
        columns = onnx.numpy_helper.to_array(tensors[node.input[1]])
        if columns.ndim == 1 and columns.min() >= 0 and (np.diff(columns) == 1).all():
            node.op_type = "Slice"
            del node.attribute[:], node.input[1:]
            for role, value in (("start", columns[0]), ("end", columns[-1] + 1), ("axis", 1)):
                node.input.append(name := f"{node.name}/{role}")
                graph.initializer.append(
                    onnx.numpy_helper.from_array(np.array([value], np.int64), name)
                )


def _compute_encoder_digest(graph: onnx.GraphProto) -> bytes:
    digest = hashlib.sha256()
    for entries in (graph.input, graph.node, graph.initializer):
        for entry in entries:
            if not entry.name.startswith(HEAD_PREFIX):
                digest.update(entry.SerializeToString())
    return digest.digest()
