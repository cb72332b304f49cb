"""Device selection and mixed precision."""

import torch

from desktop.engine.common.errors import UsageError


def select_device(name: str) -> torch.device:
    """`name` is `cuda`, `mps`, `cpu`, or `auto` for the first of those that is available."""
    availability = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    available_names = [key for key, is_available in availability.items() if is_available]
    if name == "auto":
        return torch.device(available_names[0])
    if name not in available_names:
        raise UsageError(
            f"--device {name} is not available; torch finds {', '.join(available_names)}. "
            "Omit --device."
        )
    return torch.device(name)


def has_native_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 does not count: it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def enable_mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_native_bfloat16(device))
