"""Exporting a trained detector as a checked int8 model file."""

from collections.abc import Callable, Sequence
from pathlib import Path

import onnx

from desktop.console import print_message
from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.detector import Detector
from desktop.engine.inference.detector_input import SIZE_MULTIPLE_PX
from desktop.engine.inference.detector_metadata import DETECTOR_METADATA_KEY, DetectorInfo
from desktop.engine.inference.runtime import open_session
from desktop.engine.inference.tensor_names import DETECTOR_OUTPUT
from trainer.detection.network import DetectorNetwork, InferenceNetwork
from trainer.export.graphs import export_float_graph, validate_onnx_model
from trainer.export.quantization import iterate_float_layer_candidates, quantize_graph
from trainer.reporting.variants import VariantMetrics, measure_variant

# In int8, the first layer is slower than in float, and the last would round the boxes coarsely.
FLOAT_LAYER_INDICES = (0, -1)
# A smaller drop is within the sampling noise of a validation split.
MAX_INT8_AVERAGE_PRECISION_DROP = 0.025
PROBE_SIZE_PX = 4 * SIZE_MULTIPLE_PX


def export_detector_graph(
    network: DetectorNetwork,
    info: DetectorInfo,
    calibration_images: Sequence[ImageArray],
    measure_average_precision: Callable[[Detector], float],
) -> tuple[bytes, list[VariantMetrics]]:
    """Quantize, keeping more layers in float until the loss on validation data is acceptable.

    Return the graph, and the metrics of the float and the quantized variant.
    """
    float_graph = export_float_graph(
        InferenceNetwork(network), PROBE_SIZE_PX, DETECTOR_OUTPUT, size_multiple_px=SIZE_MULTIPLE_PX
    )

    def measure_graph(name: str, graph: bytes) -> VariantMetrics:
        detector = Detector(Path(name), open_session(graph), info)
        average_precision = measure_average_precision(detector)
        print_message(f"Validation average precision in {name}: {average_precision:.1%}")
        return measure_variant(name, len(graph), detector.detect, average_precision)

    def quantize_except(layer_indices: Sequence[int]) -> bytes:
        return quantize_graph(
            float_graph, (*FLOAT_LAYER_INDICES, *layer_indices), calibration_images
        )

    float_metrics = measure_graph("float", float_graph)
    for indices in iterate_float_layer_candidates(float_graph, quantize_except, calibration_images):
        graph = quantize_except(indices)
        metrics = measure_graph("int8, partly float" if indices else "int8", graph)
        if float_metrics.accuracy - metrics.accuracy <= MAX_INT8_AVERAGE_PRECISION_DROP:
            break
    return graph, [float_metrics, metrics]


def serialize_detector(graph: bytes, info: DetectorInfo) -> bytes:
    """Return the content of the model file, after the ONNX checker has accepted it."""
    model = onnx.load_from_string(graph)
    onnx.helper.set_model_props(model, {DETECTOR_METADATA_KEY: info.to_json()})
    content = bytes(model.SerializeToString())
    validate_onnx_model(content)
    return content
