"""Opens a classifier with the thread count that minimizes the latency of a single frame."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from desktop.engine.common.concurrency import choose_live_thread_count
from desktop.engine.common.errors import SortsightError
from desktop.engine.inference.catalog import find_model
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.model import Model


def open_live_classifier(
    model: str | Path,
    *,
    strictness: float,
    normalisation: str | None = None,
    resize: str | None = None,
) -> Classifier:
    thread_count = choose_live_thread_count(find_model(model))
    return Classifier.open(
        model,
        strictness=strictness,
        threads=thread_count,
        normalisation=normalisation,
        resize=resize,
    )


class LiveClassifierLoader:
    """Reopens a classifier that has another thread count, such as the window's shared one.

    It does so on a thread of its own, because a tracker that stalls loses the items that pass.
    """

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "sortsight-loader")
        self._source_model: Model | None = None
        self._future = Future[Classifier]()

    def get_classifier(self, classifier: Classifier, *, is_blocking: bool) -> Classifier:
        """Unless `is_blocking`, return `classifier` itself until it has been reopened."""
        if classifier.model is not self._source_model:
            self._future.cancel()
            self._source_model = classifier.model
            self._future = self._executor.submit(_ensure_live_thread_count, classifier)
        if is_blocking or self._future.done():
            return self._future.result().with_strictness(classifier.strictness)
        return classifier

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)


def _ensure_live_thread_count(classifier: Classifier) -> Classifier:
    """If its file has since been deleted or replaced, `classifier` is returned as it is."""
    thread_count = classifier.model.session.get_session_options().intra_op_num_threads
    with suppress(SortsightError, OSError):
        if thread_count != choose_live_thread_count(classifier.path):
            reopened = open_live_classifier(classifier.path, strictness=classifier.strictness)
            if reopened.info == classifier.info:
                return reopened
    return classifier
