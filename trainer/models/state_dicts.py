"""The trained part of a module's state dict, and the keys that it has in files."""

import torch
from torch import Tensor, nn

from desktop.engine.common.errors import SortsightError

type StateDict = dict[str, Tensor]

STORED_KEY_PREFIXES = {
    "classifier.": "linear.",
    "kernel.landmarks": "kernel.centres",
    "encoder.projection.": "encoder.narrow.",
    "encoder.early_stages.": "encoder.early.",
    "encoder.middle_expansion.": "encoder.middle.",
    "encoder.late_stages.": "encoder.late.",
}
"""A network's attribute path -> its key in files. Add an entry when an attribute is renamed."""


def extract_trained_state(module: nn.Module) -> StateDict:
    """Copy the buffers and the trainable parameters to the CPU. Frozen weights are omitted."""
    frozen_names = {name for name, weight in module.named_parameters() if not weight.requires_grad}
    return {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in module.state_dict().items()
        if name not in frozen_names
    }


def load_partial_state(module: nn.Module, state: StateDict) -> None:
    """Load `state`, which may omit frozen weights but must not hold a key that `module` lacks."""
    if unexpected_keys := module.load_state_dict(state, strict=False).unexpected_keys:
        raise SortsightError(
            f"The stored tensor `{unexpected_keys[0]}` has no counterpart in "
            f"{type(module).__name__}. Train again."
        )


def convert_to_stored_keys(state: StateDict) -> StateDict:
    return _replace_prefixes(state, STORED_KEY_PREFIXES)


def convert_from_stored_keys(state: StateDict) -> StateDict:
    return _replace_prefixes(state, {stored: name for name, stored in STORED_KEY_PREFIXES.items()})


def add_prefix(state: StateDict, prefix: str) -> StateDict:
    return {prefix + key: tensor for key, tensor in state.items()}


def select_prefix(state: StateDict, prefix: str) -> StateDict:
    """Return the entries whose key starts with `prefix`, with the prefix removed."""
    return {
        key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)
    }


def _replace_prefixes(state: StateDict, replacements: dict[str, str]) -> StateDict:
    def rename_key(key: str) -> str:
        prefix = next(filter(key.startswith, replacements), None)
        return key if prefix is None else replacements[prefix] + key.removeprefix(prefix)

    return {rename_key(key): tensor for key, tensor in state.items()}
