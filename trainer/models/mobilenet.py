"""MobileNetV4 encoders: one to fine-tune, and a frozen one for a kernel head."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from desktop.engine.learning.encoder_spec import DINOV2_SMALL, EncoderSpec, FeatureGroup
from trainer.models.backbones import (
    InputNormalization,
    TorchEncoder,
    disable_depthwise_autocast,
    load_pretrained_backbone,
)
from trainer.tasks.recipes import Recipe

PROJECTION_WIDTH = DINOV2_SMALL.embedding_dim
"""Also the width of every teacher's embedding."""
# The channel count of one feature group of the frozen encoder. Stored heads depend on it.
FROZEN_GROUP_WIDTH = 384


class MobileNetEncoder(TorchEncoder):
    """A trainable backbone. Its last `PROJECTION_WIDTH` features are a projection of its output.

    With an anchor loss, the last stage's average-pooled channels precede those. They are then the
    embedding: the loss keeps them general, whereas the projection collapses onto the classes.
    """

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.backbone = load_pretrained_backbone(recipe.backbone_name)
        disable_depthwise_autocast(self.backbone)
        self.normalization = InputNormalization.from_backbone(self.backbone)
        self.projection = nn.Linear(self.backbone.head_hidden_size, PROJECTION_WIDTH)
        self._is_anchored = bool(recipe.anchor_weight)
        self._freeze_batch_norm = recipe.freeze_batch_norm
        widths = [self.backbone.num_features] * self._is_anchored + [PROJECTION_WIDTH]
        self.spec = EncoderSpec(
            recipe.backbone_name,
            recipe.input_size_px,
            tuple(map(FeatureGroup, widths)),
            slice(0, widths[0]),
        )
        _freeze_stages(self.backbone, recipe.frozen_stage_count)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.train(mode and not self._freeze_batch_norm)
        return self

    def forward(self, image: Tensor) -> Tensor:
        feature_maps = self.backbone.forward_features(self.normalization(image))
        features: Tensor = self.projection(self.backbone.forward_head(feature_maps))
        if self._is_anchored:
            return torch.cat([feature_maps.float().mean((2, 3)), features.float()], dim=1)
        return features


class FrozenMobileNetEncoder(TorchEncoder):
    """The encoder under a kernel head, by default with unchanged ImageNet weights.

    The features are average-pooled channels: two groups from the last stage, and one from an
    expansion layer of the fourth. Omitting the backbone's widest layer offsets the file size of a
    kernel head.
    """

    def __init__(self, recipe: Recipe, backbone: Any = None) -> None:
        super().__init__()
        feature_groups = (FeatureGroup(FROZEN_GROUP_WIDTH),) * 3
        self.spec = EncoderSpec(
            recipe.backbone_name, recipe.input_size_px, feature_groups, slice(0, FROZEN_GROUP_WIDTH)
        )
        backbone = backbone or load_pretrained_backbone(recipe.backbone_name)
        # Fine-tuned weights must require gradients, or a checkpoint would omit them.
        backbone.requires_grad_(bool(recipe.refit_size_px))
        _freeze_stages(backbone, recipe.frozen_stage_count)
        *first_stages, fourth_stage, last_stage = backbone.blocks
        stem = (InputNormalization.from_backbone(backbone), backbone.conv_stem, backbone.bn1)
        self.early_stages = nn.Sequential(*stem, *first_stages, fourth_stage[:2])
        self.middle_expansion = nn.Sequential(fourth_stage[2].dw_start, fourth_stage[2].pw_exp)
        self.late_stages = nn.Sequential(fourth_stage[2:], last_stage)

    def forward(self, image: Tensor) -> Tensor:
        feature_maps = self.early_stages(image)
        late_features, middle_features = (
            branch(feature_maps).float().mean((2, 3))
            for branch in (self.late_stages, self.middle_expansion)
        )
        return torch.cat(
            [late_features[:, : 2 * FROZEN_GROUP_WIDTH], middle_features[:, :FROZEN_GROUP_WIDTH]],
            dim=1,
        )


def _freeze_stages(backbone: Any, stage_count: int) -> None:
    if stage_count:
        for module in (backbone.conv_stem, backbone.bn1, backbone.blocks[:stage_count]):
            module.requires_grad_(False)
