"""Brings a prediction table up to date with a model and with the files on disk."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from desktop.engine.review.cached_classifier import CachedClassifier
from desktop.engine.review.prediction_table import PredictionTable

type UpdateCallback = Callable[[], object]
"""Called after each change of the table. It may raise `Cancelled`."""


def relabel_table(
    table: PredictionTable,
    classifier: CachedClassifier,
    on_update: UpdateCallback,
    label_order: Sequence[str] = (),
) -> None:
    """Switch `table` to `classifier`: first the rows with cached features, then the others."""
    is_new_model = table.classifier.model.session is not classifier.classifier.model.session
    indices = range(len(table)) if is_new_model else table.list_pending_rows()
    remaining_indices = iter(indices)
    with closing(classifier.read_cached_results(map(table.get_path, indices))) as batches:
        # The previous labels stay until the head is loaded, so a small directory does not flicker.
        first_batch = next(batches, [])
        if is_new_model:
            table.set_classifier(classifier.classifier, label_order)
        for batch in chain([first_batch], batches):
            pairs = zip(islice(remaining_indices, len(batch)), batch, strict=True)
            table.set_results({index: result for index, result in pairs if result})
            if indices:
                on_update()
    indices = table.list_pending_rows()
    with closing(classifier.classify_files(map(table.get_path, indices))) as results:
        for index, result in zip(indices, results, strict=True):
            table.set_results({index: result})
            table.reload_corrections([index])  # The file may have changed.
            on_update()


def add_new_files(
    table: PredictionTable,
    classifier: CachedClassifier,
    paths: Iterable[Path],
    on_update: UpdateCallback,
) -> None:
    """Append a row for each file in `paths` that has none."""
    known_paths = set(table.list_paths())
    new_paths = (path for path in paths if str(path) not in known_paths)
    with closing(classifier.classify_files(new_paths)) as results:
        for result in results:
            table.add_result(result)
            on_update()
