"""Self-attention and token pooling, which the vision transformers share."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from desktop.engine.learning.encoder_spec import Pooling

# Keeps the gradient of the square root finite at zero variance.
VARIANCE_EPSILON = 1e-6
WEIGHTED_POOLINGS = ("mean", "x_moment", "y_moment")


class TokenPooling(nn.Module):
    """Reduces (N, token_count, width) to (N, width). Any class token precedes the patches."""

    weights: Tensor
    """Shape (3, token_count): one row for each of `WEIGHTED_POOLINGS`."""

    def __init__(self, grid_size: int, class_token_count: int) -> None:
        super().__init__()
        coordinates = torch.linspace(-1, 1, grid_size)
        x, y = coordinates.repeat(grid_size), coordinates.repeat_interleave(grid_size)
        patch_weights = torch.stack([torch.ones(grid_size**2), x, y]) / grid_size**2
        weights = functional.pad(patch_weights, (class_token_count, 0))
        self.register_buffer("weights", weights, persistent=False)

    def forward(self, tokens: Tensor, pooling: Pooling) -> Tensor:
        if pooling == "class_token":
            return tokens[:, 0]
        if pooling == "std":
            centered = tokens - self.forward(tokens, "mean")[:, None]
            return (self.forward(centered * centered, "mean") + VARIANCE_EPSILON).sqrt()
        row_index = WEIGHTED_POOLINGS.index(pooling)
        return (self.weights[row_index : row_index + 1] @ tokens)[:, 0]


def apply_attention(attention: Any, tokens: Tensor) -> Tensor:
    """The forward pass of a timm `Attention`, in a form that exports to a small graph."""
    _, token_count, width = tokens.shape
    qkv = attention.qkv(tokens).reshape(-1, token_count, 3, attention.num_heads, attention.head_dim)
    query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()
    if torch.onnx.is_in_onnx_export():  # The fused kernel exports with dynamic shape arithmetic.
        context = (query @ key.transpose(2, 3) * attention.scale).softmax(dim=-1) @ value
    else:
        context = functional.scaled_dot_product_attention(query, key, value)
    output: Tensor = attention.proj(context.transpose(1, 2).reshape(-1, token_count, width))
    return output
