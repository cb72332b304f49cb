"""Random exposure, color, lighting and sensor noise, for a whole batch on the training device."""

import torch
from torch import Tensor
from torch.nn import functional


def augment_photometry(images: Tensor) -> Tensor:
    """Map uint8 (N, H, W, 3) to float32 of the same shape and range. Uses torch's global seed."""
    count, height, width, _ = images.shape

    def sample_uniform(low: float, high: float, probability: float, channels: int = 1) -> Tensor:
        """Return one value for each image and channel, which is 0 with 1 - `probability`."""
        values = torch.empty(count, 1, 1, channels, device=images.device).uniform_(low, high)
        return values * (torch.rand(count, 1, 1, 1, device=images.device) < probability)

    def sample_field(rows: int, columns: int, channels: int) -> Tensor:
        grid = torch.randn(count, channels, rows, columns, device=images.device)
        return functional.interpolate(grid, (height, width), mode="bilinear").permute(0, 2, 3, 1)

    values = images.float() / 255
    gray = values.mean(dim=3, keepdim=True)
    saturation = (1 + sample_uniform(-0.5, 0.5, 0.7)) * (1 - sample_uniform(1, 1, 0.04))
    values = torch.lerp(gray, values, saturation).clamp(0, 1)
    values = values ** sample_uniform(-0.45, 0.45, 0.6).exp()
    white_balance = sample_uniform(-0.12, 0.12, 0.7, 3) + sample_uniform(-0.6, 0.3, 0.12, 3)
    exposure = sample_uniform(-0.45, 0.35, 0.8) + sample_uniform(-0.9, 0, 0.08)
    lighting = sample_field(3, 3, 1) * sample_uniform(0, 0.25, 0.5)
    values = values * (white_balance + exposure + lighting).exp()
    values = torch.lerp(
        values, gray.mean(dim=(1, 2), keepdim=True), sample_uniform(-0.2, 0.35, 0.4)
    )
    values = values + sample_uniform(-0.06, 0.12, 0.3)
    values = values + torch.randn_like(values) * sample_uniform(0, 0.33, 0.5) ** 2
    values = values + sample_field(height // 2, width // 2, 1) * sample_uniform(0, 0.25, 0.2) ** 2
    return values.clamp(0, 1) * 255
