"""SigLIP's image encoder, built from timm's layers and the publisher's weights."""

from functools import partial
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional

from desktop.engine.learning.encoder_spec import SIGLIP_BASE, FeatureGroup
from desktop.engine.learning.text.files import WEIGHTS_FILE
from desktop.engine.learning.text.hub import REPOSITORY, REVISION
from desktop.engine.learning.text.transformer import (
    BLOCK_COUNT,
    HEAD_COUNT,
    LAYER_NORM_EPSILON,
    WIDTH,
)
from trainer.models.backbones import InputNormalization, TorchEncoder, translate_download_errors
from trainer.models.state_dicts import StateDict, select_prefix
from trainer.models.transformer import TokenPooling, apply_attention

PATCH_SIZE_PX = 16
MIN_TOKEN_RANGE = 1.0
"""GELU's minimum is -0.17, so a smaller divisor would widen the range on the negative side."""
BLOCK_LAYER_NAMES = {
    "norm1": "layer_norm1",
    "attn.proj": "self_attn.out_proj",
    "norm2": "layer_norm2",
    "mlp.fc1": "mlp.fc1",
    "mlp.fc2": "mlp.fc2",
}
"""timm's name -> the publisher's."""


class SiglipEncoder(TorchEncoder):
    """Frozen. The first feature group is the embedding that `embed_texts` is aligned with."""

    def __init__(self) -> None:
        super().__init__()
        self.spec = SIGLIP_BASE
        weights = _load_weights("vision_model.")
        self.normalization = InputNormalization(mean=(0.5,) * 3, std=(0.5,) * 3)
        self.patch_embedding = _build_linear(weights, "embeddings.patch_embedding")
        self.position_embedding = nn.Parameter(weights["embeddings.position_embedding.weight"])
        self.blocks: Any = _build_blocks(weights)
        self.norm = _build_layer_norm(weights, "post_layernorm")
        self.attention_pooling = AttentionPooling(select_prefix(weights, "head."))
        self.pooling = TokenPooling(self.spec.input_size_px // PATCH_SIZE_PX, class_token_count=0)
        self.requires_grad_(False)

    def forward(self, image: Tensor) -> Tensor:
        tokens = self.patch_embedding(_split_patches(self.normalization(image)))
        tokens = tokens + self.position_embedding
        embedding_group, *token_groups = self.spec.feature_groups
        features: dict[FeatureGroup, Tensor] = {}
        for block_index, block in enumerate(self.blocks):
            tokens = tokens + apply_attention(block.attn, block.norm1(tokens))
            hidden = block.mlp.act(block.mlp.fc1(block.norm2(tokens)))
            tokens = tokens + _apply_with_token_scaling(block.mlp.fc2, hidden)
            if groups := [group for group in token_groups if group.block_index == block_index]:
                with torch.autocast(image.device.type, enabled=False):
                    normalized_tokens = functional.layer_norm(tokens.float(), (WIDTH,))
                    for group in groups:
                        features[group] = self.pooling(normalized_tokens, group.pooling)
        with torch.autocast(image.device.type, enabled=False):
            features[embedding_group] = self.attention_pooling(self.norm(tokens.float()))
        return torch.cat([features[group] for group in self.spec.feature_groups], dim=1)


class AttentionPooling(nn.Module):
    """SigLIP's pooling head. Maps (N, token_count, WIDTH) to (N, WIDTH).

    Its query is constant, so the key projection folds into it, and the value projection follows
    the weighted sum. Neither then runs on every token.
    """

    def __init__(self, weights: StateDict) -> None:
        super().__init__()
        query_weight, key_weight, value_weight = weights["attention.in_proj_weight"].chunk(3)
        query_bias, _, value_bias = weights["attention.in_proj_bias"].chunk(3)
        query = functional.linear(weights["probe"][0, 0], query_weight, query_bias)
        queries = torch.block_diag(*query.view(HEAD_COUNT, -1)) / (WIDTH / HEAD_COUNT) ** 0.5
        self.queries = nn.Parameter(queries @ key_weight)
        self.head_mask = nn.Parameter(
            torch.eye(HEAD_COUNT).repeat_interleave(WIDTH // HEAD_COUNT, 1)
        )
        self.value = _build_linear({".weight": value_weight, ".bias": value_bias}, "")
        self.projection = _build_linear(weights, "attention.out_proj")
        self.mlp = nn.Sequential(
            _build_layer_norm(weights, "layernorm"),
            _build_linear(weights, "mlp.fc1"),
            nn.GELU("tanh"),
            _build_linear(weights, "mlp.fc2"),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        pooled_tokens = (self.queries @ tokens.transpose(1, 2)).softmax(dim=-1) @ tokens
        # Three axes export as MatMul, which dynamic quantization supports. Two would give Gemm.
        values = (self.value(pooled_tokens) * self.head_mask).sum(dim=1, keepdim=True)
        embedding: Tensor = self.projection(values)
        output: Tensor = embedding + self.mlp(embedding)
        return output[:, 0]


def _split_patches(images: Tensor) -> Tensor:
    """Map (N, 3, H, W) to (N, patch_count, patch values), so that their embedding is a MatMul."""
    grid_size = images.shape[-1] // PATCH_SIZE_PX
    patches = images.reshape(-1, 3, grid_size, PATCH_SIZE_PX, grid_size, PATCH_SIZE_PX)
    return patches.permute(0, 2, 4, 1, 3, 5).reshape(-1, grid_size**2, 3 * PATCH_SIZE_PX**2)


def _apply_with_token_scaling(linear: nn.Linear, tokens: Tensor) -> Tensor:
    """Equals `linear(tokens)`, but gives each token its own range in an exported int8 graph.

    Dynamic quantization has one range per tensor, and a few tokens reach 400 times the typical
    activation. Without this, they cause three quarters of the quantization error.
    """
    if not torch.onnx.is_in_onnx_export():
        output: Tensor = linear(tokens)
        return output
    ranges = tokens.amax(dim=-1, keepdim=True).clamp(min=MIN_TOKEN_RANGE)
    return functional.linear(tokens * ranges.reciprocal(), linear.weight) * ranges + linear.bias


def _load_weights(prefix: str) -> StateDict:
    with translate_download_errors(REPOSITORY):
        path = hf_hub_download(REPOSITORY, WEIGHTS_FILE.name, revision=REVISION)
    with safe_open(path, "pt") as file:
        keys = [key for key in file.keys() if key.startswith(prefix)]  # noqa: SIM118
        return {key.removeprefix(prefix): file.get_tensor(key) for key in keys}


def _build_blocks(weights: StateDict) -> nn.ModuleList:
    layer_factories: dict[str, Any] = {
        "act_layer": partial(nn.GELU, "tanh"),
        "norm_layer": partial(nn.LayerNorm, eps=LAYER_NORM_EPSILON),
    }
    blocks = nn.ModuleList()
    for block_index in range(BLOCK_COUNT):
        source, state = select_prefix(weights, f"encoder.layers.{block_index}."), {}
        for suffix in ("weight", "bias"):
            projections = [source[f"self_attn.{letter}_proj.{suffix}"] for letter in "qkv"]
            state[f"attn.qkv.{suffix}"] = torch.cat(projections)
            for name, source_name in BLOCK_LAYER_NAMES.items():
                state[f"{name}.{suffix}"] = source[f"{source_name}.{suffix}"]
        block = Block(
            WIDTH,
            HEAD_COUNT,
            qkv_bias=True,
            device="meta",
            **layer_factories,
        )
        block.load_state_dict(state, assign=True)
        blocks.append(block)
    return blocks


def _build_linear(weights: StateDict, name: str) -> nn.Linear:
    weight = weights[f"{name}.weight"].flatten(1)
    linear = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    linear.load_state_dict({"weight": weight, "bias": weights[f"{name}.bias"]}, assign=True)
    return linear


def _build_layer_norm(weights: StateDict, name: str) -> nn.LayerNorm:
    layer_norm = nn.LayerNorm(WIDTH, LAYER_NORM_EPSILON)
    layer_norm.load_state_dict(select_prefix(weights, f"{name}."))
    return layer_norm
