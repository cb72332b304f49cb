"""Dialog that reverts the most recent sort into an output directory."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from desktop.engine.common.errors import UsageError
from desktop.engine.sorting.undo import list_undoable_sorts, undo_sort
from desktop.ui.dialogs.files import DialogPurpose, choose_directory
from desktop.ui.folder.operation_dialog import FileOperationDialog
from desktop.ui.settings import load_settings
from desktop.ui.widgets.controls import Button, Label
from desktop.ui.widgets.layouts import create_row
from desktop.ui.widgets.text import format_count


class UndoDialog(FileOperationDialog):
    undo_ended = Signal(str)
    """A message for the user. Also emitted when the undo is stopped."""

    def __init__(self, parent: QWidget, output_directory: Path | None) -> None:
        """If `output_directory` is given, the undo starts without confirmation."""
        initial_directory = str(output_directory or load_settings().sort_output_directory)
        super().__init__(parent, "Undo a sort", "Undo", initial_directory)
        self._file_count = 0
        self.locate_button = Button(
            "Locate source…",
            self._locate_source,
            tooltip="Choose where the folder that the files came from is now",
        )
        self.forget_button = Button(
            "Forget the rest",
            lambda: self._start_undo(forget=True),
            tooltip="Leave these files as they are, and delete the record of their origins",
        )
        self.set_content(
            create_row(Label("Sorted into", "muted"), self.directory_edit, self.browse_button),
            self.tree_frame,
            self.progress_bar,
            self.summary_label,
            footer_item=create_row(self.locate_button, self.forget_button),
        )
        self.tree_frame.hide()
        self.progress_bar.hide()
        # At once, not after the debounce: the buttons would act on the new directory's sort.
        self.directory_edit.textChanged.connect(lambda: self._set_recovery_visible(False))
        if output_directory:
            self.confirm()
        else:
            self.update_preview()

    def update_preview(self) -> None:
        self.confirm_button.setEnabled(False)
        self._set_recovery_visible(False)
        self.show_error("")
        if not self.directory_edit.text():
            self.summary_label.setText("Choose the folder that was sorted into.")
            return
        try:
            directory = self.get_output_directory()
        except UsageError as error:
            self.summary_label.setText(str(error))
            return
        self.job.start(
            lambda _: list_undoable_sorts(directory), self._on_preview_finished, self.show_failure
        )

    def confirm(self) -> None:
        self._start_undo()

    def reject(self) -> None:
        if self.is_modifying_files:
            self.job.close()
            self.undo_ended.emit("Stopped. Undo again to finish.")
        super().reject()

    def _start_undo(self, source_directory: Path | None = None, *, forget: bool = False) -> None:
        generate_operations = partial(
            undo_sort, self.get_output_directory(), source_directory=source_directory, forget=forget
        )
        on_finished = partial(self._on_undo_finished, forget)
        self.run_operations(generate_operations, self._file_count, on_finished)
        self.set_modifying_files(True)
        self._set_recovery_visible(False)
        self.summary_label.setText("Undoing…")

    def _locate_source(self) -> None:
        title = "Choose the folder that the files came from"
        if directory := choose_directory(self, title, DialogPurpose.IMAGES):
            self._start_undo(directory)

    def _set_recovery_visible(self, is_visible: bool) -> None:
        self.locate_button.setVisible(is_visible)
        self.forget_button.setVisible(is_visible)

    def _on_preview_finished(self, file_counts: list[int]) -> None:
        """`file_counts` has one entry per undoable sort, newest first."""
        self._file_count = file_counts[0] if file_counts else 0
        self.confirm_button.setEnabled(bool(file_counts))
        self.summary_label.setText(
            f"This takes back the last sort, of {format_count(self._file_count, 'file')}. "
            "Files that you have changed since are left alone."
            if file_counts
            else "There is no sort to undo in this folder."
        )

    def _on_undo_finished(self, forget: bool) -> None:
        message = self.summary.format_undo_message(include_unprocessed=True)
        self.undo_ended.emit(message)
        is_complete = forget or not self.summary.unprocessed_count
        self._set_recovery_visible(not is_complete)
        self.finish_operations(f"{message} Fix the causes and undo again.", is_complete=is_complete)
