"""A directory's predictions, for counting, filtering and correcting."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from desktop.engine.common.arrays import IntArray
from desktop.engine.data.ground_truth import GroundTruthResolver
from desktop.engine.data.labels import normalize_label
from desktop.engine.inference.classifier import TOP_K, Classifier
from desktop.engine.inference.results import Guess, Result, Status
from desktop.engine.review.corrections import CorrectionStore
from desktop.engine.review.prediction_rows import (
    NO_LABEL,
    PREDICTION_FIELDS,
    ROW_DTYPE,
    Rows,
    compute_accepted_mask,
    compute_filter_mask,
    compute_final_label_ids,
    compute_row_order,
    compute_scorable_mask,
    find_rows_with_equal_scores,
)
from desktop.engine.review.prediction_rows import RowFilter as RowFilter
from desktop.engine.review.prediction_rows import SortOrder as SortOrder

_INITIAL_CAPACITY = 1024


@dataclass(frozen=True)
class PredictionCounts:
    by_filter: dict[RowFilter, int]
    by_label: dict[str, int]
    """By final label: the model's labels, then those that occur only in corrections."""
    ground_truth_count: int
    """Readable images in class directories."""
    classified_count: int
    """The rows that are not pending."""

    @property
    def accuracy(self) -> float | None:
        if not self.ground_truth_count:
            return None
        return 1 - self.by_filter[RowFilter.MISCLASSIFIED] / self.ground_truth_count


