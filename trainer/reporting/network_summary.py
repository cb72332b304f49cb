"""The layers of a trained classifier, with their output shapes and parameter counts."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from desktop.engine.learning.heads import Head
from trainer.models.backbones import TorchEncoder
from trainer.tasks.recipes import Recipe

CONTAINER_NAMES = ("backbone",)
"""Attributes that are listed by their children, like a `Sequential`."""


@dataclass(frozen=True)
class LayerSummary:
    name: str
    output_shape: tuple[int, ...]
    """For one image. Empty for parameters that belong to no layer."""
    parameter_count: int
    is_trained: bool
    repeat_count: int = 1


def summarize_layers(encoder: TorchEncoder, head: Head, recipe: Recipe) -> list[LayerSummary]:
    """In the order of execution. Consecutive equal layers share a row."""
    layers = [*_summarize_encoder(encoder), *_summarize_head(head, recipe)]
    rows = []
    for layer, repeats in itertools.groupby(layers):
        count = len(list(repeats))
        total = count * layer.parameter_count
        rows.append(replace(layer, parameter_count=total, repeat_count=count))
    return rows


def describe_optimizer(recipe: Recipe) -> str:
    if recipe.is_ridge_only:
        return "kernel ridge regression, solved in closed form"
    parts = ["SGD" if recipe.optimizer_name == "sgd" else "AdamW"]
    parts.append(f"learning rate {recipe.learning_rate:g}")
    if recipe.head_lr_multiplier != 1:
        parts[-1] += f" ({recipe.learning_rate * recipe.head_lr_multiplier:g} for new layers)"
    if recipe.cosine_schedule:
        parts.append("warmup and cosine decay")
    if recipe.weight_decay:
        parts.append(f"weight decay {recipe.weight_decay:g}")
    parts.append(f"batch size {recipe.batch_size}")
    if recipe.has_kernel_head:
        parts.append("after an epoch 0 of kernel ridge regression")
    if recipe.refit_size_px:
        parts.append(
            f"at {recipe.input_size_px} px; then kernel ridge regression on averaged weights"
        )
    return ", ".join(parts)


@torch.no_grad()
def _summarize_encoder(encoder: TorchEncoder) -> Iterator[LayerSummary]:
    output_shapes: dict[nn.Module, tuple[int, ...]] = {}

    def add_hooks(layer: nn.Module) -> Iterator[torch.utils.hooks.RemovableHandle]:
        def record_shape(_module: nn.Module, _inputs: object, output: Tensor) -> None:
            output_shapes.pop(layer, None)  # A layer that runs again moves to the end.
            output_shapes[layer] = tuple(output.shape[1:])

        # An encoder may call the parts of a block, and not the block itself.
        return (module.register_forward_hook(record_shape) for module in layer.modules())

    handles = [handle for layer in _iterate_layers(encoder) for handle in add_hooks(layer)]
    size_px = encoder.spec.input_size_px
    encoder.eval()(torch.zeros(1, size_px, size_px, 3, dtype=torch.uint8))
    for handle in handles:
        handle.remove()
    for layer, shape in output_shapes.items():
        name = type(layer).__name__.removeprefix("Float32")
        yield _summarize_parameters(name, shape, list(layer.parameters()))
    listed_ids = {id(parameter) for layer in output_shapes for parameter in layer.parameters()}
    if unlisted_parameters := [
        weight for weight in encoder.parameters() if id(weight) not in listed_ids
    ]:
        yield _summarize_parameters("Position and token embeddings", (), unlisted_parameters)


def _iterate_layers(module: nn.Module) -> Iterator[nn.Module]:
    for name, child in module.named_children():
        if name in CONTAINER_NAMES or isinstance(child, nn.Sequential | nn.ModuleList):
            yield from _iterate_layers(child)
        elif not isinstance(child, nn.Identity) and getattr(child, "p", None) != 0:
            yield child


def _summarize_parameters(
    name: str, shape: tuple[int, ...], parameters: list[nn.Parameter]
) -> LayerSummary:
    is_trained = any(parameter.requires_grad for parameter in parameters)
    return LayerSummary(name, shape, sum(map(torch.numel, parameters)), is_trained)


def _summarize_head(head: Head, recipe: Recipe) -> Iterator[LayerSummary]:
    if head.kernel:
        landmarks = head.kernel.landmarks
        yield LayerSummary("RBF kernel", (len(landmarks),), landmarks.size, is_trained=False)
    output_count = 1 if recipe.single_logit and len(head.bias) == 2 else len(head.bias)
    yield LayerSummary("Linear", (output_count,), (len(head.weights) + 1) * output_count, True)
    if head.prior:
        size = head.prior.class_prompts.size + head.prior.outside_prompts.size
        yield LayerSummary("Text prior", head.bias.shape, size, is_trained=False)
