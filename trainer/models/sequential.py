"""The `classic` encoder: a small network from a list of layer descriptions."""

from collections.abc import Sequence

import torch
from torch import nn

from desktop.engine.common.errors import SortsightError
from desktop.engine.learning.encoder_spec import EncoderSpec, FeatureGroup
from trainer.models.backbones import InputNormalization, TorchEncoder

# Close to the statistics of natural images, and independent of the data set.
INPUT_MEAN = (0.5, 0.5, 0.5)
INPUT_STD = (0.25, 0.25, 0.25)
# Bounds the embedding bank's size when the last layer is a flattened feature map.
MAX_EMBEDDING_DIM = 384


class SequentialEncoder(TorchEncoder, nn.Sequential):
    """Stored tensor keys are layer indices, so no layer may be inserted or removed."""


def build_sequential_encoder(layers: Sequence[str], input_size_px: int) -> SequentialEncoder:
    encoder = SequentialEncoder(InputNormalization(INPUT_MEAN, INPUT_STD))
    dummy_input = torch.zeros(1, input_size_px, input_size_px, 3, dtype=torch.uint8)
    for description in layers:
        encoder.extend(_build_modules(description, encoder(dummy_input).shape))
    encoder.append(nn.Flatten())
    feature_groups = (FeatureGroup(encoder.eval()(dummy_input).shape[1]),)
    encoder.spec = EncoderSpec(
        "classic", input_size_px, feature_groups, slice(0, MAX_EMBEDDING_DIM)
    )
    return encoder


def _build_modules(description: str, input_shape: torch.Size) -> list[nn.Module]:
    match description.split():
        case ["conv", filter_count, kernel_size, *same_padding]:
            padding = int(kernel_size) // 2 if same_padding else 0
            return [nn.Conv2d(input_shape[1], int(filter_count), int(kernel_size), padding=padding)]
        case ["dense", width]:
            return [nn.Flatten(), nn.Linear(input_shape.numel(), int(width))]
        case ["dropout", probability]:
            return [nn.Dropout(float(probability))]
        case ["pool"]:
            return [nn.MaxPool2d(2)]
        case ["relu"]:
            return [nn.ReLU()]
        case ["tanh"]:
            return [nn.Tanh()]
    raise SortsightError(
        "Each entry of `layers` must be conv, dense, dropout, pool, relu or tanh with its "
        f"arguments, got {description!r}."
    )