class PredictionTable:
    """A row keeps its index. One thread may write results while others read and correct rows.

    `label_order` is a permutation of the model's labels, for the counts and `SortOrder.LABEL`.
    """

    def __init__(
        self, classifier: Classifier, root_directory: Path, label_order: Sequence[str] = ()
    ) -> None:
        self.root_directory = root_directory
        self.corrections = CorrectionStore.for_classifier(classifier)
        self._strictness = classifier.strictness
        self._rows = np.zeros(_INITIAL_CAPACITY, ROW_DTYPE)
        self._paths: list[str] = []
        self._normalized_names: list[str] = []
        self._errors: dict[int, str] = {}
        self._lock = threading.RLock()
        # Held while files are hashed, so readers never wait for it. It keeps a row from being
        # added with a correction that is being replaced.
        self._correction_lock = threading.Lock()
        self.set_classifier(classifier, label_order)

    def __len__(self) -> int:
        return len(self._paths)

    def __iter__(self) -> Iterator[Result]:
        """Omits the pending rows."""
        return (self[index] for index in range(len(self)) if not self.is_pending(index))

    def __getitem__(self, index: int) -> Result:
        """The result at the current strictness, with its correction. No `top` while pending."""
        with self._lock:
            path, error, labels = self.get_path(index), self._errors.get(index), self._labels
            row = cast(tuple[Any, ...], self._rows[index].item())
            rows = self._rows[index : index + 1]
            is_accepted = compute_accepted_mask(rows, self.rejection_rule)[0]
        label_ids, confidences, familiarity, is_empty, *_, correction_id = row
        top = tuple(
            Guess(labels[label_id], confidence)
            for label_id, confidence in zip(label_ids.tolist(), confidences.tolist(), strict=True)
            if label_id != NO_LABEL
        )
        status = (Status.OK if is_accepted else Status.UNSURE) if top else Status.ERROR
        correction = None if correction_id == NO_LABEL else labels[correction_id]
        return Result(status, top, is_empty, path, error, familiarity, correction)

    def get_path(self, index: int) -> Path:
        return Path(self._paths[index])

    def get_ground_truth(self, index: int) -> str | None:
        with self._lock:
            label_id = int(self._rows["ground_truth_id"][index])
            return None if label_id == NO_LABEL else self._labels[label_id]

    def resolve_ground_truth(self, path: Path) -> str | None:
        """The label of the class directory that contains `path`."""
        return self._ground_truth_resolver.resolve_label(path)

    def is_misclassified(self, index: int) -> bool:
        rows = self._rows[index : index + 1]
        return bool(compute_filter_mask(rows, self.rejection_rule, RowFilter.MISCLASSIFIED)[0])

    def is_pending(self, index: int) -> bool:
        return bool(self._rows["is_pending"][index])

    def list_paths(self) -> list[str]:
        return list(self._paths)

    def list_pending_rows(self) -> list[int]:
        return np.flatnonzero(self._get_rows()["is_pending"]).tolist()

    def set_strictness(self, strictness: float) -> None:
        with self._lock:
            self._strictness = strictness
            self.rejection_rule = self.classifier.info.rejection_thresholds.make_rule(strictness)

    def set_classifier(self, classifier: Classifier, label_order: Sequence[str] = ()) -> None:
        """Make every row pending, with the ground truth and the correction for this model."""
        resolver = GroundTruthResolver(self.root_directory, classifier.info.labels)
        ground_truths = [resolver.resolve_label(Path(path)) for path in self._paths]
        with self._correction_lock:
            self.corrections.set_model(classifier.path.stem, classifier.info.labels)
            corrections = self.corrections.get_known_labels(self._paths)
            with self._lock:
                self.classifier, self._ground_truth_resolver = classifier, resolver
                self.set_strictness(self._strictness)
                self._labels = list(dict.fromkeys(label_order or classifier.info.labels))
                self._label_ids = {label: index for index, label in enumerate(self._labels)}
                self._errors.clear()
                rows = self._get_rows()
                rows["is_pending"], rows["top_label_ids"] = True, NO_LABEL
                rows["ground_truth_id"] = list(map(self._encode_label, ground_truths))
                rows["correction_id"] = list(map(self._encode_label, corrections))

    def add_result(self, result: Result) -> None:
        """May hash the file to look up its correction, so call it from a worker thread."""
        if (path := result.path) is None:
            raise ValueError("`result.path` must be a file path, got None.")
        with self._correction_lock:
            correction = self.corrections.get_label(path)
            with self._lock:
                index = len(self)
                if index == len(self._rows):
                    self._rows = np.concatenate([self._rows, np.zeros_like(self._rows)])
                label_ids = map(self._encode_label, (self.resolve_ground_truth(path), correction))
                self._rows[index] = (*self._encode_result(index, result), *label_ids)
                self._normalized_names.append(normalize_label(path.name))
                self._paths.append(str(path))

    def set_results(self, results_by_index: Mapping[int, Result]) -> None:
        """Complete pending rows."""
        with self._lock:
            predictions = self._rows[PREDICTION_FIELDS]
            for index, result in results_by_index.items():
                predictions[index] = self._encode_result(index, result)

    def compute_counts(self) -> PredictionCounts:
        with self._lock:
            rows, rule, labels = self._get_rows(), self.rejection_rule, list(self._labels)
            final_ids = compute_final_label_ids(rows, rule)
            by_filter = {
                row_filter: int(compute_filter_mask(rows, rule, row_filter).sum())
                for row_filter in RowFilter
            }
            scorable_count = int(compute_scorable_mask(rows).sum())
            classified_count = len(rows) - int(rows["is_pending"].sum())
        label_counts = np.bincount(final_ids[final_ids != NO_LABEL], minlength=len(labels))
        by_label = dict(zip(labels, label_counts.tolist(), strict=True))
        return PredictionCounts(by_filter, by_label, scorable_count, classified_count)

    def select_rows(
        self,
        row_filter: RowFilter | str = RowFilter.ALL,
        search_text: str = "",
        order: SortOrder = SortOrder.DISCOVERY,
        retained_indices: IntArray | None = None,
    ) -> IntArray:
        """Indices of the rows that pass `row_filter` and have `search_text` in their file name.

        A string as `row_filter` selects by final label. A row in `retained_indices` passes the
        filter for as long as it is pending.
        """
        with self._lock:
            rows, rule = self._get_rows(), self.rejection_rule
            if isinstance(row_filter, str):
                label_id = self._label_ids.get(row_filter, len(self._labels))
                mask = compute_filter_mask(rows, rule, label_id)
            else:
                mask = compute_filter_mask(rows, rule, row_filter)
            if retained_indices is not None:
                mask[retained_indices] |= rows["is_pending"][retained_indices]
            indices = compute_row_order(rows, rule, order)
        indices = indices[mask[indices]]
        if query := normalize_label(search_text.strip()):
            matches = [query in self._normalized_names[index] for index in indices.tolist()]
            indices = indices[np.array(matches, dtype=bool)]
        return indices

    def correct_rows(self, indices: Iterable[int], label: str | None) -> None:
        """Set the label of the rows and of identical files, as one undoable step.

        None removes their corrections.
        """
        selected_indices = list(indices)
        with self._correction_lock:
            self.corrections.set_label(map(self.get_path, selected_indices), label)
            with self._lock:
                self._rows["correction_id"][selected_indices] = self._encode_label(label)
        candidates = find_rows_with_equal_scores(self._get_rows(), selected_indices)
        self.reload_corrections(candidates - set(selected_indices))

    def undo_correction(self) -> list[int]:
        """Revert the latest correction, and return the indices of its rows."""
        paths = set(self.corrections.undo_correction())
        names = {normalize_label(path.name) for path in paths}
        # Comparing names first avoids building a Path for every row.
        candidates = (index for index in range(len(self)) if self._normalized_names[index] in names)
        indices = [index for index in candidates if self.get_path(index).absolute() in paths]
        self.reload_corrections({*indices, *find_rows_with_equal_scores(self._get_rows(), indices)})
        return indices

    def reload_corrections(self, indices: Iterable[int]) -> None:
        """Look the corrections up by the files' current content, which may hash them."""
        with self._correction_lock:
            for index in indices:
                label = self.corrections.get_label(self.get_path(index))
                with self._lock:
                    self._rows["correction_id"][index] = self._encode_label(label)

    def _get_rows(self) -> Rows:
        with self._lock:
            return self._rows[: len(self)]

    def _encode_result(self, index: int, result: Result) -> tuple[object, ...]:
        """The values of `PREDICTION_FIELDS`. An error message is stored beside the rows."""
        if result.error:
            self._errors[index] = result.error
        pad_count = TOP_K - len(result.top)
        label_ids = [self._encode_label(guess.label) for guess in result.top]
        confidences = [guess.confidence for guess in result.top] + [0.0] * pad_count
        label_ids += [NO_LABEL] * pad_count
        return label_ids, confidences, result.familiarity, result.empty, False

    def _encode_label(self, label: str | None) -> int:
        """The id of `label`. A new label gets the next id."""
        if label is None:
            return NO_LABEL
        if label not in self._label_ids:
            self._label_ids[label] = len(self._labels)
            self._labels.append(label)
        return self._label_ids[label]
