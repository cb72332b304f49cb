"""A finished classifier without its pretrained weights: small, and sufficient for an export."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import torch
from msgspec import Struct, field

from desktop.engine.common.schemas import convert_to_struct
from desktop.engine.inference.metadata import ModelInfo
from desktop.engine.learning.heads import Head, RbfKernel
from desktop.engine.learning.ood import EmbeddingBank
from desktop.engine.learning.text_prior import TextPrior
from desktop.engine.learning.vectors import quantize_rows
from trainer.models.state_dicts import (
    StateDict,
    add_prefix,
    convert_from_stored_keys,
    convert_to_stored_keys,
    select_prefix,
)
from trainer.storage.documents import Document, translate_parse_errors
from trainer.storage.tensor_files import read_tensor_file, write_tensor_file
from trainer.tasks.recipes import Kind, Recipe

BUNDLED_DIRECTORY = Path(__file__).parents[1] / "checkpoints"
ENCODER_PREFIX = "encoder."


class CheckpointMetadata(Document, frozen=True, kw_only=True):
    recipe: Recipe = field(name="recipe")
    float_layer_indices: tuple[int, ...] = field(name="float_layers")
    min_empty_similarity: float = field(name="least_emptiness")
    model_info: dict[str, Any] = field(name="info")
    """The metadata of the model file, which has its own schema and version."""
    prior_weight: float | None = field(name="prior_weight", default=None)
    """None if the head has no text prior."""


class HeadArrays(Struct, frozen=True, kw_only=True):
    """The tensors of every checkpoint. A large matrix is int8, with one scale per row."""

    weights: np.ndarray = field(name="weights")
    bias: np.ndarray = field(name="bias")
    examples: np.ndarray = field(name="examples")
    example_scales: np.ndarray = field(name="examples_steps")
    empty_scenes: np.ndarray = field(name="empties")
    empty_scene_scales: np.ndarray = field(name="empties_steps")


class KernelArrays(Struct, frozen=True, kw_only=True):
    """The additional tensors of a kernel head."""

    columns: np.ndarray = field(name="columns")
    mean: np.ndarray = field(name="mean")
    scale: np.ndarray = field(name="scale")
    landmarks: np.ndarray = field(name="centres")
    landmark_scales: np.ndarray = field(name="centres_steps")


class PriorArrays(Struct, frozen=True, kw_only=True):
    """The additional tensors of a text prior."""

    class_prompts: np.ndarray = field(name="class_prompts")
    prompt_class_indices: np.ndarray = field(name="prompt_classes")
    outside_prompts: np.ndarray = field(name="outside_prompts")
    bias: np.ndarray = field(name="prior_bias")


def get_bundled_checkpoint_path(task_name: str, kind: Kind) -> Path:
    return BUNDLED_DIRECTORY / f"{task_name}-{kind}.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    recipe: Recipe
    encoder_state: StateDict
    """Without the frozen weights."""
    float_layer_indices: tuple[int, ...]
    """The encoder's layers, counted in graph order, that are not quantized."""
    head: Head
    embedding_bank: EmbeddingBank
    info: ModelInfo

    def save(self, path: Path) -> None:
        tensors = _convert_to_tensors(_encode_head(self.head, self.embedding_bank))
        if self.head.kernel:
            tensors |= _convert_to_tensors(_encode_kernel(self.head.kernel))
        if self.head.prior:
            tensors |= _convert_to_tensors(PriorArrays(**vars(self.head.prior)))
        tensors |= convert_to_stored_keys(add_prefix(self.encoder_state, ENCODER_PREFIX))
        metadata = CheckpointMetadata(
            recipe=self.recipe,
            float_layer_indices=self.float_layer_indices,
            min_empty_similarity=self.embedding_bank.min_empty_similarity,
            model_info=json.loads(self.info.to_json()),
            prior_weight=float(self.head.prior_weight) if self.head.prior else None,
        )
        write_tensor_file(path, tensors, metadata)

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, metadata = read_tensor_file(path, CheckpointMetadata)
        arrays = {key: tensor.numpy() for key, tensor in tensors.items()}
        with translate_parse_errors(path):
            stored = convert_to_struct(arrays, HeadArrays)
            head = Head(stored.weights, stored.bias)
            if metadata.recipe.has_kernel_head:
                head = replace(head, kernel=_decode_kernel(convert_to_struct(arrays, KernelArrays)))
            if metadata.prior_weight is not None:
                prior = TextPrior(**msgspec.structs.asdict(convert_to_struct(arrays, PriorArrays)))
                head = replace(head, prior=prior, prior_weight=metadata.prior_weight)
        embedding_bank = EmbeddingBank(
            examples=stored.examples * stored.example_scales,
            empty_scenes=stored.empty_scenes * stored.empty_scene_scales,
            min_empty_similarity=metadata.min_empty_similarity,
        )
        return cls(
            metadata.recipe,
            select_prefix(convert_from_stored_keys(tensors), ENCODER_PREFIX),
            metadata.float_layer_indices,
            head,
            embedding_bank,
            ModelInfo.from_json(json.dumps(metadata.model_info), path.name),
        )


def _encode_head(head: Head, embedding_bank: EmbeddingBank) -> HeadArrays:
    examples, example_scales = quantize_rows(embedding_bank.examples)
    empty_scenes, empty_scene_scales = quantize_rows(embedding_bank.empty_scenes)
    return HeadArrays(
        weights=head.weights,
        bias=head.bias,
        examples=examples,
        example_scales=example_scales,
        empty_scenes=empty_scenes,
        empty_scene_scales=empty_scene_scales,
    )


def _encode_kernel(kernel: RbfKernel) -> KernelArrays:
    landmarks, landmark_scales = quantize_rows(kernel.landmarks)
    return KernelArrays(
        columns=kernel.columns,
        mean=kernel.mean,
        scale=kernel.scale,
        landmarks=landmarks,
        landmark_scales=landmark_scales,
    )


def _decode_kernel(stored: KernelArrays) -> RbfKernel:
    landmarks = stored.landmarks * stored.landmark_scales
    return RbfKernel(stored.columns, stored.mean, stored.scale, landmarks)


def _convert_to_tensors(arrays: Struct) -> StateDict:
    return {
        info.encode_name: torch.from_numpy(np.ascontiguousarray(getattr(arrays, info.name)))
        for info in msgspec.structs.fields(arrays)
    }
