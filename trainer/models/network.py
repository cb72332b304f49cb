"""The classifier as torch trains it: an encoder, an optional RBF kernel, and a linear layer."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from desktop.engine.learning.heads import RBF_GAMMA, Head, RbfKernel
from desktop.engine.learning.kernel_ridge import KernelRidgeFit
from trainer.models.encoders import build_encoder
from trainer.models.state_dicts import StateDict, load_partial_state, select_prefix
from trainer.tasks.recipes import Recipe


class NetworkOutput(NamedTuple):
    features: Tensor
    """Shape (N, feature_count)."""
    logits: Tensor
    """Shape (N, class_count)."""


class RbfFeatureMap(nn.Module):
    """A differentiable `RbfKernel`, followed by the basis of its `KernelRidgeFit`."""

    columns: Tensor
    mean: Tensor
    scale: Tensor
    landmarks: Tensor
    basis: Tensor

    def __init__(self, buffers: StateDict) -> None:
        super().__init__()
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)

    def forward(self, features: Tensor) -> Tensor:
        normalized = functional.normalize((features[:, self.columns] - self.mean) * self.scale)
        return torch.exp(RBF_GAMMA * (normalized @ self.landmarks.T - 1)) @ self.basis


class ClassifierNetwork(nn.Module):
    def __init__(self, recipe: Recipe, class_count: int) -> None:
        super().__init__()
        self.encoder = build_encoder(recipe).eval()
        self.single_logit = recipe.single_logit and class_count == 2
        self.kernel: RbfFeatureMap | None = None
        output_count = 1 if self.single_logit else class_count
        self.classifier = nn.Linear(self.encoder.spec.feature_count, output_count)

    def forward(self, image: Tensor) -> NetworkOutput:
        """`image` is uint8 RGB of shape (N, H, W, 3). The head always runs in float32."""
        features = self.encoder(image).float()
        with torch.autocast(image.device.type, enabled=False):
            logits = self.classifier(self.kernel(features) if self.kernel else features)
        if self.single_logit:
            logits = functional.pad(logits, (1, 0))  # softmax((0, x))[1] equals sigmoid(x).
        return NetworkOutput(features, logits)

    def load_kernel_head(self, fit: KernelRidgeFit, inverse_temperature: float) -> None:
        """Replace the head with a closed-form solution, which gradient descent only refines."""
        arrays = {
            "kernel.columns": fit.kernel.columns,
            "kernel.mean": fit.kernel.mean,
            "kernel.scale": fit.kernel.scale,
            "kernel.landmarks": fit.kernel.landmarks,
            "kernel.basis": fit.basis,
            "classifier.weight": fit.weights.T * inverse_temperature,
            "classifier.bias": fit.bias * inverse_temperature,
        }
        self.load_trained_state(
            {key: torch.from_numpy(np.ascontiguousarray(array)) for key, array in arrays.items()}
        )

    def load_trained_state(self, state: StateDict) -> None:
        """Load the result of `extract_trained_state`, resizing the head to its kernel."""
        if kernel_buffers := select_prefix(state, "kernel."):
            device, output_count = self.classifier.weight.device, self.classifier.out_features
            self.kernel = RbfFeatureMap(kernel_buffers).to(device)
            self.classifier = nn.Linear(len(self.kernel.basis), output_count).to(device)
        load_partial_state(self, state)

    def extract_head(self) -> Head:
        """Convert the head to the engine's numpy form, with one column per class."""
        weights, bias = _to_numpy(self.classifier.weight).T, _to_numpy(self.classifier.bias)
        if self.single_logit:
            weights, bias = np.pad(weights, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
        if self.kernel is None:
            return Head(weights, bias)
        kernel = RbfKernel(
            columns=_to_numpy(self.kernel.columns),
            mean=_to_numpy(self.kernel.mean),
            scale=_to_numpy(self.kernel.scale),
            landmarks=_to_numpy(self.kernel.landmarks),
        )
        return Head(_to_numpy(self.kernel.basis) @ weights, bias, kernel)


def _to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.numpy(force=True).copy()
