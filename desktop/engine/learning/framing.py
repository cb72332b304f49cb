"""Decides whether a few-shot model learns from crops of the main object or from whole images."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from desktop.engine.common.concurrency import ProgressCallback, parallel_map
from desktop.engine.common.errors import ImageError
from desktop.engine.data.layouts import NOTHING_DIRECTORY, Example
from desktop.engine.inference.main_object import MainObject
from desktop.engine.inference.metadata import CropPolicy
from desktop.engine.learning.encoder_spec import EncoderSpec
from desktop.engine.learning.example_encoder import ExampleEncoder
from desktop.engine.learning.few_shot_scores import FewShotScores, score_held_out_logits
from desktop.engine.learning.kernel_ridge import KernelRidgeFit, fit_kernel_ridge
from desktop.engine.learning.sampling import sample_class_balanced
from desktop.engine.learning.training_set import TrainingSet

PROBE_IMAGES_PER_CLASS = 8
MAX_PROBE_IMAGE_COUNT = 200
"""A data set that needs no cropping runs the detector only on this sample."""
MIN_SMALL_OBJECTS_PER_CLASS = 7
"""Of a class's probe images. False detections rarely reach it."""
MARGIN_STANDARD_ERRORS = 1.5
MIN_ACCURACY_MARGIN = 0.05
"""Whole images must win by both margins, since a model that learned them cannot classify crops."""


@dataclass(frozen=True)
class ScoredFit:
    spec: EncoderSpec
    training_set: TrainingSet
    fit: KernelRidgeFit
    scores: FewShotScores

    @classmethod
    def from_training_set(cls, spec: EncoderSpec, training_set: TrainingSet) -> Self:
        fit = fit_kernel_ridge(
            spec, training_set.features, training_set.class_indices, training_set.group_ids
        )
        return cls(
            spec, training_set, fit, score_held_out_logits(fit.held_out_logits, training_set)
        )

    def estimate_accuracy(self) -> float:
        """The balanced accuracy. If no group can be held out, single examples are."""
        if self.scores.balanced_accuracy is not None:
            return self.scores.balanced_accuracy
        ungrouped = replace(self.training_set, group_ids=np.arange(self.scores.example_count))
        return self.from_training_set(self.spec, ungrouped).estimate_accuracy()

    def compute_accuracy_to_beat(self) -> float:
        """The accuracy above which another framing of the same examples is clearly better."""
        max_standard_error = 0.5 / math.sqrt(self.scores.example_count)
        margin = max(MARGIN_STANDARD_ERRORS * max_standard_error, MIN_ACCURACY_MARGIN)
        return self.estimate_accuracy() + margin


def propose_crop_policy(
    examples: Sequence[Example], encoder: ExampleEncoder, on_progress: ProgressCallback | None
) -> CropPolicy:
    """Run the detector on a sample of the examples.

    Returns `always` if the objects are small, overall or in one class. Returns `if_unsure` if the
    images already are crops of an object, and otherwise `never`.
    """

    def find_main_object(example: Example) -> MainObject | None:
        try:
            return encoder.find_main_object(example.path)
        except ImageError, OSError:  # Reported when the examples are encoded.
            return None

    class_examples = [example for example in examples if example.label != NOTHING_DIRECTORY]
    labels, class_indices = np.unique([item.label for item in class_examples], return_inverse=True)
    probe_count = min(PROBE_IMAGES_PER_CLASS * len(labels), MAX_PROBE_IMAGE_COUNT)
    indices = sample_class_balanced(class_indices, probe_count)
    small_counts, large_count = np.zeros(len(labels)), 0
    with closing(parallel_map(find_main_object, (class_examples[i] for i in indices))) as objects:
        for class_index, main_object in zip(class_indices[indices], objects, strict=True):
            if main_object:
                small_counts[class_index] += main_object.is_small
                large_count += not main_object.is_small
            if on_progress:
                on_progress(0, len(examples))  # Lets the caller cancel.
    probe_counts = np.bincount(class_indices[indices], minlength=len(labels))
    min_counts = MIN_SMALL_OBJECTS_PER_CLASS * np.maximum(probe_counts / PROBE_IMAGES_PER_CLASS, 1)
    if small_counts.sum() > len(indices) / 2 or (small_counts >= min_counts).any():
        return "always"
    return "if_unsure" if large_count > len(indices) / 2 else "never"
