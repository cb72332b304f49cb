"""Dialog that previews a sort as a dry run, and then copies or moves the files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QRadioButton, QWidget

from desktop.engine.common.errors import UsageError
from desktop.engine.sorting.sorter import sort_results
from desktop.ui.folder.operation_dialog import MIN_WIDTH_PX, FileOperationDialog
from desktop.ui.folder.scan import DirectoryScan
from desktop.ui.settings import edit_settings, load_settings
from desktop.ui.widgets.controls import Label
from desktop.ui.widgets.layouts import create_row

INITIAL_HEIGHT_PX = 500


def suggest_output_directory(source_directory: Path) -> str:
    """Return the last output directory if it had the same source, else a sibling directory."""
    settings = load_settings()
    if settings.sort_source_directory == str(source_directory) and settings.sort_output_directory:
        return settings.sort_output_directory
    return str(source_directory.parent / f"{source_directory.name} sorted")


class SortDialog(FileOperationDialog):
    sort_ended = Signal(str, Path, bool)
    """Message, output directory, and whether it was a move. Also emitted on failure or stop."""

    def __init__(self, parent: QWidget, scan: DirectoryScan) -> None:
        table = scan.table
        assert table is not None
        initial_directory = suggest_output_directory(table.root_directory)
        super().__init__(parent, "Sort into a folder per label", "Copy", initial_directory)
        self._table, self._is_scan_complete = table, scan.is_complete
        self._skipped_directories = scan.skipped_directories
        self.copy_radio = QRadioButton("Copy, and keep the originals")
        self.move_radio = QRadioButton("Move")
        self.copy_radio.setChecked(True)
        self.move_radio.toggled.connect(self.update_preview)
        self.set_content(
            create_row(Label("Into", "muted"), self.directory_edit, self.browse_button),
            create_row(self.copy_radio, 12, self.move_radio, None),
            self.tree_frame,
            self.progress_bar,
            self.summary_label,
        )
        self.resize(MIN_WIDTH_PX, INITIAL_HEIGHT_PX)
        self.update_preview()
        self.confirm_button.setFocus()

    @property
    def is_move(self) -> bool:
        return self.move_radio.isChecked()

    def update_preview(self) -> None:
        self.confirm_button.setText("Move" if self.is_move else "Copy")
        self.summary_label.setText("Working out the preview…")
        try:
            self._start_sort(self._on_preview_finished, dry_run=True)
        except UsageError as error:
            self.job.cancel()
            self.show_failure(str(error))

    def confirm(self) -> None:
        self._start_sort(self._on_sort_finished, dry_run=False)
        with edit_settings() as settings:
            settings.sort_source_directory = str(self._table.root_directory)
            settings.sort_output_directory = str(self.get_output_directory())
        self.set_modifying_files(True)
        self.summary_label.setText("Sorting…")

    def set_modifying_files(self, is_modifying: bool) -> None:
        super().set_modifying_files(is_modifying)
        self.copy_radio.setEnabled(not is_modifying)
        self.move_radio.setEnabled(not is_modifying)

    def show_failure(self, message: str) -> None:
        if self.is_modifying_files:
            self._emit_sort_ended("The sort did not finish.")
        super().show_failure(message)

    def reject(self) -> None:
        if self.is_modifying_files:
            self.job.close()
            self._emit_sort_ended("Stopped. Sort again to finish, or undo.")
        super().reject()

    def _start_sort(self, on_finished: Callable[[], None], *, dry_run: bool) -> None:
        generate_operations = partial(
            sort_results,
            self._table,
            self._table.root_directory,
            self.get_output_directory(),
            move=self.is_move,
            dry_run=dry_run,
            corrections=self._table.corrections,
            skipped_directories=self._skipped_directories,
        )
        self.run_operations(
            generate_operations, self._table.compute_counts().classified_count, on_finished
        )

    def _on_preview_finished(self) -> None:
        message = self.summary.format_sort_message(move=self.is_move, dry_run=True)
        if not self._is_scan_complete:
            message += " The rest of the folder has not been read."
        self.summary_label.setText(f"{message} Nothing is overwritten, and you can undo it.")

    def _on_sort_finished(self) -> None:
        message = self.summary.format_sort_message(move=self.is_move, dry_run=False)
        self._emit_sort_ended(message)
        self.finish_operations(message, is_complete=not self.summary.failed_count)

    def _emit_sort_ended(self, message: str) -> None:
        self.sort_ended.emit(message, self.get_output_directory(), self.is_move)
