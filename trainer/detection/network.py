"""The detector: MobileNetV4's first four stages, a feature pyramid and one prediction map."""

import math
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.models.backbones import (
    InputNormalization,
    disable_depthwise_autocast,
    load_pretrained_backbone,
)

BACKBONE_NAME = "mobilenetv4_conv_small.e2400_r224_in1k"
OUTPUT_STRIDE_PX = 8
STAGE_CHANNELS = (64, 96, 128)
"""Of the backbone's maps at strides 8, 16 and 32."""
# Nearly all cells are background. Starting from that keeps the first gradients small.
INITIAL_SCORE = 0.01
# Distances are predicted as logarithms, relative to a typical one. The limit prevents overflow.
TYPICAL_DISTANCE_PX = 16
MAX_LOG_DISTANCE = 5


def _build_convolution(
    input_channels: int, output_channels: int, kernel_size: int = 1, groups: int = 1
) -> nn.Sequential:
    convolution = nn.Conv2d(
        input_channels,
        output_channels,
        kernel_size,
        padding=kernel_size // 2,
        groups=groups,
        bias=False,
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(output_channels))


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, kernel_size: int, expansion: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _build_convolution(channels, channels, kernel_size, groups=channels),
            _build_convolution(channels, channels * expansion),
            nn.ReLU(),
            _build_convolution(channels * expansion, channels),
        )

    def forward(self, feature_maps: Tensor) -> Tensor:
        output: Tensor = feature_maps + self.layers(feature_maps)
        return output


class DetectorNetwork(nn.Module):
    """Maps RGB images (N, H, W, 3), from 0 to 255, to predictions (N, 5, H / 8, W / 8).

    H and W are multiples of 32. The channels are the score's logit, then the distances in pixels
    from the cell's center to the box's left, top, right and bottom.
    """

    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        mobilenet: Any = (
            load_pretrained_backbone(BACKBONE_NAME)
            if pretrained
            else timm.create_model(BACKBONE_NAME)
        )
        stages = mobilenet.blocks
        fine, middle, coarse = STAGE_CHANNELS
        self.normalization = InputNormalization.from_backbone(mobilenet)
        first_stages = nn.Sequential(mobilenet.conv_stem, mobilenet.bn1, stages[0], stages[1])
        self.backbone = nn.ModuleList([first_stages, stages[2], stages[3]])
        self.coarse_path = nn.Sequential(
            ResidualBlock(coarse, 5, 3), _build_convolution(coarse, middle)
        )
        self.middle_lateral = _build_convolution(middle, middle)
        self.middle_path = nn.Sequential(
            ResidualBlock(middle, 5, 2),
            ResidualBlock(middle, 3, 2),
            _build_convolution(middle, fine),
        )
        self.fine_lateral = _build_convolution(fine, fine)
        self.fine_path = nn.Sequential(
            ResidualBlock(fine, 3, 1),
            _build_convolution(fine, fine, 3, groups=fine),
            _build_convolution(fine, fine),
            nn.ReLU(),
        )
        self.head = nn.Conv2d(fine, 5, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias = nn.Parameter(torch.tensor([math.log(INITIAL_SCORE), 0, 0, 0, 0]))
        disable_depthwise_autocast(self)

    def forward(self, images: Tensor) -> Tensor:
        fine = self.backbone[0](self.normalization(images))
        middle = self.backbone[1](fine)
        merged = self.coarse_path(self.backbone[2](middle))
        merged = self.middle_path(self.middle_lateral(middle) + _upsample(merged))
        merged = self.fine_path(self.fine_lateral(fine) + _upsample(merged))
        with torch.autocast(images.device.type, enabled=False):
            logits, log_distances = self.head(merged.float()).split([1, 4], dim=1)
            distances = log_distances.clamp(max=MAX_LOG_DISTANCE).exp() * TYPICAL_DISTANCE_PX
            return torch.cat([logits, distances], dim=1)


class InferenceNetwork(nn.Module):
    """Gives the predictions that `decode_predictions` expects: scores, and distances in cells."""

    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        logits, distances_px = self.network(image).split([1, 4], dim=1)
        return torch.cat([logits.sigmoid(), distances_px / OUTPUT_STRIDE_PX], dim=1)


def _upsample(feature_maps: Tensor) -> Tensor:
    upsampled: Tensor = functional.interpolate(feature_maps, scale_factor=2.0, mode="nearest")
    return upsampled
