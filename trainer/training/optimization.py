"""The optimizer, its stored state, and the learning rate schedule, for any model type."""

import math

import torch
from torch import nn
from torch.optim import SGD, AdamW, Optimizer

from trainer.models.state_dicts import StateDict

# Adam's moment estimates are unreliable in the first steps, which would disrupt pretrained weights.
WARMUP_FRACTION = 0.06


def build_optimizer(
    network: nn.Module,
    name: str,
    *,
    learning_rate: float,
    head_lr_multiplier: float,
    weight_decay: float,
) -> Optimizer:
    """Build SGD if `name` is `sgd`, else AdamW.

    Parameters under an attribute `backbone` form the first group, and all others the second.
    The stored optimizer state refers to parameters by their index in this order.
    """
    groups = []
    for is_backbone, multiplier in ((True, 1), (False, head_lr_multiplier)):
        parameters = [
            parameter
            for key, parameter in network.named_parameters()
            if parameter.requires_grad and ("backbone" in key) == is_backbone
        ]
        groups.append({"params": parameters, "peak_lr": learning_rate * multiplier})
    optimizer_class = SGD if name == "sgd" else AdamW
    return optimizer_class(groups, weight_decay=weight_decay, fused=True)


def compute_warmup_cosine_factor(progress: float) -> float:
    """Return the fraction of the peak learning rate at `progress`, from 0 to 1, of the run."""
    return min(progress / WARMUP_FRACTION, 1) * (1 + math.cos(math.pi * progress)) / 2


def set_learning_rate_factor(optimizer: Optimizer, factor: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = group["peak_lr"] * factor


def extract_optimizer_state(optimizer: Optimizer) -> StateDict:
    """Flatten the per-parameter state to CPU tensors under `<parameter index>.<name>`."""
    return {
        f"{parameter_index}.{name}": tensor.cpu().contiguous()
        for parameter_index, tensors in optimizer.state_dict()["state"].items()
        for name, tensor in tensors.items()
    }


def load_optimizer_state(optimizer: Optimizer, state: StateDict) -> None:
    state_dict = optimizer.state_dict()
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for key, tensor in state.items():
        index_text, name = key.split(".")
        parameter_index = int(index_text)
        if tensor.dim():  # The fused step assumes that a moment has its parameter's memory format.
            tensor = torch.empty_like(parameters[parameter_index]).copy_(tensor)
        state_dict["state"].setdefault(parameter_index, {})[name] = tensor
    optimizer.load_state_dict(state_dict)
