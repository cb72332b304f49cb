"""Selects the encoder for a recipe."""

from trainer.models.backbones import TorchEncoder
from trainer.models.dinov2 import DinoV2Encoder
from trainer.models.mobilenet import FrozenMobileNetEncoder, MobileNetEncoder
from trainer.models.sequential import build_sequential_encoder
from trainer.models.siglip import SiglipEncoder
from trainer.tasks.recipes import Kind, Recipe


def build_encoder(recipe: Recipe) -> TorchEncoder:
    size_px = recipe.input_size_px
    match recipe.kind:
        case Kind.LARGE:
            return SiglipEncoder()
        case Kind.ACCURATE:
            return DinoV2Encoder(recipe.backbone_name, size_px, recipe.trainable_block_count)
        case Kind.FAST if recipe.has_kernel_head:
            return FrozenMobileNetEncoder(recipe)
        case Kind.FAST:
            return MobileNetEncoder(recipe)
        case Kind.CLASSIC:
            return build_sequential_encoder(recipe.layers, size_px)
