import numpy as np
import pytest

from desktop.engine.data.near_duplicates import compute_fingerprint, group_near_duplicates
from desktop.engine.learning.synthetic_scenes import generate_clutter


@pytest.mark.parametrize("seed", range(4))
def test_shifted_and_darkened_frames_are_grouped_by_scene(seed):
    rng = np.random.default_rng(seed)
    fingerprints = []
    for scene in (generate_clutter(rng, 132) for _ in range(10)):
        for top, left in rng.integers(0, 4, (4, 2)):
            frame = scene[top : top + 128, left : left + 128] * rng.uniform(0.85, 1)
            fingerprints.append(compute_fingerprint(frame.astype(np.uint8)))
    group_ids = group_near_duplicates(np.stack(fingerprints), np.zeros(40, int))
    assert group_ids.tolist() == np.repeat(np.arange(0, 40, 4), 4).tolist()
