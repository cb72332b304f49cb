"""Int8 quantization of an ONNX graph, and layer sensitivity analysis, for any model type."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.inference.tensor_names import IMAGE_INPUT
from desktop.engine.learning.vectors import l2_normalize
from trainer.export.graphs import run_graph, serialize_without_metadata, suppress_library_output

# isort: split
# Imported after the engine's runtime, which disables onnxruntime's telemetry before it loads.
from onnxruntime import quantization

WEIGHTED_OP_TYPES = ("Conv", "Gemm", "MatMul")
STATIC_OP_TYPES = ("Conv", "Gemm", "Add", "Relu", "MaxPool", "Resize")
# Clipping the rarest activations leaves a finer resolution for all others.
CALIBRATION_PERCENTILE = 99.97
MAX_QUANTIZED_WEIGHT = 64
"""The magnitude that the largest weight of a channel gets with `reduce_range`."""
MIN_WEIGHT_RANGE = 1e-12
# Sensitivity is measured per group of consecutive layers, since each trial quantizes the graph.
MAX_LAYER_GROUP_COUNT = 8


def quantize_graph(
    graph: bytes,
    float_layer_indices: Sequence[int],
    calibration_images: Sequence[ImageArray] | None,
) -> bytes:
    """Quantize statically with `calibration_images`, or dynamically if they are None.

    `float_layer_indices` counts the layers with weights, in graph order.
    """
    layer_names = _list_layer_names(graph)
    float_layer_names = [layer_names[index] for index in float_layer_indices]
    if set(float_layer_names) == set(layer_names):
        return graph
    options: dict[str, Any] = {
        "nodes_to_exclude": float_layer_names,
        "per_channel": True,
        "reduce_range": True,  # x86 without VNNI saturates on full 8-bit weights.
        "weight_type": quantization.QuantType.QInt8,
    }
    with tempfile.TemporaryDirectory() as directory, suppress_library_output():
        input_path, output_path = Path(directory, "float.onnx"), Path(directory, "int8.onnx")
        if calibration_images is None:
            input_path.write_bytes(graph)
            quantization.quantize_dynamic(input_path, output_path, ["MatMul"], **options)
        else:
            input_path.write_bytes(_round_convolution_weights(graph, float_layer_names))
            quantization.quantize_static(
                input_path,
                output_path,
                _ImageCalibrationReader(calibration_images),
                op_types_to_quantize=list(STATIC_OP_TYPES),
                activation_type=quantization.QuantType.QUInt8,
                calibrate_method=quantization.CalibrationMethod.Percentile,
                extra_options={"CalibPercentile": CALIBRATION_PERCENTILE},
                **options,
            )
        return serialize_without_metadata(onnx.load(output_path))


def iterate_float_layer_candidates(
    graph: bytes, quantize_except: Callable[[Sequence[int]], bytes], images: Sequence[ImageArray]
) -> Iterator[tuple[int, ...]]:
    """Yield growing sets of layer indices to keep in float, from none to all.

    Layer groups are added in the order of their gain in cosine similarity per byte of file size.
    The sensitivity analysis runs only if a second candidate is requested.
    """
    yield ()
    layer_count = len(_list_layer_names(graph))
    group_count = min(MAX_LAYER_GROUP_COUNT, layer_count)
    groups = [group.tolist() for group in np.array_split(np.arange(layer_count), group_count)]
    float_outputs = run_graph(graph, images)

    def measure_similarity_and_size(float_layer_indices: Sequence[int]) -> np.ndarray:
        quantized_graph = quantize_except(float_layer_indices)
        similarity = compute_mean_cosine(run_graph(quantized_graph, images), float_outputs)
        return np.array([similarity, len(quantized_graph)])

    def measure_gain_per_byte(group: Sequence[int]) -> float:
        similarity_gain, added_bytes = measure_similarity_and_size(group) - baseline
        return float(similarity_gain / max(added_bytes, 1))

    baseline = measure_similarity_and_size(())
    groups.sort(key=measure_gain_per_byte, reverse=True)
    for selected_count in range(1, group_count + 1):
        yield tuple(sorted(index for group in groups[:selected_count] for index in group))


def compute_mean_cosine(outputs: FloatArray, reference_outputs: FloatArray) -> float:
    """Average the cosine similarity over the first axis, flattening the others."""
    rows, reference_rows = (
        l2_normalize(array.reshape(len(array), -1)) for array in (outputs, reference_outputs)
    )
    return float((rows * reference_rows).sum(axis=1).mean())


def _list_layer_names(graph: bytes) -> list[str]:
    graph_proto = onnx.load_from_string(graph).graph
    initializer_names = {tensor.name for tensor in graph_proto.initializer}
    return [
        node.name
        for node in graph_proto.node
        if node.op_type in WEIGHTED_OP_TYPES and node.input[1] in initializer_names
    ]


def _round_convolution_weights(graph: bytes, float_layer_names: Sequence[str]) -> bytes:
    model = onnx.load_from_string(graph)
    weight_names = {
        node.input[1]
        for node in model.graph.node
        if node.op_type == "Conv" and node.name not in float_layer_names
    }
    for tensor in model.graph.initializer:
        if tensor.name in weight_names:
            rounded = _round_preserving_sums(onnx.numpy_helper.to_array(tensor))
            tensor.CopyFrom(onnx.numpy_helper.from_array(rounded, tensor.name))
    return bytes(model.SerializeToString())


def _round_preserving_sums(weights: np.ndarray) -> np.ndarray:
    """Round (out_channels, in_channels, H, W) to the quantizer's grid, by largest remainder.

    Each spatial kernel keeps its sum, or each output channel if the kernel is 1 x 1. A filter's
    inputs are strongly correlated, so rounding errors that sum to zero mostly cancel.
    """
    weight_range = np.abs(weights).max(axis=(1, 2, 3), keepdims=True).clip(MIN_WEIGHT_RANGE)
    scale = weight_range / MAX_QUANTIZED_WEIGHT
    kernel_area = weights[0, 0].size
    filters = (weights / scale).reshape(-1, kernel_area if kernel_area > 1 else weights.shape[1])
    integers, remainders = np.divmod(filters, 1)
    remainder_ranks = (-remainders).argsort().argsort()
    integers += remainder_ranks < remainders.sum(axis=1, keepdims=True).round()
    return np.asarray(integers.reshape(weights.shape) * scale)


class _ImageCalibrationReader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, images: Sequence[ImageArray]) -> None:
        self._inputs = ({IMAGE_INPUT: image[None]} for image in images)

    def get_next(self) -> dict[str, ImageArray] | None:
        return next(self._inputs, None)
