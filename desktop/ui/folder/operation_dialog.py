"""Base class of the sort and undo dialogs."""

import os
import time
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from desktop.engine.common.errors import UsageError
from desktop.engine.sorting.results import FileOperationResult, OperationSummary
from desktop.ui.dialogs.base import Dialog
from desktop.ui.dialogs.files import DialogPurpose, choose_directory
from desktop.ui.folder.operation_tree import FileOperationTree
from desktop.ui.jobs import Job, ProgressReporter
from desktop.ui.widgets.controls import Button, Label, create_line_edit, create_progress_bar
from desktop.ui.widgets.layouts import create_column, create_frame

MIN_WIDTH_PX = 580
MIN_TREE_HEIGHT_PX = 170
BATCH_INTERVAL_S = 0.1
"""Results are sent in batches, because one signal per file would saturate the GUI thread."""
PREVIEW_DEBOUNCE_MS = 250
"""Longer than the pause between keystrokes, so that a partly typed path starts no preview."""


class FileOperationDialog(Dialog):
    """Has an output directory field, and lists the result of the operation on each file."""

    def __init__(
        self, parent: QWidget, title: str, confirm_text: str, initial_directory: str
    ) -> None:
        super().__init__(parent, title, confirm_text, MIN_WIDTH_PX)
        self.summary = OperationSummary()
        self.job = Job(self)
        self.is_modifying_files = False
        """False during a preview."""
        self.directory_edit = create_line_edit("Folder")
        self.directory_edit.setText(initial_directory)
        self.browse_button = Button("Choose…", self._choose_output_directory)
        self.summary_label = Label(wrap=True)
        self.progress_bar = create_progress_bar()
        self.operation_tree = FileOperationTree()
        self.operation_tree.setMinimumHeight(MIN_TREE_HEIGHT_PX)
        self.tree_frame = create_frame(create_column(self.operation_tree, margin=6), "card")
        self._debounce_timer = QTimer(self, singleShot=True, interval=PREVIEW_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self.update_preview)
        self.directory_edit.textChanged.connect(self._on_directory_edited)

    def update_preview(self) -> None:
        raise NotImplementedError

    def get_output_directory(self) -> Path:
        """Raises `UsageError` unless the field holds an absolute path."""
        text = self.directory_edit.text().strip()
        # Path.expanduser raises RuntimeError for an unknown user; os.path.expanduser does not.
        directory = Path(os.path.expanduser(text))  # noqa: PTH111
        if not directory.is_absolute():
            raise UsageError(
                f"The output directory must be an absolute path, got “{text}”. "
                "Type the full path, or click Choose."
            )
        return directory

    def run_operations(
        self,
        generate_operations: Callable[[], Generator[FileOperationResult]],
        total_count: int,
        on_finished: Callable[[], None],
    ) -> None:
        """Consume `generate_operations()` on a worker thread, and list its results in batches."""

        def consume_operations(report_progress: ProgressReporter) -> None:
            batch: list[FileOperationResult] = []
            next_report_s = 0.0
            with closing(generate_operations()) as operations:
                for operation in operations:
                    batch.append(operation)
                    report_progress()
                    if time.monotonic() > next_report_s:
                        report_progress(batch)
                        batch, next_report_s = [], time.monotonic() + BATCH_INTERVAL_S
            report_progress(batch)

        def on_success(_: None) -> None:
            self.progress_bar.hide()
            on_finished()

        self._debounce_timer.stop()
        self.summary = OperationSummary()
        self.operation_tree.clear_operations()
        self.show_error("")
        self.progress_bar.setRange(0, total_count)
        self.progress_bar.setValue(0)
        self.progress_bar.show()
        self.job.start(consume_operations, on_success, self.show_failure, self._add_operations)

    def set_modifying_files(self, is_modifying: bool) -> None:
        self.is_modifying_files = is_modifying
        for widget in (self.directory_edit, self.browse_button, self.confirm_button):
            widget.setEnabled(not is_modifying)
        self.cancel_button.setText("Stop" if is_modifying else "Close")

    def show_failure(self, message: str) -> None:
        self.progress_bar.hide()
        self.summary_label.clear()
        self.set_modifying_files(False)
        self.show_error(message)

    def finish_operations(self, message: str, *, is_complete: bool) -> None:
        """Close the dialog, or show `message` and the files that were skipped or failed."""
        self.set_modifying_files(False)
        if not is_complete:
            self.summary_label.setText(message)
            self.tree_frame.show()
            self.operation_tree.expand_unprocessed_group()
        else:
            self.accept()

    def done(self, result: int) -> None:
        self._debounce_timer.stop()
        super().done(result)

    def _add_operations(self, operations: list[FileOperationResult]) -> None:
        for operation in operations:
            self.summary.add_result(operation)
        self.operation_tree.add_operations(operations)
        self.progress_bar.setValue(self.summary.total_count)

    def _on_directory_edited(self) -> None:
        self.job.cancel()
        self._debounce_timer.start()

    def _choose_output_directory(self) -> None:
        if directory := choose_directory(self, self.windowTitle(), DialogPurpose.SORT):
            self.directory_edit.setText(str(directory))
