import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.inference.metadata import RejectionThresholds

THRESHOLDS = RejectionThresholds(familiarity=(0.0, 0.6, 0.8), confidence=(0.0, 0.5, 0.95))


def test_thresholds_are_interpolated_linearly():
    rule = THRESHOLDS.make_rule(0.75)
    assert (rule.min_familiarity, rule.min_confidence) == pytest.approx((0.7, 0.725))


@pytest.mark.parametrize(
    ("confidence", "familiarity", "is_empty", "expected"),
    [
        (0.5, 0.6, False, True),
        (0.49, 1.0, False, False),
        (1.0, 0.59, False, False),
        (1.0, 1.0, True, False),
        (1.0, float("nan"), False, False),
    ],
)
def test_acceptance_requires_all_three_conditions(confidence, familiarity, is_empty, expected):
    assert THRESHOLDS.make_rule(0.5).accepts(confidence, familiarity, is_empty) == expected


@given(st.floats(0, 1))
def test_float32_arrays_and_scalars_agree_at_the_thresholds(strictness):
    rule = THRESHOLDS.make_rule(strictness)
    offsets = [-1e-6, 0, 1e-6]
    grid = np.meshgrid(
        np.float32(rule.min_confidence + offsets),
        np.float32(rule.min_familiarity + offsets),
        [False, True],
    )
    columns = [axis.ravel() for axis in grid]
    expected = list(map(rule.accepts, *(column.tolist() for column in columns), strict=True))
    assert rule.accepts(*columns).tolist() == expected
