"""Independent random number streams, derived from one seed."""

from enum import IntEnum

import numpy as np


class RandomStream(IntEnum):
    """The values are part of the seed: a resumed run depends on them."""

    SHUFFLE = 0
    BATCH_AUGMENTATION = 2
    VIEW_AUGMENTATION = 3
    VIEW_BANK = 4


def create_rng(seed: int, stream: RandomStream, *counters: int) -> np.random.Generator:
    return np.random.default_rng([seed, stream.value, *counters])
