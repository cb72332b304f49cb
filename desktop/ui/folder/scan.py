"""Background classification of directories into a prediction table that is read as it grows."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from desktop.engine.imaging.discovery import find_images
from desktop.engine.imaging.managed_directories import ManagedKind
from desktop.engine.inference.classifier import Classifier
from desktop.engine.review.cached_classifier import CachedClassifier
from desktop.engine.review.prediction_table import PredictionTable
from desktop.engine.review.table_updates import add_new_files, relabel_table
from desktop.ui.jobs import Job, ProgressReporter
from desktop.ui.label_slots import get_label_slots

BASE_REFRESH_INTERVAL_MS = 120
"""Frequent enough to look continuous, while leaving the CPU to inference."""
ROWS_PER_EXTRA_MS = 200
"""A refresh counts and sorts every row, so its interval grows with the table."""


class DirectoryScan(QObject):
    """A resumable scan. Signals are emitted on the GUI thread."""

    started = Signal()
    """`table` has been replaced by a new, empty table."""
    updated = Signal()
    """The rows or the scan's state may have changed."""
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.table: PredictionTable | None = None
        self.total_count: int | None = None
        """The number of image files, or None until they have been counted."""
        self.is_complete = False
        self.skipped_directories: dict[Path, ManagedKind] = {}
        """Written by the worker thread, so copy it before iterating."""
        self.classifier: CachedClassifier | None = None
        self.table_lock = threading.Lock()
        """Held by the worker thread while it writes results."""
        self._paths: Sequence[Path] = ()
        self._classification_job, self._count_job = Job(self), Job(self)
        self._refresh_timer = QTimer(self, interval=BASE_REFRESH_INTERVAL_MS)
        self._refresh_timer.timeout.connect(self._on_refresh_timeout)

    @property
    def is_running(self) -> bool:
        return self._classification_job.is_running

    def start(self, classifier: Classifier, paths: Sequence[Path]) -> None:
        self.table, self.total_count, self.is_complete = None, None, False
        self.skipped_directories = {}
        self._paths, self.table_lock = paths, threading.Lock()
        self._select_classifier(classifier)
        label_order = list(get_label_slots(classifier.info.labels))

        def create_table(_: ProgressReporter) -> PredictionTable:
            directories = [path if path.is_dir() else path.parent for path in paths]
            return PredictionTable(classifier, Path(os.path.commonpath(directories)), label_order)

        self._count_job.cancel()
        self._refresh_timer.stop()
        self._classification_job.start(create_table, self._on_table_created, self._on_failed)

    def stop(self) -> None:
        self._classification_job.cancel()
        self._refresh_timer.stop()
        self.updated.emit()

    def set_classifier(self, classifier: Classifier) -> None:
        """Stop. `resume` then labels the rows of `table` again."""
        self._select_classifier(classifier)
        self.is_complete = False
        self.stop()

    def resume(self) -> None:
        """Classify the rows that lack the model's result, then the images that have no row."""
        table, classifier = self.table, self.classifier
        paths, table_lock = self._paths, self.table_lock
        on_skip = self.skipped_directories.__setitem__
        if table is None or classifier is None:
            return
        label_order = list(get_label_slots(classifier.classifier.info.labels))

        def classify_remaining(report_progress: ProgressReporter) -> None:
            first_arguments = iter([(paths,)])

            def report_update() -> None:
                report_progress(*next(first_arguments, ()))

            with table_lock:  # A canceled job may still be writing its last result.
                report_progress()
                relabel_table(table, classifier, report_update, label_order)
                add_new_files(table, classifier, find_images(paths, on_skip=on_skip), report_update)

        self._classification_job.start(
            classify_remaining, self._on_completed, self._on_failed, self._on_first_result
        )
        self._refresh_timer.start(BASE_REFRESH_INTERVAL_MS)
        self.updated.emit()

    def _select_classifier(self, classifier: Classifier) -> None:
        """An unchanged model keeps its loaded head."""
        previous = self.classifier
        if previous is None or previous.classifier.model.session is not classifier.model.session:
            self.classifier = CachedClassifier(classifier)

    def _on_table_created(self, table: PredictionTable) -> None:
        self.table = table
        self.started.emit()
        self.resume()

    def _on_refresh_timeout(self) -> None:
        extra_ms = len(self.table or ()) // ROWS_PER_EXTRA_MS
        self._refresh_timer.setInterval(BASE_REFRESH_INTERVAL_MS + extra_ms)
        self.updated.emit()

    def _on_first_result(self, paths: Sequence[Path]) -> None:
        """Start counting only now: a second directory traversal would delay the first result."""

        def count_images(report_progress: ProgressReporter) -> int:
            image_count = 0
            for _ in find_images(paths):
                report_progress()
                image_count += 1
            return image_count

        self.updated.emit()
        if self.total_count is None:
            self._count_job.start(count_images, self._set_total_count, self._on_failed)

    def _set_total_count(self, total_count: int) -> None:
        self.total_count = total_count

    def _on_completed(self, _: None) -> None:
        self.is_complete = True
        self.stop()

    def _on_failed(self, message: str) -> None:
        self.stop()
        self.failed.emit(message)
