"""The public classifier: a model, its rejection rule and input handling."""

import math
import os
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.concurrency import parallel_map
from desktop.engine.common.errors import ImageError, ModelError, UsageError
from desktop.engine.imaging.decoding import check_image_array
from desktop.engine.imaging.discovery import find_images
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.catalog import DEFAULT_MODEL, find_model
from desktop.engine.inference.detector import Detector
from desktop.engine.inference.input_image import ImageSource, InputImage
from desktop.engine.inference.loading import load_model
from desktop.engine.inference.main_object import (
    View,
    find_main_object,
    open_default_detector,
    select_view,
)
from desktop.engine.inference.metadata import DEFAULT_STRICTNESS, ModelInfo
from desktop.engine.inference.model import Model
from desktop.engine.inference.rejection import RejectionRule
from desktop.engine.inference.results import Detection, Guess, ModelOutput, Result, Status

TOP_K = 5


@dataclass(frozen=True)
class Classifier:
    """Immutable and thread-safe."""

    path: Path
    model: Model
    strictness: float = DEFAULT_STRICTNESS
    custom_detector: Detector | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.strictness <= 1:
            raise UsageError(f"`strictness` must be from 0 to 1, got {self.strictness}.")

    @classmethod
    def open(
        cls,
        model: str | Path = DEFAULT_MODEL,
        *,
        strictness: float = DEFAULT_STRICTNESS,
        threads: int = 1,
        normalisation: str | None = None,
        resize: str | None = None,
        detector: str | Path | None = None,
    ) -> Self:
        """Load a model by name or path.

        `threads` is the thread count per image. 1 suits `classify_paths`, which already runs one
        image per core. `normalisation` and `resize` resolve a `NormalizationRequiredError`, and
        are stored for that model file. `detector` replaces the bundled one for the model's mode.
        """
        path = find_model(model)
        loaded_model = load_model(path, threads, normalisation, resize)
        custom_detector = None if detector is None else Detector.open(detector, threads=threads)
        return cls(path, loaded_model, strictness, custom_detector)

    @cached_property
    def detector(self) -> Detector:
        return self.custom_detector or open_default_detector(self.info.mode)

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    @property
    def provider(self) -> str:
        """The execution provider in use, such as `CPU` or `CUDA`."""
        return str(self.model.session.get_providers()[0]).removesuffix("ExecutionProvider")

    @property
    def min_decode_side_px(self) -> int:
        return self.model.min_decode_side_px

    def with_strictness(self, strictness: float) -> Self:
        return replace(self, strictness=strictness)

    def run_inference(self, image: ImageArray, *, bgr: bool = False) -> ModelOutput:
        """Call `Model.predict`, validating its input and output."""
        check_image_array(image)
        try:
            output = self.model.predict(image, bgr=bgr)
        except Exception as error:  # onnxruntime's exceptions have no narrower common base class.
            raise ModelError(
                f"{self.path.name}: inference failed. Export the model again. {error}"
            ) from error
        probabilities, label_count = output.probabilities, len(self.info.labels)
        if probabilities.shape != (label_count,) or not math.isfinite(probabilities.sum()):
            raise ModelError(
                f"{self.path.name}: `probabilities` must be {label_count} finite numbers, got "
                f"shape {probabilities.shape} with sum {probabilities.sum()}. "
                "Export the model again."
            )
        return output

    def apply_thresholds(self, output: ModelOutput, path: Path | None = None) -> Result:
        """Select the top-k labels and apply the rejection rule."""
        top_indices = (-output.probabilities).argsort(kind="stable")[:TOP_K]
        labels = map(self.info.labels.__getitem__, top_indices.tolist())
        top = tuple(map(Guess, labels, output.probabilities[top_indices].tolist(), strict=True))
        is_empty = output.is_empty
        is_accepted = self._rejection_rule.accepts(top[0].confidence, output.familiarity, is_empty)
        status = Status.OK if is_accepted else Status.UNSURE
        return Result(status, top, is_empty, path, familiarity=output.familiarity)

    def classify(self, image: ImageSource, *, bgr: bool = False) -> Result:
        """Classify one image. An unreadable file gives an error result, not an exception.

        An array has shape (height, width, 3) and is RGB, or BGR as in OpenCV if `bgr` is set.
        """
        path = _get_path(image)
        try:
            _, output = self.select_view(
                InputImage(image, self.min_decode_side_px, self.info.mode, bgr=bgr)
            )
        except ImageError as error:
            if path is None:
                raise
            return Result(Status.ERROR, path=path, error=error.reason)
        return self.apply_thresholds(output, path)

    def detect(self, image: ImageSource, *, bgr: bool = False) -> list[Detection]:
        """Find and classify each object, by descending detector score.

        `image` is as for `classify`, but an unreadable file raises ImageError.
        """
        input_image, path = (
            InputImage(image, self.min_decode_side_px, self.info.mode, bgr=bgr),
            _get_path(image),
        )
        boxes = [scored_box.box for scored_box in input_image.find_objects(self.detector)]
        return [
            Detection(box, self.apply_thresholds(self._run_on_view(input_image, box), path))
            for box in boxes
        ]

    def select_view(self, image: InputImage) -> View:
        """Return the box that `classify` answers for (None is the whole image), and its output."""
        return select_view(
            self.info,
            lambda: find_main_object(self.detector, image),
            partial(self._run_on_view, image),
        )

    def classify_paths(self, paths: Iterable[str | Path] | str | Path) -> Generator[Result]:
        """Yield a result for each file and each image under a directory, in a stable order."""
        roots = [paths] if isinstance(paths, str | Path) else paths
        return parallel_map(self.classify, find_images(map(Path, roots)))

    def _run_on_view(self, image: InputImage, box: Box | None) -> ModelOutput:
        return self.run_inference(image.crop_object(box), bgr=image.bgr)

    @cached_property
    def _rejection_rule(self) -> RejectionRule:
        return self.info.rejection_thresholds.make_rule(self.strictness)


def _get_path(image: ImageSource) -> Path | None:
    if isinstance(image, Path):
        return image
    return Path(image) if isinstance(image, str | os.PathLike) else None
