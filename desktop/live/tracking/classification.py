"""Classifies each track's best crops, optionally on a thread of its own."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.results import ModelOutput, Result, Status


@dataclass(frozen=True, slots=True)
class Classification:
    result: Result
    bgr_crop: ImageArray = field(repr=False, compare=False)
    output: ModelOutput = field(repr=False, compare=False)
    model_index: int = field(compare=False)
    """Counts the models before the one that gave `output`, whose columns may mean other labels."""


class CropClassifier:
    """Runs the classifier on one crop at a time, in the order of submission."""

    def __init__(self, classifier: Classifier, *, is_blocking: bool = True) -> None:
        self._indexed_classifier = (0, classifier)
        """One attribute, so that the worker thread reads both at once."""
        self._executor = None if is_blocking else ThreadPoolExecutor(1, "sortsight-classifier")
        self._futures: list[Future[Classification]] = []

    @property
    def classifier(self) -> Classifier:
        return self._indexed_classifier[1]

    def set_classifier(self, classifier: Classifier, *, is_new_model: bool) -> None:
        """A queued crop gets `classifier`. Another strictness or session is no new model."""
        self._indexed_classifier = (self._indexed_classifier[0] + is_new_model, classifier)

    @property
    def pending_count(self) -> int:
        return sum(not future.done() for future in self._futures)

    def submit_crop(self, bgr_crop: ImageArray) -> Future[Classification]:
        """If `is_blocking`, the future is done on return."""
        bgr_crop = bgr_crop.copy()  # A view would keep its whole frame in memory.
        if self._executor is None:
            return _create_done_future(self._classify_crop(bgr_crop))
        future = self._executor.submit(self._classify_crop, bgr_crop)
        self._futures = [*(other for other in self._futures if not other.done()), future]
        return future

    def is_stale(self, entry: Classification) -> bool:
        """Whether the model has been replaced since it classified `entry`."""
        return entry.model_index != self._indexed_classifier[0]

    def get_result(self, entry: Classification) -> Result:
        """Apply the current strictness to an earlier output, unless that is stale."""
        if self.is_stale(entry):
            return entry.result
        return self.classifier.apply_thresholds(entry.output)

    def reuse_output(self, entry: Classification) -> Future[Classification]:
        return _create_done_future(replace(entry, result=self.get_result(entry)))

    def combine_classifications(self, classifications: Sequence[Classification]) -> Classification:
        """Return the most confident one. If known labels conflict, their mean output decides."""
        best = max(
            classifications,
            key=lambda entry: (entry.result.status is Status.OK, entry.result.confidence),
        )
        outputs = [entry.output for entry in classifications if entry.result.label]
        if len({entry.result.label for entry in classifications} - {None}) <= 1:
            return best
        mean_output = ModelOutput(
            np.mean([output.probabilities for output in outputs], axis=0),
            sum(output.familiarity for output in outputs) / len(outputs),
            sum(output.empty_score for output in outputs) / len(outputs),
        )
        result = self.classifier.apply_thresholds(mean_output)
        return replace(best, result=result, output=mean_output)

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(cancel_futures=True)

    def _classify_crop(self, bgr_crop: ImageArray) -> Classification:
        model_index, classifier = self._indexed_classifier
        output = classifier.run_inference(bgr_crop, bgr=True)
        return Classification(classifier.apply_thresholds(output), bgr_crop, output, model_index)


def _create_done_future(classification: Classification) -> Future[Classification]:
    future = Future[Classification]()
    future.set_result(classification)
    return future
