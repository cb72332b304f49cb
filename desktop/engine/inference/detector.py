"""The class-agnostic detector: it finds objects, and leaves their labels to a classifier."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.common.errors import ModelError, UsageError
from desktop.engine.imaging.decoding import check_image_array
from desktop.engine.inference.boxes import ScoredBox, suppress_overlaps
from desktop.engine.inference.catalog import (
    ITEM_DETECTOR,
    find_detector,
    find_model,
    list_named_detectors,
)
from desktop.engine.inference.detector_input import resize_for_detector
from desktop.engine.inference.detector_metadata import DETECTOR_METADATA_KEY, DetectorInfo
from desktop.engine.inference.loading import open_model_session
from desktop.engine.inference.metadata import METADATA_KEY
from desktop.engine.inference.model_files import check_model_file, load_graph
from desktop.engine.inference.runtime import Session
from desktop.engine.inference.tensor_names import DETECTOR_OUTPUT, IMAGE_INPUT

MIN_SCORE = 0.05
"""The lowest useful `min_score`. Cells above it also vote on the position of a stronger box."""
# A box that is larger and this near a border, in fractions of the image, is often a wall or a belt.
MIN_BACKGROUND_AREA = 0.35
BORDER_WIDTH = 0.04


@dataclass(frozen=True)
class Detector:
    """Immutable and thread-safe."""

    path: Path
    session: Session
    info: DetectorInfo

    @classmethod
    def open(cls, detector: str | Path = ITEM_DETECTOR, *, threads: int = 1) -> Self:
        """Load a detector by name or path. `threads` is the thread count per image."""
        path = find_detector(detector)
        session = open_model_session(path, threads)
        metadata = session.get_modelmeta().custom_metadata_map
        if DETECTOR_METADATA_KEY not in metadata:
            finding = "a classifier, not a" if METADATA_KEY in metadata else "not a Sortsight"
            raise ModelError(
                f"{path.name} is {finding} detector. "
                f"Create one with `python -m trainer export {ITEM_DETECTOR} --data DIR`."
            )
        return cls(
            path, session, DetectorInfo.from_json(metadata[DETECTOR_METADATA_KEY], path.name)
        )

    def detect(
        self, image: ImageArray, *, bgr: bool = False, min_score: float | None = None
    ) -> list[ScoredBox]:
        """Return one box per object, clipped to the image, by descending score.

        `image` has shape (height, width, 3). `min_score` defaults to `info.threshold`. A lower one
        appends weaker boxes, for a tracker, and leaves the others as they are.
        """
        check_image_array(image)
        min_score = self.info.threshold if min_score is None else min_score
        if not 0 <= min_score <= 1:
            raise UsageError(f"`min_score` must be from 0 to 1, got {min_score}.")
        resized = resize_for_detector(image, self.info.input_side_px)
        rgb_image = cv2.cvtColor(resized, cv2.COLOR_BGR2RGB) if bgr else resized
        try:
            (predictions,) = self.session.run([DETECTOR_OUTPUT], {IMAGE_INPUT: rgb_image[None]})
            return decode_predictions(predictions[0], min_score, self.info.background_penalty)
        except Exception as error:  # onnxruntime's exceptions have no narrower common base class.
            raise ModelError(
                f"{self.path.name}: inference failed. Export the detector again. {error}"
            ) from error


def is_detector(model: str | Path) -> bool:
    """Whether `model` is a detector's name or file, and not a classifier's."""
    if model in list_named_detectors():
        return True
    path = find_model(model)
    check_model_file(path)
    return any(entry.key == DETECTOR_METADATA_KEY for entry in load_graph(path).metadata_props)


def decode_predictions(
    predictions: FloatArray, min_score: float, background_penalty: float
) -> list[ScoredBox]:
    """`predictions` has shape (5, row_count, column_count).

    Its channels are the score, then the distances in cells from the cell's center to the box's
    left, top, right and bottom.
    """
    rows, columns = np.nonzero(predictions[0] >= min(min_score, MIN_SCORE))
    cells = predictions[:, rows, columns].T
    centers = np.column_stack([columns, rows]).astype(np.float32) + 0.5
    corners = np.hstack([centers - cells[:, 1:3], centers + cells[:, 3:5]])
    grid_size = np.array(predictions.shape[:0:-1] * 2, np.float32)
    corners = (corners / grid_size).clip(0, 1)
    is_large = (corners[:, 2:] - corners[:, :2]).prod(axis=1) > MIN_BACKGROUND_AREA
    touches_border = (np.minimum(corners, 1 - corners) < BORDER_WIDTH).any(axis=1)
    scores = np.where(
        is_large & touches_border, cells[:, 0] * (1 - background_penalty), cells[:, 0]
    )
    return suppress_overlaps(corners, scores, min_score)
