"""Label corrections by the user, stored in an append-only JSONL file.

A correction is keyed by the file's content digest. It therefore survives a move, copy or rename,
and does not apply to another image at the same path.
"""

import threading
from collections.abc import Iterable
from copy import replace
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import msgspec

from desktop.engine.common.errors import SortsightError, UsageError
from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.common.jsonl import append_record, read_records
from desktop.engine.common.label_directories import LabelDirectories
from desktop.engine.common.user_directories import get_data_directory
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.results import Result

CORRECTIONS_FILE_NAME = "corrections.jsonl"


class CorrectionRecord(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One line of the corrections file. The last one for a digest and a model applies."""

    digest: str = msgspec.field(name="digest")
    size_bytes: int = msgspec.field(name="size_bytes")
    path: str = msgspec.field(name="path")
    """Absolute."""
    model_name: str = msgspec.field(name="model")
    label: str | None = msgspec.field(name="label")
    """None removes the correction."""


@dataclass(frozen=True)
class _UndoStep:
    model_name: str
    label: str | None
    previous_records: list[CorrectionRecord]


class CorrectionStore:
    """The stored corrections that apply to one model. Thread-safe.

    These are the corrections made under `model_name`, and any other whose label is in `labels`.
    """

    def __init__(self, model_name: str, labels: Iterable[str] = ()) -> None:
        self._file_path = get_data_directory() / CORRECTIONS_FILE_NAME
        self._lock = threading.RLock()
        self.set_model(model_name, labels)
        # Each value maps model names to labels, in order of last update.
        self._labels_by_digest: dict[str, dict[str, str | None]] = {}
        self._file_sizes: set[int] = set()
        self._digests_by_hashed_path: dict[str, str] = {}
        self._corrected_labels_by_model: dict[str, dict[str, None]] = {}  # Ordered sets.
        self._undo_stack: list[_UndoStep] = []
        for record in read_records(self._file_path, CorrectionRecord):
            self._index_record(record)

    @classmethod
    def for_classifier(cls, classifier: Classifier) -> Self:
        return cls(classifier.path.stem, classifier.info.labels)

    @property
    def can_undo(self) -> bool:
        return self._find_undo_index() is not None

    def set_model(self, model_name: str, labels: Iterable[str]) -> None:
        """Select the corrections of another model. The undo history is retained."""
        with self._lock:
            self._model_name, self._model_labels = model_name, frozenset(labels)

    def create_label_directories(self) -> LabelDirectories:
        """Names for the model's labels and the corrected ones.

        The file is append-only, so the order of first use, and with it each name, is stable.
        """
        with self._lock:
            corrected_labels = self._corrected_labels_by_model.get(self._model_name, {})
            return LabelDirectories(self._model_labels, corrected_labels)

    def get_label(self, path: Path) -> str | None:
        """The corrected label. Only a file with the size of a corrected one is hashed."""
        try:
            if not self._file_sizes or path.stat().st_size not in self._file_sizes:
                return None
            with self._lock:
                return self._build_current_record(path).label
        except OSError:
            return None

    def get_known_labels(self, paths: Iterable[str]) -> list[str | None]:
        """`get_label` without I/O, for files that this instance has already looked up."""
        with self._lock:
            digests = map(self._digests_by_hashed_path.get, paths)
            return [digest and self._resolve_label(digest) for digest in digests]

    def apply_correction(self, result: Result) -> Result:
        """`result` with its `correction` field updated from the store."""
        label = self.get_label(result.path) if result.path else None
        return result if label == result.correction else replace(result, correction=label)

    def set_label(self, paths: Iterable[Path], label: str | None) -> None:
        """Store `label`, which the model need not have. None removes the corrections."""
        if label is not None and not label.strip():
            raise UsageError(f"The label must not be blank, got {label!r}.")
        try:
            with self._lock:
                previous_records = [self._build_current_record(path) for path in paths]
                if label is None:
                    previous_records = (
                        self._list_origin_records(previous_records) + previous_records
                    )
                for record in previous_records:
                    self._append_record(replace(record, label=label))
                if previous_records:
                    self._undo_stack.append(_UndoStep(self._model_name, label, previous_records))
        except OSError as error:
            raise SortsightError(f"The correction was not saved: {error}") from error

    def undo_correction(self) -> list[Path]:
        """Revert this instance's latest `set_label` that applies, and return its absolute paths."""
        with self._lock:
            if (index := self._find_undo_index()) is None:
                return []
            try:
                for record in self._undo_stack[index].previous_records:
                    self._append_record(record)
            except OSError as error:
                raise SortsightError(f"The correction was not undone: {error}") from error
            records = self._undo_stack.pop(index).previous_records
            return list(dict.fromkeys(Path(record.path) for record in records))

    def _find_undo_index(self) -> int | None:
        """Skip the steps that are invisible with this model, so that none is undone unnoticed."""
        for index, step in reversed(list(enumerate(self._undo_stack))):
            labels = chain([step.label], (record.label for record in step.previous_records))
            if step.model_name == self._model_name or not self._model_labels.isdisjoint(labels):
                return index
        return None

    def _build_current_record(self, path: Path) -> CorrectionRecord:
        digest, size_bytes = compute_file_digest(path), path.stat().st_size
        self._digests_by_hashed_path[str(path)] = digest
        label = self._resolve_label(digest)
        return CorrectionRecord(digest, size_bytes, str(path.absolute()), self._model_name, label)

    def _list_origin_records(self, records: list[CorrectionRecord]) -> list[CorrectionRecord]:
        """The same corrections under the other models that made them, where they would remain."""
        return [
            replace(record, model_name=model_name)
            for record in records
            for model_name, label in self._labels_by_digest.get(record.digest, {}).items()
            if label and label == record.label and model_name != self._model_name
        ]

    def _resolve_label(self, digest: str) -> str | None:
        for model_name, label in reversed(self._labels_by_digest.get(digest, {}).items()):
            if model_name == self._model_name or label in self._model_labels:
                return label
        return None

    def _append_record(self, record: CorrectionRecord) -> None:
        self._file_path.parent.mkdir(parents=True, exist_ok=True)
        append_record(self._file_path, record)
        self._index_record(record)

    def _index_record(self, record: CorrectionRecord) -> None:
        labels_by_model = self._labels_by_digest.setdefault(record.digest, {})
        labels_by_model.pop(record.model_name, None)  # Reinsertion moves the key to the end.
        labels_by_model[record.model_name] = record.label
        if record.label:
            self._corrected_labels_by_model.setdefault(record.model_name, {})[record.label] = None
        self._file_sizes.add(record.size_bytes)
