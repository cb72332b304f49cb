import pytest

from desktop.engine.inference.boxes import Box, ScoredBox
from trainer.detection.metrics import ImageMatches, compute_metrics

LEFT, RIGHT = Box(0, 0, 0.4, 0.4), Box(0.5, 0.5, 0.4, 0.4)


def test_duplicate_is_false_and_weak_match_counts_for_average_precision_only():
    detections = [ScoredBox(LEFT, 0.9), ScoredBox(LEFT, 0.8), ScoredBox(RIGHT, 0.3)]
    images = [ImageMatches.match([LEFT.corners, RIGHT.corners], detections)]
    metrics = compute_metrics([*images, ImageMatches.match([], [])], threshold=0.5)
    assert metrics.average_precision == pytest.approx((1 + 2 / 3) / 2)
    assert (metrics.precision, metrics.recall, metrics.exact_fraction) == (0.5, 0.5, 0.5)


def test_no_detections_score_zero():
    metrics = compute_metrics([ImageMatches.match([LEFT.corners], [])], threshold=0.5)
    assert (metrics.average_precision, metrics.recall, metrics.exact_fraction) == (0, 0, 0)
