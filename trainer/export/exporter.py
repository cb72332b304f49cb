"""Exporting a trained classifier, or a checkpoint, as a checked model file."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from desktop.console import print_message
from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.common.formatting import format_count
from desktop.engine.inference.tensor_names import FEATURES_OUTPUT
from desktop.engine.learning.calibration import calibrate_head, fit_offset_factor
from desktop.engine.learning.encoder import Encoder
from desktop.engine.learning.encoder_spec import EncoderSpec
from desktop.engine.learning.heads import Head
from desktop.engine.learning.onnx_head import assemble_model
from trainer.data.views import load_labeled_views, load_training_views
from trainer.export.checkpoints import Checkpoint
from trainer.export.finalization import build_checkpoint
from trainer.export.graphs import (
    ExportError,
    export_float_graph,
    generate_probe_images,
    run_graph,
    validate_onnx_model,
)
from trainer.export.quantization import (
    compute_mean_cosine,
    iterate_float_layer_candidates,
    quantize_graph,
)
from trainer.models.backbones import TorchEncoder
from trainer.models.encoders import build_encoder
from trainer.models.network import ClassifierNetwork
from trainer.models.state_dicts import extract_trained_state, load_partial_state
from trainer.reporting.variants import VariantMetrics, measure_variant
from trainer.tasks.catalog import Task
from trainer.tasks.recipes import Kind
from trainer.training.runs import Run

# A smaller drop is within the sampling noise of a validation split.
MAX_INT8_ACCURACY_DROP = 0.005
# A fast model is chosen for its size and speed, which layers in float would give up.
MAX_FAST_INT8_ACCURACY_DROP = 0.015
# Without validation data, this catches a broken quantization, not a small loss.
MIN_INT8_COSINE = 0.95
# These counts bound the export time: calibration and sensitivity analysis run for each candidate.
CALIBRATION_IMAGE_COUNT = 64
SENSITIVITY_IMAGE_COUNT = 32


@dataclass(frozen=True)
class ExportedClassifier:
    encoder_graph: bytes
    spec: EncoderSpec
    checkpoint: Checkpoint
    variants: tuple[VariantMetrics, ...] = ()

    def serialize_model(self) -> bytes:
        """Return the content of the model file, after the ONNX checker has accepted it."""
        checkpoint = self.checkpoint
        model = assemble_model(
            self.encoder_graph,
            self.spec,
            checkpoint.head,
            checkpoint.embedding_bank,
            checkpoint.info,
        )
        validate_onnx_model(model)
        return model

    def replace_accuracy(self, accuracy_by_split: dict[str, float]) -> ExportedClassifier:
        card = copy.replace(self.checkpoint.info.card, accuracy=accuracy_by_split)
        return self.replace_info(card=card)

    def replace_info(self, **changes: Any) -> ExportedClassifier:
        info = copy.replace(self.checkpoint.info, **changes)
        return copy.replace(self, checkpoint=copy.replace(self.checkpoint, info=info))


@dataclass(frozen=True)
class _ValidatedEncoder:
    """An encoder graph, with its results on the validation views."""

    encoder: Encoder
    metrics: VariantMetrics
    features: FloatArray
    class_indices: IntArray


def export_network(network: ClassifierNetwork, run: Run, task: Task) -> ExportedClassifier:
    """Quantize the encoder, then fit the temperature and the OOD detector on its features."""
    spec, head = network.encoder.spec, network.extract_head()
    float_graph = _export_encoder_graph(network.encoder)
    float_metrics = _validate_encoder("float", float_graph, head, run).metrics
    quantized, float_layer_indices = _quantize_within_tolerance(
        float_graph, float_metrics.accuracy, head, run
    )
    if run.recipe.oversample_minority_classes and not head.kernel:
        head = _balance_head(head, quantized, run)
    logits = head.compute_logits(quantized.features)
    head, _ = calibrate_head(head, logits, quantized.class_indices)
    checkpoint = copy.replace(
        build_checkpoint(
            run, task, spec, head, quantized.features, quantized.encoder.extract_feature_matrix
        ),
        encoder_state=extract_trained_state(network.encoder),
        float_layer_indices=float_layer_indices,
    )
    variants = (float_metrics, quantized.metrics)
    return ExportedClassifier(quantized.encoder.graph, spec, checkpoint, variants)


def export_checkpoint(path: Path) -> ExportedClassifier:
    """Rebuild an `accurate` or `large` model."""
    checkpoint = Checkpoint.load(path)
    encoder = build_encoder(checkpoint.recipe)
    load_partial_state(encoder, checkpoint.encoder_state)
    graph = export_dynamic_graph(encoder, checkpoint.float_layer_indices)
    return ExportedClassifier(graph, encoder.spec, checkpoint)


def export_dynamic_graph(encoder: TorchEncoder, float_layer_indices: Sequence[int]) -> bytes:
    """Export with dynamic int8 quantization, which needs no calibration images."""
    float_graph = _export_encoder_graph(encoder)
    int8_graph = quantize_graph(float_graph, float_layer_indices, None)
    images = generate_probe_images(encoder.spec.input_size_px)
    cosine = compute_mean_cosine(run_graph(int8_graph, images), run_graph(float_graph, images))
    if not cosine >= MIN_INT8_COSINE:  # Also true for NaN.
        raise ExportError(
            f"The cosine similarity of int8 and float features must be at least {MIN_INT8_COSINE}, "
            f"got {cosine:.2f}. Nothing was written."
        )
    return int8_graph


def _export_encoder_graph(encoder: TorchEncoder) -> bytes:
    fused_encoder = copy.deepcopy(encoder)
    fused_encoder.fuse_layers()
    return export_float_graph(
        fused_encoder, encoder.spec.input_size_px, FEATURES_OUTPUT, reference_module=encoder
    )


def _quantize_within_tolerance(
    float_graph: bytes, float_accuracy: float, head: Head, run: Run
) -> tuple[_ValidatedEncoder, tuple[int, ...]]:
    """Keep more layers in float until the accuracy drop is acceptable; also return them."""
    images = load_training_views(run, CALIBRATION_IMAGE_COUNT)
    np.random.default_rng(run.seed).shuffle(images)
    calibration_images = None if run.recipe.kind is Kind.ACCURATE else images

    def add_recipe_layers(layer_indices: Sequence[int]) -> tuple[int, ...]:
        return tuple(sorted({*run.recipe.float_layer_indices, *layer_indices}))

    def quantize_except(layer_indices: Sequence[int]) -> bytes:
        return quantize_graph(float_graph, add_recipe_layers(layer_indices), calibration_images)

    is_fast = run.recipe.kind is Kind.FAST
    max_drop = MAX_FAST_INT8_ACCURACY_DROP if is_fast else MAX_INT8_ACCURACY_DROP
    candidates = iterate_float_layer_candidates(
        float_graph, quantize_except, images[:SENSITIVITY_IMAGE_COUNT]
    )
    for float_layer_indices in map(add_recipe_layers, candidates):
        name = "int8"
        if float_layer_indices:
            name += f", {format_count(len(float_layer_indices), 'layer')} in float"
        quantized = _validate_encoder(name, quantize_except(float_layer_indices), head, run)
        accuracy = quantized.metrics.accuracy
        print_message(
            f"Validation accuracy in {name}: {accuracy:.1%} (float: {float_accuracy:.1%})"
        )
        if float_accuracy - accuracy <= max_drop:
            break
    return quantized, float_layer_indices


def _balance_head(head: Head, validated: _ValidatedEncoder, run: Run) -> Head:
    """A network memorizes a small class, so on new images it still prefers the large ones."""
    class_sizes = np.bincount(run.splits.get_class_indices(run.splits.get_examples("train")))
    offsets = np.log(class_sizes.max() / class_sizes, dtype=np.float32)
    logits = head.compute_logits(validated.features)
    factor = fit_offset_factor(logits, validated.class_indices, offsets)
    return copy.replace(head, bias=head.bias + max(factor, 0) * offsets)


def _validate_encoder(name: str, graph: bytes, head: Head, run: Run) -> _ValidatedEncoder:
    encoder = Encoder.open(graph)
    views = load_labeled_views(run, run.splits.get_examples("val"))
    features = encoder.extract_feature_matrix(views.images)
    accuracy = float((head.compute_logits(features).argmax(axis=1) == views.class_indices).mean())
    metrics = measure_variant(name, len(graph), encoder.extract_features, accuracy)
    return _ValidatedEncoder(encoder, metrics, features, views.class_indices)
