"""The HTML report of a detector's training run or evaluation."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from desktop.engine.common.arrays import ImageArray
from desktop.engine.imaging.decoding import read_image
from desktop.engine.imaging.resizing import resize_image
from trainer.data.yolo import Corners
from trainer.detection.evaluation import DetectorEvaluation
from trainer.detection.runs import DetectorEpochMetrics
from trainer.reporting.charts import plot_learning_curve
from trainer.reporting.classifier_report import GALLERY_SIZE
from trainer.reporting.page import THUMBNAIL_SIDE_PX, write_page
from trainer.reporting.variants import VariantMetrics

TRUE_BOX_COLOR, DETECTION_COLOR = (47, 127, 255), (255, 150, 0)


def write_detector_report(
    output_path: Path,
    evaluation: DetectorEvaluation,
    variants: Sequence[VariantMetrics],
    *,
    title: str,
    command: str,
    warnings: Sequence[str],
    history: Sequence[DetectorEpochMetrics] = (),
    scenes: Sequence[tuple[ImageArray, Sequence[Corners]]] = (),
) -> None:
    """`scenes` are training images with their boxes."""
    error_counts = {
        path: matches.count_errors(evaluation.threshold)
        for path, matches in evaluation.matches_by_path.items()
    }
    paths = list(error_counts)
    worst_paths = sorted(filter(error_counts.__getitem__, paths), key=error_counts.__getitem__)
    sample_paths = paths[:: max(1, len(paths) // GALLERY_SIZE)]
    write_page(
        output_path,
        "detector.html",
        title=title,
        command=command,
        warnings=[*warnings, *evaluation.warnings],
        evaluation=evaluation,
        variants=variants,
        worst=_draw_gallery(evaluation, worst_paths[::-1]),
        samples=_draw_gallery(evaluation, sample_paths),
        charts=_plot_history(history) if history else {},
        scenes=[(_draw_boxes(image, boxes, ()), "") for image, boxes in scenes[:GALLERY_SIZE]],
    )


def _draw_gallery(
    evaluation: DetectorEvaluation, paths: Sequence[Path]
) -> list[tuple[ImageArray, str]]:
    gallery = []
    for path in paths[:GALLERY_SIZE]:
        matches = evaluation.matches_by_path[path]
        detections = [
            entry.box.corners for entry in matches.detections if entry.score >= evaluation.threshold
        ]
        image = read_image(path, THUMBNAIL_SIDE_PX, is_thumbnail=True)
        gallery.append((_draw_boxes(image, matches.true_boxes, detections), path.name))
    return gallery


def _draw_boxes(
    image: ImageArray, true_boxes: Iterable[Corners], detections: Iterable[Corners]
) -> ImageArray:
    size = np.ceil(np.array(image.shape[1::-1]) * THUMBNAIL_SIDE_PX / max(image.shape[:2]))
    thumbnail = resize_image(image, int(size[0]), int(size[1]))
    for boxes, color in ((true_boxes, TRUE_BOX_COLOR), (detections, DETECTION_COLOR)):
        for corners in boxes:
            start, end = (np.reshape(corners, (2, 2)) * (size - 1)).round().astype(int).tolist()
            cv2.rectangle(thumbnail, start, end, color, 2)
    return thumbnail


def _plot_history(history: Sequence[DetectorEpochMetrics]) -> dict[str, bytes]:
    epochs, gaps = [metrics.epoch for metrics in history], [None] * len(history)
    losses = [metrics.train_loss for metrics in history]
    precisions = [metrics.val_average_precision for metrics in history]
    return {
        "Loss": plot_learning_curve("Loss", epochs, losses, gaps, epochs[-1]),
        "Average precision": plot_learning_curve(
            "Average precision", epochs, gaps, precisions, epochs[-1], as_percentage=True
        ),
    }
