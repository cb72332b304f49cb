"""The cross-validated accuracy of a few-shot model, and the warnings that follow from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from desktop.engine.common.arrays import FloatArray
from desktop.engine.learning.class_balance import compute_balanced_accuracy, report_chance_accuracy
from desktop.engine.learning.samples import compute_validation_mask
from desktop.engine.learning.training_set import TrainingSet


@dataclass(frozen=True)
class ClassScore:
    label: str
    example_count: int
    accuracy: float | None
    """The recall. None when all examples are near-duplicates, so none can be held out."""


@dataclass(frozen=True)
class FewShotScores:
    """An accuracy covers the classes that can be held out, and is None if there are none."""

    classes: tuple[ClassScore, ...]
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    chance_warnings: tuple[str, ...] = ()
    """Empty unless the balanced accuracy is near chance."""

    @property
    def example_count(self) -> int:
        return sum(score.example_count for score in self.classes)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.chance_warnings + tuple(
            f"All examples of {score.label} look nearly the same, so its accuracy is unknown. "
            "Add some from another angle, distance or place."
            for score in self.classes
            if score.accuracy is None
        )


def score_held_out_logits(
    logits: FloatArray, training_set: TrainingSet, is_unseen: NDArray[np.bool_] | bool = True
) -> FewShotScores:
    """`logits` has a row for each example, from a fit without that example's group.

    `is_unseen` is False for an example that a base model has already learned.
    """
    validation_mask = compute_validation_mask(training_set.class_indices, training_set.group_ids)
    validation_mask &= is_unseen
    class_indices = training_set.class_indices[validation_mask]
    is_correct = logits[validation_mask].argmax(axis=1) == class_indices

    def score_class(class_index: int, label: str) -> ClassScore:
        outcomes = is_correct[class_indices == class_index]
        example_count = int((training_set.class_indices == class_index).sum())
        return ClassScore(label, example_count, float(outcomes.mean()) if len(outcomes) else None)

    classes = tuple(score_class(index, label) for index, label in enumerate(training_set.labels))
    if not validation_mask.any():
        return FewShotScores(classes)
    return FewShotScores(
        classes,
        accuracy=float(is_correct.mean()),
        balanced_accuracy=compute_balanced_accuracy(is_correct, class_indices),
        chance_warnings=tuple(report_chance_accuracy(is_correct, class_indices, len(classes))),
    )
