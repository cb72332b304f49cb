import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.learning.class_balance import (
    build_card_accuracy,
    compute_balanced_accuracy,
    compute_balanced_quantiles,
    report_chance_accuracy,
)


def build_outcomes(*class_results):
    """`is_correct` and `class_indices`, from a (correct count, size) pair for each class."""
    is_correct = np.concatenate([np.arange(size) < count for count, size in class_results])
    return is_correct, np.repeat(np.arange(len(class_results)), [size for _, size in class_results])


def test_balanced_accuracy_is_mean_recall_of_classes_that_occur():
    assert compute_balanced_accuracy(*build_outcomes((2, 10), (0, 0), (100, 100))) == 0.6


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=30), st.floats(0, 1))
def test_quantile_of_equal_classes_matches_numpy(values, quantile):
    values = np.concatenate([values, np.square(values)])
    class_indices = np.repeat([0, 1], len(values) // 2)
    [actual] = compute_balanced_quantiles(values, class_indices, (quantile,))
    assert actual == pytest.approx(np.quantile(values, quantile), abs=1e-9)


def test_small_class_holds_half_of_the_quantiles():
    class_indices = np.repeat([0, 1], [10, 1000])
    assert compute_balanced_quantiles(class_indices, class_indices, (0.4, 0.6)) == [0, 1]


@pytest.mark.parametrize(
    ("class_results", "expected"),
    [
        pytest.param([(0, 10), (100, 100)], True, id="always the large class"),
        pytest.param([(7, 10), (6, 10)], True, id="within sampling noise"),
        pytest.param([(560, 1000), (560, 1000)], True, id="significant but useless"),
        pytest.param([(0, 10), (1, 10)], True, id="below chance"),
        pytest.param([(8, 10), (8, 10)], False, id="mediocre"),
        pytest.param([(1, 1), (1, 1)], False, id="perfect on a tiny sample"),
        pytest.param([(5, 10)] * 20, False, id="half right among 20 classes"),
    ],
)
def test_warning_is_given_only_near_chance(class_results, expected):
    warnings = report_chance_accuracy(*build_outcomes(*class_results), len(class_results))
    assert bool(warnings) == expected


def test_card_lists_balanced_accuracy_first_if_it_differs():
    assert list(build_card_accuracy("test", 0.9, 0.6).items()) == [
        ("balanced test", 0.6),
        ("test", 0.9),
    ]
    assert build_card_accuracy("test", 0.9, 0.9001) == {"test": 0.9}
