"""Inference with an external model."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.inference.external.preprocessing import Normalization, ResizeCropTransform
from desktop.engine.inference.metadata import MAX_INPUT_SIDE_PX, ModelInfo
from desktop.engine.inference.results import ModelOutput
from desktop.engine.inference.runtime import Session

type Activation = Literal["softmax", "sigmoid", "none"]


@dataclass(frozen=True)
class InputSpec:
    """The layout of a graph's input tensor, and the transform that produces its size."""

    name: str
    dtype: str
    batch_size: int
    channel_count: int
    channels_first: bool
    transform: ResizeCropTransform
    reduced_shape: tuple[int, ...] | None = None
    """The tensor's shape, if it has fewer than four axes."""

    def make_feed(self, image: ImageArray, normalization: Normalization) -> dict[str, NDArray[Any]]:
        """Build a session's input from a transformed RGB image, repeated to fill the batch."""
        if self.channel_count == 1:
            image = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)[..., None]
        values = normalization(image)[..., : self.channel_count]
        sample = values.transpose(2, 0, 1) if self.channels_first else values
        batch = np.broadcast_to(sample, (self.batch_size, *sample.shape))
        tensor = batch.astype(self.dtype, order="C")
        return {self.name: tensor.reshape(self.reduced_shape or tensor.shape)}


@dataclass(frozen=True)
class ExternalModel:
    """Implements `Model`. It has no OOD or empty-scene score, so only confidence can reject."""

    session: Session
    info: ModelInfo
    input_spec: InputSpec
    normalization: Normalization
    output_name: str
    activation: Activation
    """Converts the graph's scores to probabilities."""

    @property
    def min_decode_side_px(self) -> int:
        if self.input_spec.transform.is_specified:
            # The exporting tool resizes from full resolution; reduced decoding changes the scores.
            return MAX_INPUT_SIDE_PX
        crop_fraction = self.input_spec.transform.crop_fraction or 1
        return math.ceil(max(self.info.width_px, self.info.height_px) / crop_fraction)

    def predict(self, image: ImageArray, *, bgr: bool = False) -> ModelOutput:
        resized = self.input_spec.transform(image)
        feed = self.input_spec.make_feed(resized[..., ::-1] if bgr else resized, self.normalization)
        (output,) = self.session.run([self.output_name], feed)
        batch_scores = convert_score_maps(output)
        scores = batch_scores.reshape(self.input_spec.batch_size, -1)[0].astype(np.float64)
        probabilities = _convert_to_probabilities(scores, self.activation)
        return ModelOutput(probabilities, familiarity=1.0, empty_score=0.0)


def convert_score_maps(output: Any) -> Any:
    """Convert a `ZipMap` output, which is a dict per sample, to an array in the order of its keys.

    Any other output is returned unchanged.
    """
    if keys := get_score_map_keys(output):
        return np.array([[scores[key] for key in keys] for scores in output])
    return output


def get_score_map_keys(output: object) -> list[Any]:
    """Return the sorted labels or class indices of a `ZipMap` output; empty for any other."""
    match output:
        case [dict() as scores, *_]:
            return sorted(scores)
    return []


def _convert_to_probabilities(scores: NDArray[np.float64], activation: Activation) -> FloatArray:
    """A single score is the probability of the second of two labels."""
    if activation == "sigmoid":
        scores = np.exp(-np.logaddexp(0, -scores))
    elif activation == "softmax":
        scores = np.exp(scores - np.logaddexp.reduce(scores))
    if len(scores) == 1:
        scores = np.concatenate([1 - scores, scores])
    return np.asarray(scores, np.float32)
