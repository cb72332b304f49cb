import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.learning.sampling import sample_class_balanced, sample_evenly


@given(st.lists(st.integers(0, 4), min_size=1, max_size=80).map(np.array), st.integers(5, 60))
def test_largest_classes_are_subsampled_first(class_indices, max_count):
    selected = sample_class_balanced(class_indices, max_count)
    class_counts = np.bincount(class_indices, minlength=5)
    selected_counts = np.bincount(class_indices[selected], minlength=5)
    assert len(set(selected)) == min(max_count, len(class_indices))
    assert all((selected_counts == class_counts) | (selected_counts >= selected_counts.max() - 1))


@given(st.integers(0, 200), st.integers(2, 60))
def test_even_sample_has_distinct_items_from_first_to_last(item_count, max_count):
    items = list(range(item_count))
    selected = sample_evenly(items, max_count)
    assert selected == sorted(set(selected)) and len(selected) == min(item_count, max_count)
    assert selected[:1] + selected[-1:] == items[:1] + items[-1:]
