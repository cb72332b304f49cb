"""Average precision, precision and recall of class-agnostic boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from desktop.engine.inference.boxes import ScoredBox, compute_ious
from trainer.data.yolo import Corners

MIN_MATCH_IOU = 0.5


@dataclass(frozen=True)
class ImageMatches:
    """The detections of one image by descending score, and whether each matches a true box."""

    true_boxes: Sequence[Corners]
    detections: Sequence[ScoredBox]
    is_match: Sequence[bool]

    @classmethod
    def match(cls, true_boxes: Sequence[Corners], detections: Sequence[ScoredBox]) -> Self:
        """Give each detection in turn the unmatched true box that it overlaps most."""
        corners = np.array([detection.box.corners for detection in detections], np.float32)
        ious = compute_ious(corners.reshape(-1, 4), np.array(true_boxes, np.float32).reshape(-1, 4))
        is_match = []
        for row in ious:
            is_match.append(bool(row.max(initial=0) >= MIN_MATCH_IOU))
            if is_match[-1]:
                ious[:, row.argmax()] = 0
        return cls(true_boxes, detections, is_match)

    def select_outcomes(self, threshold: float) -> list[bool]:
        pairs = zip(self.detections, self.is_match, strict=True)
        return [is_match for detection, is_match in pairs if detection.score >= threshold]

    def count_errors(self, threshold: float) -> int:
        """Count the false boxes and the missed objects."""
        outcomes = self.select_outcomes(threshold)
        return len(outcomes) + len(self.true_boxes) - 2 * sum(outcomes)


@dataclass(frozen=True)
class DetectionMetrics:
    average_precision: float
    precision: float
    recall: float
    exact_fraction: float
    """Of images with neither a false box nor a missed object."""

    @property
    def summary(self) -> str:
        return (
            f"average precision {self.average_precision:.1%}, precision {self.precision:.1%}, "
            f"recall {self.recall:.1%}, images without an error {self.exact_fraction:.1%}"
        )


def compute_metrics(images: Sequence[ImageMatches], threshold: float) -> DetectionMetrics:
    """All metrics but the average precision count only the detections from `threshold` up."""
    true_count = max(1, sum(len(image.true_boxes) for image in images))
    scores = np.array([detection.score for image in images for detection in image.detections])
    is_match = np.array([value for image in images for value in image.is_match], bool)
    is_match = is_match[np.argsort(-scores, kind="stable")]
    precisions = is_match.cumsum() / np.arange(1, len(is_match) + 1)
    interpolated_precisions = np.maximum.accumulate(precisions[::-1])[::-1]
    outcomes = [outcome for image in images for outcome in image.select_outcomes(threshold)]
    return DetectionMetrics(
        average_precision=float(interpolated_precisions[is_match].sum() / true_count),
        precision=sum(outcomes) / max(1, len(outcomes)),
        recall=sum(outcomes) / true_count,
        exact_fraction=sum(not image.count_errors(threshold) for image in images) / len(images),
    )
