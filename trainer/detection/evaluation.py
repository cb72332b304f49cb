"""Measuring a detector on images with boxes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.concurrency import parallel_map
from desktop.engine.common.errors import DataError, ImageError
from desktop.engine.imaging.decoding import read_image
from desktop.engine.inference.boxes import ScoredBox
from desktop.engine.inference.detector import MIN_SCORE, Detector
from desktop.engine.inference.detector_metadata import DetectorInfo
from trainer.detection.datasets import DetectionExample
from trainer.detection.metrics import DetectionMetrics, ImageMatches, compute_metrics


@dataclass(frozen=True)
class DetectorEvaluation:
    matches_by_path: dict[Path, ImageMatches]
    threshold: float
    metrics: DetectionMetrics
    warnings: Sequence[str]
    """One for each unreadable image."""


def evaluate_detector(
    detector: Detector, examples: Sequence[DetectionExample]
) -> DetectorEvaluation:
    """Measure through the app's own code."""
    return evaluate_boxes(
        lambda image: detector.detect(image, min_score=MIN_SCORE), detector.info, examples
    )


def evaluate_boxes(
    detect: Callable[[ImageArray], Sequence[ScoredBox]],
    info: DetectorInfo,
    examples: Sequence[DetectionExample],
) -> DetectorEvaluation:
    """`detect` is called from several threads, and returns the boxes from `MIN_SCORE` up."""

    def match_example(example: DetectionExample) -> ImageMatches | ImageError:
        try:
            image = read_image(example.path, info.input_side_px)
        except ImageError as error:
            return error
        return ImageMatches.match(example.boxes or (), detect(image))

    matches_by_path, warnings = {}, []
    for example, outcome in zip(examples, parallel_map(match_example, examples), strict=True):
        if isinstance(outcome, ImageError):
            warnings.append(f"Left out {example.path}: {outcome.reason}")
        else:
            matches_by_path[example.path] = outcome
    if not matches_by_path:
        raise DataError(f"None of the images to measure on can be read. {warnings[0]}")
    metrics = compute_metrics(list(matches_by_path.values()), info.threshold)
    return DetectorEvaluation(matches_by_path, info.threshold, metrics, warnings)
