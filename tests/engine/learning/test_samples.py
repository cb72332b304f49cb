import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.learning.samples import Samples, compute_validation_mask


def build_samples(*group_sizes_by_class):
    group_sizes = np.concatenate(group_sizes_by_class)
    group_ids = np.repeat(np.arange(len(group_sizes)), group_sizes)
    class_indices = np.repeat(
        np.arange(len(group_sizes_by_class)), [sum(sizes) for sizes in group_sizes_by_class]
    )
    return Samples(group_ids[:, None], class_indices, group_ids, np.zeros(len(group_ids), bool))


@pytest.mark.parametrize(
    ("other_group_sizes", "expected"),
    [
        pytest.param([1] * 50, [5, 1], id="more distinct images"),
        pytest.param([5] * 10, [1, 1], id="more copies"),
        pytest.param([10], [1, 1], id="one burst of equal length"),
    ],
)
def test_imbalance_ratio_ignores_near_duplicates(other_group_sizes, expected):
    samples = build_samples([1] * 10, other_group_sizes)
    assert samples.compute_imbalance_ratios().tolist() == expected


@given(st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=12), min_size=2, max_size=6))
def test_folds_hold_out_each_group_once_and_never_a_whole_class(group_sizes_by_class):
    samples = build_samples(*group_sizes_by_class)
    held_out_counts = np.zeros(len(samples), int)
    for rows in samples.iterate_fold_masks(4):
        held_out_counts += rows
        assert not set(samples.group_ids[rows]) & set(samples.group_ids[~rows])
        assert set(samples.class_indices[~rows]) == set(samples.class_indices)
    expected = compute_validation_mask(samples.class_indices, samples.group_ids)
    assert (held_out_counts == expected).all()
