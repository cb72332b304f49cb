from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainer.reporting.metrics import (
    CalibrationBin,
    ClassMetrics,
    compute_calibration_bins,
    compute_class_metrics,
    compute_confusion_matrix,
    compute_expected_calibration_error,
    compute_wilson_interval,
)

LABELS = ("dog", "cat", "bird", "fish")
label_pairs = st.lists(st.tuples(st.sampled_from(LABELS), st.sampled_from(LABELS)), min_size=1)
scored_predictions = st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=1)


def compute_bins(predictions):
    confidences, is_correct = map(np.array, zip(*predictions, strict=True))
    return compute_calibration_bins(confidences, is_correct)


def compute_ece(predictions):
    return compute_expected_calibration_error(compute_bins(predictions))


def test_confusion_matrix_has_true_rows_and_predicted_columns_in_label_order():
    true_labels = ["dog", "dog", "dog", "cat", "bird"]
    predicted_labels = ["dog", "dog", "cat", "cat", "fish"]
    matrix = compute_confusion_matrix(LABELS, true_labels, predicted_labels)
    assert matrix.tolist() == [[2, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]]
    assert compute_class_metrics(LABELS, matrix) == [
        ClassMetrics("dog", support=3, precision=1, recall=2 / 3),
        ClassMetrics("cat", support=1, precision=0.5, recall=1),
        ClassMetrics("bird", support=1, precision=None, recall=0),
        ClassMetrics("fish", support=0, precision=0, recall=None),
    ]


@given(label_pairs)
def test_confusion_matrix_counts_each_pair_once(pairs):
    matrix = compute_confusion_matrix(LABELS, *zip(*pairs, strict=True))
    counts = Counter(pairs)
    assert matrix.tolist() == [[counts[row, column] for column in LABELS] for row in LABELS]


@given(label_pairs)
def test_swapping_true_and_predicted_labels_swaps_precision_and_recall(pairs):
    first_labels, second_labels = zip(*pairs, strict=True)
    forward = compute_confusion_matrix(LABELS, first_labels, second_labels)
    backward = compute_confusion_matrix(LABELS, second_labels, first_labels)
    precisions = [row.precision for row in compute_class_metrics(LABELS, forward)]
    assert precisions == [row.recall for row in compute_class_metrics(LABELS, backward)]


@pytest.mark.parametrize(
    ("predictions", "expected"),
    [
        ([(1.0, True)], 0),
        ([(1.0, False)], 1),
        ([(0.75, True)] * 3 + [(0.75, False)], 0),
        # Overconfidence in one bin does not cancel underconfidence in another.
        ([(0.9, True)] * 2 + [(0.9, False), (0.5, True)], (3 * (0.9 - 2 / 3) + 0.5) / 4),
        # 8/15 = 0.533 is a bin edge.
        ([(0.51, True), (0.53, False)], 0.02),
        ([(0.53, True), (0.54, False)], (0.47 + 0.54) / 2),
    ],
)
def test_expected_calibration_error_matches_hand_calculation(predictions, expected):
    assert compute_ece(predictions) == pytest.approx(expected)


def test_confidence_of_one_is_in_last_bin():
    assert compute_bins([(0.0, False), (0.95, False), (1.0, True)]) == [
        CalibrationBin(sample_count=1, mean_confidence=0, accuracy=0),
        CalibrationBin(sample_count=2, mean_confidence=0.975, accuracy=0.5),
    ]


@given(scored_predictions)
def test_expected_calibration_error_is_between_overall_gap_and_mean_absolute_gap(predictions):
    gaps = np.array([is_correct - confidence for confidence, is_correct in predictions])
    assert abs(gaps.mean()) - 1e-9 <= compute_ece(predictions) <= np.abs(gaps).mean() + 1e-9
    assert sum(entry.sample_count for entry in compute_bins(predictions)) == len(predictions)


@given(scored_predictions)
def test_expected_calibration_error_ignores_order_and_repetition(predictions):
    assert compute_ece(predictions[::-1] * 3) == pytest.approx(compute_ece(predictions))


def test_wilson_interval_matches_reference_value():
    assert compute_wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
