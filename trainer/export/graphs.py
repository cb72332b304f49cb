"""Exporting a torch module to an ONNX graph, and checking graphs, for any model type.

A graph here has one input, uint8 RGB of shape (N, size_px, size_px, 3), and one output.
"""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.common.concurrency import parallel_map
from desktop.engine.common.errors import SortsightError
from desktop.engine.inference.runtime import open_session
from desktop.engine.inference.tensor_names import IMAGE_INPUT
from desktop.engine.learning.onnx_head import IR_VERSION, OPSET
from desktop.engine.learning.synthetic_scenes import generate_clutter

PROBE_IMAGE_COUNT = 8
# Relative to the largest output. Above float32 rounding, and far below any wrong operator.
PARITY_TOLERANCE = 1e-3


class ExportError(SortsightError):
    """An export check failed, so no file was written."""


def generate_probe_images(size_px: int) -> list[ImageArray]:
    """Return the same synthetic images on every call, for comparing two forms of a model."""
    rng = np.random.default_rng(1)
    return [generate_clutter(rng, size_px) for _ in range(PROBE_IMAGE_COUNT)]


def export_float_graph(
    module: nn.Module,
    size_px: int,
    output_name: str,
    reference_module: nn.Module | None = None,
    *,
    size_multiple_px: int | None = None,
) -> bytes:
    """Export `module` in eval mode, and check its parity with `reference_module` or itself.

    With `size_multiple_px`, the graph accepts any height and width that are multiples of it.
    """
    dynamic_axes: dict[int, Any] = {0: "N"}
    if size_multiple_px:
        dynamic_axes[1] = size_multiple_px * torch.export.Dim("rows")
        dynamic_axes[2] = size_multiple_px * torch.export.Dim("columns")
    images = generate_probe_images(size_px)
    batch = torch.from_numpy(np.stack(images))
    with suppress_library_output():
        program = torch.onnx.export(
            module.eval(),
            (batch[:2],),  # A batch of one would fix the batch dimension.
            input_names=[IMAGE_INPUT],
            output_names=[output_name],
            dynamic_shapes=(dynamic_axes,),
            opset_version=OPSET,
            external_data=False,
            verbose=False,
        )
    assert program is not None
    graph = serialize_without_metadata(program.model_proto)
    with torch.no_grad():
        expected = (module if reference_module is None else reference_module).eval()(batch).numpy()
    max_error = np.abs(run_graph(graph, images) - expected).max()
    tolerance = PARITY_TOLERANCE * max(1, np.abs(expected).max())
    if not max_error <= tolerance:  # Also true for NaN.
        raise ExportError(
            f"The ONNX graph differs from torch by {max_error:.2g}; the tolerance is "
            f"{tolerance:.2g}. Nothing was written."
        )
    return graph


def run_graph(graph: bytes, images: Sequence[ImageArray]) -> FloatArray:
    """Run one image at a time, as the app does, and stack the outputs."""
    session = open_session(graph)
    outputs = parallel_map(lambda image: session.run(None, {IMAGE_INPUT: image[None]})[0], images)
    return np.concatenate(list(outputs))


def validate_onnx_model(model: bytes) -> None:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise ExportError(f"The ONNX checker rejected the model: {error}") from error


def serialize_without_metadata(model: onnx.ModelProto) -> bytes:
    """Strip the exporter's annotations, which hold stack traces with local paths."""
    graph = model.graph
    del graph.value_info[:]
    protos: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for proto in protos:
        proto.ClearField("metadata_props")
        proto.ClearField("doc_string")
    model.ir_version = IR_VERSION
    return bytes(model.SerializeToString())


@contextmanager
def suppress_library_output() -> Iterator[None]:
    """The exporter and the quantizer print warnings that a user cannot act on."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
