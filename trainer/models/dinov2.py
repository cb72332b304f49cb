"""The DINOv2 encoder."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from desktop.engine.learning.encoder_spec import DINOV2_SMALL, FeatureGroup
from trainer.models.backbones import InputNormalization, TorchEncoder, load_pretrained_backbone
from trainer.models.transformer import TokenPooling, apply_attention


class DinoV2Encoder(TorchEncoder):
    """Pools the tokens after several blocks, as `spec.feature_groups` lists them."""

    def __init__(self, backbone_name: str, input_size_px: int, trainable_block_count: int) -> None:
        super().__init__()
        self.spec = replace(DINOV2_SMALL, input_size_px=input_size_px)
        self.backbone = load_pretrained_backbone(backbone_name, img_size=input_size_px)
        self.normalization = InputNormalization.from_backbone(self.backbone)
        blocks = self.backbone.requires_grad_(False).blocks
        blocks[len(blocks) - trainable_block_count :].requires_grad_(True)
        self.pooling = TokenPooling(self.backbone.patch_embed.grid_size[0], class_token_count=1)

    def forward(self, image: Tensor) -> Tensor:
        tokens = self.backbone._pos_embed(self.backbone.patch_embed(self.normalization(image)))
        all_groups = self.spec.feature_groups
        features: dict[FeatureGroup, Tensor] = {}
        for block_index, block in enumerate(self.backbone.blocks):
            tokens = tokens + block.ls1(apply_attention(block.attn, block.norm1(tokens)))
            tokens = tokens + block.ls2(block.mlp(block.norm2(tokens)))
            if groups := [group for group in all_groups if group.block_index == block_index]:
                with torch.autocast(image.device.type, enabled=False):
                    normalized_tokens = self.backbone.norm(tokens.float())
                    for group in groups:
                        features[group] = self.pooling(normalized_tokens, group.pooling)
        return torch.cat([features[group] for group in all_groups], dim=1)

    @torch.no_grad()
    def fuse_layers(self) -> None:
        """Fold each LayerScale into the linear layer before it."""
        for block in self.backbone.blocks:
            for linear, scale_name in ((block.attn.proj, "ls1"), (block.mlp.fc2, "ls2")):
                gamma = getattr(block, scale_name).gamma
                linear.weight *= gamma[:, None]
                linear.bias *= gamma
                setattr(block, scale_name, nn.Identity())
