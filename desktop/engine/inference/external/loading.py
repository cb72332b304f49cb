"""Inspection of an external graph: its score output, labels and activation."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desktop.engine.common.errors import ModelError
from desktop.engine.inference.external.choices import resolve_preprocessing
from desktop.engine.inference.external.config import (
    make_non_classifier_error,
    read_external_config,
)
from desktop.engine.inference.external.input_layout import infer_input_spec
from desktop.engine.inference.external.model import (
    Activation,
    ExternalModel,
    InputSpec,
    convert_score_maps,
    get_score_map_keys,
)
from desktop.engine.inference.external.preprocessing import NORMALIZATIONS
from desktop.engine.inference.metadata import ModelCard, ModelInfo
from desktop.engine.inference.model_files import load_graph
from desktop.engine.inference.runtime import Session

PROBABILITY_SUM_TOLERANCE = 2e-3
"""Allows for the rounding error of a float16 softmax."""

_PASS_THROUGH_OPERATORS = frozenset(
    {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "ZipMap"}
    | {"QuantizeLinear", "DequantizeLinear"}
)


@dataclass(frozen=True)
class _ScoreOutput:
    name: str
    probe_scores: NDArray[Any]
    """Shape (2, score_count)."""
    labels: tuple[str, ...]
    """The keys of an output that maps labels to scores. Otherwise empty."""


def load_external_model(
    path: Path, session: Session, normalization_name: str | None, resize_name: str | None
) -> ExternalModel:
    """Raise NormalizationRequiredError last, so that an unusable model causes no prompt."""
    config = read_external_config(path, session.get_modelmeta().custom_metadata_map)
    if any("box" in output.name.lower() for output in session.get_outputs()):
        raise make_non_classifier_error(path, "an object detector")
    input_spec = infer_input_spec(path, session, config.transform)
    output = _find_score_output(path, session, input_spec, len(config.labels))
    labels = _resolve_labels(path, output.labels or config.labels, output.probe_scores.shape[1])
    activation = _infer_activation(path, output.name, output.probe_scores, config.is_multi_label)
    if input_spec.dtype == "uint8":
        config = replace(config, normalization=NORMALIZATIONS["raw"])
    normalization, transform = resolve_preprocessing(
        path, config, input_spec.transform, normalization_name, resize_name
    )
    card = ModelCard(
        description=f"Made by {config.tool_name or 'another tool'}. "
        f"Pixel values: {normalization.description}.",
        kind=config.tool_name or "other tool",
    )
    info = ModelInfo(
        labels, transform.width_px, transform.height_px, transform.resize_mode, card=card
    )
    input_spec = replace(input_spec, transform=transform)
    return ExternalModel(session, info, input_spec, normalization, output.name, activation)


def _run_probes(path: Path, session: Session, input_spec: InputSpec) -> list[list[Any]]:
    """Return all the graph's outputs for a bright and for a dark noise image."""
    shape = (input_spec.transform.height_px, input_spec.transform.width_px, 3)
    noise = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    try:
        return [
            session.run(None, input_spec.make_feed(image, NORMALIZATIONS["unit"]))
            for image in (noise, noise // 4)
        ]
    except Exception as error:  # onnxruntime's exceptions have no narrower common base class.
        raise ModelError(
            f"{path.name}: inference failed on an image of shape {shape}: {error}"
        ) from error


def _find_score_output(
    path: Path, session: Session, input_spec: InputSpec, label_count: int
) -> _ScoreOutput:
    probe_outputs, batch_size = _run_probes(path, session, input_spec), input_spec.batch_size
    if any(_is_box_shape(np.shape(value), batch_size) for value in probe_outputs[0]):
        raise make_non_classifier_error(path, "an object detector")
    candidates = []
    for node, *values in zip(session.get_outputs(), *probe_outputs, strict=True):
        arrays = list(map(convert_score_maps, values))
        if score_count := _count_scores(arrays[0], batch_size):
            scores = np.stack([array.reshape(-1, score_count)[0] for array in arrays])
            labels = tuple(key for key in get_score_map_keys(values[0]) if isinstance(key, str))
            candidates.append(_ScoreOutput(node.name, scores, labels))
    if not candidates:
        if any(np.squeeze(value).ndim > 1 for value in probe_outputs[0]):
            raise make_non_classifier_error(
                path, "an object detector or a segmenter, by its outputs"
            )
        raise make_non_classifier_error(path, "a model without a score output")
    return max(
        candidates, key=lambda item: (bool(item.labels), item.probe_scores.shape[1] == label_count)
    )


def _is_box_shape(shape: tuple[int, ...], batch_size: int) -> bool:
    return len(shape) in (2, 3) and shape[-1] == 4 and shape[-2] not in (1, batch_size)


def _count_scores(output: object, batch_size: int) -> int:
    """Return the length of the float vector that `output` holds per sample, or 0 if it is none."""
    if not isinstance(output, np.ndarray) or output.dtype.kind != "f":
        return 0
    score_count, remainder = divmod(output.size, batch_size)
    return score_count if not remainder and score_count in (1, *output.shape) else 0


def _resolve_labels(path: Path, labels: tuple[str, ...], score_count: int) -> tuple[str, ...]:
    class_count = max(score_count, 2)
    if not labels:
        raise ModelError(
            f"{path.name} has no labels. Put a labels.txt with {class_count} lines, or "
            "its config.json and preprocessor_config.json, in the same directory."
        )
    if score_count == len(labels) == 1:
        return (f"not {labels[0]}", labels[0])
    if len(labels) != class_count:
        raise ModelError(
            f"{path.name} has {score_count} outputs but {len(labels)} labels. "
            "List one label per output, one per line."
        )
    return labels


def _infer_activation(
    path: Path, output_name: str, probe_scores: NDArray[Any], is_multi_label: bool
) -> Activation:
    producers = {name: node for node in load_graph(path).graph.node for name in node.output}
    node = producers.get(output_name)
    while node and node.op_type in _PASS_THROUGH_OPERATORS:
        node = producers.get(node.input[0])
    if node and node.op_type in ("Softmax", "Sigmoid", "HardSigmoid"):
        return "none"
    if probe_scores.shape[1] == 1 or is_multi_label:
        return "sigmoid"
    # A softmax may also be decomposed into primitive operators, or be inside a function.
    sums_to_one = np.allclose(probe_scores.sum(axis=1), 1, atol=PROBABILITY_SUM_TOLERANCE)
    return "none" if probe_scores.min() >= 0 and sums_to_one else "softmax"
