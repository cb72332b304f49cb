import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.learning.calibration import (
    calibrate_head,
    fit_inverse_temperature,
    fit_offset_factor,
)
from desktop.engine.learning.class_balance import compute_balanced_weights
from desktop.engine.learning.heads import Head
from desktop.engine.learning.vectors import softmax

SEEDS = st.integers(0, 1000)


def sample_classes(rng, logits):
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def sample_labeled_logits(seed, inverse_temperature=2.0, sample_count=200):
    rng = np.random.default_rng(seed)
    logits = rng.standard_normal((sample_count, 4))
    return logits, sample_classes(rng, logits * inverse_temperature)


def test_softmax_is_exact_for_large_logits():
    probabilities = softmax(np.array([[0, np.log(3)], [1000, 1000], [-1000, 1000]]))
    assert probabilities == pytest.approx(np.array([[0.25, 0.75], [0.5, 0.5], [0, 1]]))


@pytest.mark.parametrize("expected", [0.3, 1, 8])
def test_fit_recovers_true_inverse_temperature(expected):
    logits, class_indices = sample_labeled_logits(0, expected, sample_count=4000)
    assert fit_inverse_temperature(logits, class_indices) == pytest.approx(expected, rel=0.15)


def test_label_smoothing_bounds_confidence_at_full_accuracy():
    class_indices = np.array([0, 1] * 5)
    logits = np.eye(2)[class_indices]
    confidence = softmax(logits * fit_inverse_temperature(logits, class_indices)).max()
    assert confidence == pytest.approx(1 - (1 / 12) / 2)


def test_anticorrelated_logits_give_chance_confidence():
    class_indices = np.array([0, 1] * 5)
    logits = np.eye(2)[1 - class_indices]
    probabilities = softmax(logits * fit_inverse_temperature(logits, class_indices))
    assert probabilities == pytest.approx(0.5, abs=0.01)


@given(SEEDS, st.floats(0.1, 10), st.floats(-5, 5))
def test_fit_compensates_for_scale_and_ignores_offset(seed, scale, offset):
    logits, class_indices = sample_labeled_logits(seed)
    expected = fit_inverse_temperature(logits, class_indices) / scale
    actual = fit_inverse_temperature(logits * scale + offset, class_indices)
    assert actual == pytest.approx(expected, rel=1e-3)


@given(SEEDS)
def test_calibrated_head_keeps_predictions_and_matches_confidence_to_accuracy(seed):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((3000, 6))
    head = Head(5 * rng.standard_normal((6, 3)), 5 * rng.standard_normal(3))
    logits = head.compute_logits(features)
    class_indices = sample_classes(rng, logits / 10)

    calibrated_head, probabilities = calibrate_head(head, logits, class_indices)

    assert np.allclose(softmax(calibrated_head.compute_logits(features)), probabilities)
    assert (probabilities.argmax(axis=1) == logits.argmax(axis=1)).all()
    weights = compute_balanced_weights(class_indices)
    accuracy = weights @ (logits.argmax(axis=1) == class_indices)
    assert weights @ softmax(logits).max(axis=1) > accuracy + 0.1
    assert weights @ probabilities.max(axis=1) == pytest.approx(accuracy, abs=0.05)


def test_large_easy_class_does_not_make_errors_of_small_class_confident():
    class_indices = np.repeat([0, 1], [10, 1000])
    logits = np.eye(2)[np.repeat([0, 1], [5, 1005])]
    confidence = softmax(logits * fit_inverse_temperature(logits, class_indices)).max()
    assert confidence == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("expected", [-0.5, 0, 1])
def test_offset_factor_cancels_a_class_bias(expected):
    logits, class_indices = sample_labeled_logits(0, sample_count=4000)
    offsets = np.array([1.0, 0.5, 0, 0])
    actual = fit_offset_factor(logits - expected * offsets, class_indices, offsets)
    assert actual == pytest.approx(expected, abs=0.08)
