"""Pretrained timm backbones, input normalization, and the encoders' base class."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import timm
import torch
from torch import Tensor, nn

from desktop.engine.common.errors import SortsightError
from desktop.engine.learning.encoder_spec import EncoderSpec


class TorchEncoder(nn.Module):
    """Maps uint8 RGB images (N, H, W, 3) to features (N, spec.feature_count)."""

    spec: EncoderSpec

    def fuse_layers(self) -> None:
        """Rewrite the module in place into an equivalent one with a smaller inference graph."""


class InputNormalization(nn.Module):
    """Maps uint8 (N, H, W, 3) to float32 (N, 3, H, W). `mean` and `std` are for the range 0-1."""

    mean: Tensor
    inverse_std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1), persistent=False)
        inverse_std = 1 / (255 * torch.tensor(std).view(3, 1, 1))
        self.register_buffer("inverse_std", inverse_std, persistent=False)

    @classmethod
    def from_backbone(cls, backbone: Any) -> Self:
        return cls(backbone.pretrained_cfg["mean"], backbone.pretrained_cfg["std"])

    def forward(self, image: Tensor) -> Tensor:
        return (image.permute(0, 3, 1, 2).float() - self.mean) * self.inverse_std


class Float32Conv2d(nn.Conv2d):
    """Opts out of CPU autocast, where a bfloat16 depthwise convolution doubles the step time."""

    def forward(self, feature_maps: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(feature_maps.float() if feature_maps.is_cpu else feature_maps)


def disable_depthwise_autocast(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            layer.__class__ = Float32Conv2d


def load_pretrained_backbone(name: str, **options: Any) -> Any:
    """Create a timm model without its classifier. The first use downloads the weights."""
    with translate_download_errors(f"timm/{name}"):
        return timm.create_model(name, pretrained=True, num_classes=0, **options)


@contextmanager
def translate_download_errors(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub client raises its own errors and its HTTP library's.
        raise SortsightError(
            f"The weights {repository} could not be downloaded from huggingface.co ({error}). "
            "Connect once, or use --kind classic, which needs no download."
        ) from error
