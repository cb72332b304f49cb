"""File size, latency and accuracy of a model in one numeric precision."""

import timeit
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from desktop.engine.common.arrays import ImageArray

LATENCY_IMAGE_SHAPE = (256, 256, 3)
# The minimum over several runs excludes warm-up and interference from other processes.
LATENCY_RUN_COUNT = 8


@dataclass(frozen=True)
class VariantMetrics:
    name: str
    size_bytes: int
    latency_ms: float
    accuracy: float


def measure_variant(
    name: str, size_bytes: int, run_inference: Callable[[ImageArray], object], accuracy: float
) -> VariantMetrics:
    image = np.zeros(LATENCY_IMAGE_SHAPE, np.uint8)
    latency_s = min(timeit.repeat(lambda: run_inference(image), number=1, repeat=LATENCY_RUN_COUNT))
    return VariantMetrics(name, size_bytes, latency_s * 1e3, accuracy)
