"""The Folder page: a stack of the welcome screen, a message panel and the result browser."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget

from desktop.engine.inference.classifier import Classifier
from desktop.engine.review.csv_export import write_csv
from desktop.engine.review.prediction_table import PredictionCounts, PredictionTable, RowFilter
from desktop.ui.dialogs.files import (
    DialogPurpose,
    choose_directory,
    choose_save_path,
    open_in_file_manager,
)
from desktop.ui.folder.browser import ResultBrowser
from desktop.ui.folder.categories import CategoryGuide
from desktop.ui.folder.content_search import ContentSearch
from desktop.ui.folder.scan import DirectoryScan
from desktop.ui.folder.sort_dialog import SortDialog
from desktop.ui.folder.toolbar import FolderToolbar
from desktop.ui.folder.undo_dialog import UndoDialog
from desktop.ui.jobs import ProgressReporter
from desktop.ui.label_slots import assign_label_slots, set_active_slots
from desktop.ui.settings import edit_settings, load_settings, prepend_recent
from desktop.ui.teach.projects import has_changed_corrections
from desktop.ui.welcome import WelcomeScreen
from desktop.ui.widgets.controls import add_shortcut
from desktop.ui.widgets.messages import MessageAction, MessagePanel, Toast
from desktop.ui.widgets.text import format_count

MAX_RECENT_DIRECTORIES = 4
"""As many as fit on one row of the welcome screen."""
MAX_NAMED_DIRECTORIES = 3
"""Skipped directories in a message, which has room for a few lines."""


class FolderPage(QStackedWidget):
    teach_requested = Signal(PredictionTable, Classifier)
    categories_requested = Signal(list)
    """The typed names, once the text encoder is available."""
    model_requested = Signal()

    def __init__(self, toast: Toast) -> None:
        super().__init__()
        self.paths: Sequence[Path] = ()
        """Absolute paths of the open directories and image files."""
        self._toast = toast
        self._classifier: Classifier | None = None
        self._is_loading_first_model = True
        self._is_model_change_due = False
        self._sort_dialog: SortDialog | None = None
        self._label_slots: dict[str, int] = {}
        self._teach_button_state: tuple[object, int] | None = None
        """The model and the correction count for which the button was last updated."""
        self._move_output_directory: Path | None = None
        """Set after a sort has moved files out of `paths`."""
        self.scan = DirectoryScan(self)
        self.welcome, self.message_panel = WelcomeScreen(), MessagePanel()
        self.toolbar = FolderToolbar()
        self.browser = ResultBrowser(self.toolbar, toast.show_error)
        self.category_guide = CategoryGuide(self.browser)
        self.content_search = ContentSearch(self.browser, self.scan, toast.show_error)
        for widget in (self.welcome, self.message_panel, self.browser):
            self.addWidget(widget)
        self.welcome.show_recent_directories(list(map(Path, load_settings().recent_directories)))
        self._connect_signals()
        self._connect_toolbar()

    def _connect_signals(self) -> None:
        self.welcome.folder_button.clicked.connect(self.choose_directory)
        self.welcome.recent_directory_selected.connect(lambda path: self.open_paths([path]))
        self.scan.started.connect(self._on_scan_started)
        self.scan.updated.connect(self.browser.refresh_rows)
        self.scan.failed.connect(self._on_scan_failed)
        self.browser.counts_updated.connect(self._on_counts_updated)
        self.category_guide.categories_requested.connect(self.categories_requested)

    def _connect_toolbar(self) -> None:
        toolbar = self.toolbar
        toolbar.cancel_button.clicked.connect(self.scan.stop)
        toolbar.continue_button.clicked.connect(self.scan.resume)
        toolbar.teach_button.clicked.connect(self._request_teaching)
        toolbar.sort_button.clicked.connect(self.open_sort_dialog)
        toolbar.csv_button.clicked.connect(self.save_csv)
        toolbar.menu.addAction("Sort into my own categories…", self.category_guide.open_dialog)
        toolbar.menu.addAction("Open another folder…", self.choose_directory)
        toolbar.menu.addAction("Read this folder again", self.reload_results)
        toolbar.menu.addAction("Undo a sort…", lambda: self.undo_sort())
        add_shortcut(toolbar.sort_button, "Ctrl+S", self.open_sort_dialog)
        add_shortcut(toolbar.csv_button, "Ctrl+E", self.save_csv)
        add_shortcut(self, "F5", self.reload_results)

    def set_classifier(self, classifier: Classifier | None) -> None:
        """A different model labels the rows again. A different strictness reapplies thresholds."""
        previous_classifier, self._classifier = self._classifier, classifier
        self._is_loading_first_model = False
        self.welcome.show_model(classifier)
        if classifier:
            self._label_slots = assign_label_slots(classifier.info.labels, self._label_slots)
            set_active_slots(self._label_slots)
            if self.scan.table is not None:
                self.scan.table.set_strictness(classifier.strictness)
        if classifier and previous_classifier and classifier.model is previous_classifier.model:
            self.browser.refresh_rows()
        elif self.paths:
            self.scan.stop()
            self._is_model_change_due = True
            self._apply_model_change()

    def choose_directory(self) -> bool:
        """Ask for a directory and open it. Returns False if the user cancels."""
        directory = choose_directory(self, "Open a folder of pictures", DialogPurpose.IMAGES)
        if directory:
            self.open_paths([directory])
        return directory is not None

    def open_paths(self, paths: Sequence[Path]) -> None:
        self.paths, self._move_output_directory = [path.absolute() for path in paths], None
        self.reload_results()

    def reload_results(self) -> None:
        self._is_model_change_due = False
        if not self.paths:
            return
        if self._is_loading_first_model:
            self._show_message("Opening the model…", "", [], "model")
        elif self._classifier is None:
            text = "The pictures are read once one is open."
            actions = [("Choose a model", self.model_requested.emit)]
            self._show_message("Waiting for a model", text, actions, "model")
        elif paths := self._list_unmoved_paths():
            self.scan.start(self._classifier, paths)
        else:
            self._show_empty_message()

    def save_csv(self) -> None:
        table = self.scan.table
        if table is None:
            return
        default_name = f"{table.root_directory.name}.csv"
        path = choose_save_path(self, "Save as CSV", default_name, "CSV (*.csv)")
        if path is None:
            return
        table_lock = self.scan.table_lock

        def write_table(_: ProgressReporter) -> str:
            with table_lock:  # A new model may have arrived while the file dialog was open.
                counts = table.compute_counts()
                write_csv(
                    path, table, table.resolve_ground_truth if counts.ground_truth_count else None
                )
            return f"Saved {format_count(counts.classified_count, 'row')} to {path.name}."

        actions = [("Show", lambda: open_in_file_manager(path.parent))]
        self.browser.write_queue.enqueue(
            write_table, lambda message: self._toast.show_message(message, actions)
        )

    def open_sort_dialog(self) -> None:
        if self.scan.table is not None:
            self._sort_dialog = dialog = SortDialog(self, self.scan)
            dialog.finished.connect(self._on_sort_dialog_closed)
            dialog.sort_ended.connect(self._on_sort_ended)
            dialog.open()

    def undo_sort(self, output_directory: Path | None = None) -> None:
        """Open the undo dialog. If `output_directory` is given, the undo starts immediately."""
        dialog = UndoDialog(self, output_directory)
        dialog.undo_ended.connect(self._on_undo_ended)
        dialog.open()

    def showEvent(self, event: QShowEvent) -> None:
        self._apply_model_change()
        self.browser.refresh_rows()
        if widget := self.currentWidget():
            widget.setFocus()

    def _apply_model_change(self) -> None:
        """It waits for the page to be visible, and for a sort, which must match its preview."""
        if not self._is_model_change_due or not self.isVisible() or self._sort_dialog:
            return
        self._is_model_change_due = False
        if self._classifier and self.scan.table and self.currentWidget() is self.browser:
            self.scan.set_classifier(self._classifier)
            self.scan.resume()
        else:
            self.reload_results()

    def _on_sort_dialog_closed(self) -> None:
        self._sort_dialog = None
        self._apply_model_change()

    def _list_unmoved_paths(self) -> list[Path]:
        """A missing path is an error for the scan to report, except after a move."""
        return [path for path in self.paths if not self._move_output_directory or path.exists()]

    def _request_teaching(self) -> None:
        self.teach_requested.emit(self.scan.table, self._classifier)

    def _on_sort_ended(self, message: str, output_directory: Path, is_move: bool) -> None:
        actions = [
            ("Undo", lambda: self.undo_sort(output_directory)),
            ("Show", lambda: open_in_file_manager(output_directory)),
        ]
        self._toast.show_message(message, actions)
        if is_move:
            self._move_output_directory = output_directory
            self.reload_results()

    def _on_undo_ended(self, message: str) -> None:
        self._toast.show_message(message)
        if self._move_output_directory or self.currentWidget() is self.message_panel:
            self.open_paths(self.paths)

    def _on_scan_started(self) -> None:
        table = self.scan.table
        assert table is not None and self._classifier is not None
        table.set_strictness(self._classifier.strictness)
        self.toolbar.show_directory(table.root_directory)
        self.setCurrentWidget(self.browser)
        self.browser.set_table(table)
        if list(self.paths) == [table.root_directory]:
            with edit_settings() as settings:
                settings.recent_directories = prepend_recent(
                    settings.recent_directories, str(table.root_directory), MAX_RECENT_DIRECTORIES
                )

    def _on_scan_failed(self, message: str) -> None:
        if self.scan.table:  # The table has rows, which stay on screen.
            self._toast.show_error(message)
            return
        actions = [
            ("Try again", self.reload_results),
            ("Open another folder…", self.choose_directory),
        ]
        self._show_message("This folder cannot be opened", message, actions, "warning")

    def _on_counts_updated(self, counts: PredictionCounts) -> None:
        is_empty = self.scan.is_complete and counts.by_filter[RowFilter.ALL] == 0
        if is_empty and self.currentWidget() is self.browser:
            self._show_empty_message()
        self.toolbar.show_progress(self.scan, counts)
        self._update_teach_button(counts.by_filter[RowFilter.CORRECTED])

    def _update_teach_button(self, correction_count: int) -> None:
        """The removal of a taught correction can be taught too. That check reads files."""
        classifier = self._classifier
        state = (classifier and classifier.model, correction_count)
        if classifier and state != self._teach_button_state:
            self._teach_button_state = state
            self.toolbar.teach_button.setVisible(
                correction_count > 0 or has_changed_corrections(classifier.path)
            )

    def _show_empty_message(self) -> None:
        directory_name = self.toolbar.title_label.text()
        open_action = ("Open another folder…", self.choose_directory)
        if output_directory := self._move_output_directory:
            text = f"The pictures of {directory_name} are now in {output_directory}."
            undo_action = ("Undo the sort", lambda: self.undo_sort(output_directory))
            self._show_message("All sorted", text, [open_action, undo_action], "check")
        else:
            text = f"There are no pictures in {directory_name}, nor in the folders inside it."
            for directory, kind in list(self.scan.skipped_directories.items())[
                :MAX_NAMED_DIRECTORIES
            ]:
                text += f" {directory.name} was skipped: it is {kind}."
            self._show_message("No pictures here", text, [open_action], "folder")

    def _show_message(
        self, title: str, text: str, actions: Sequence[MessageAction], icon: str
    ) -> None:
        self.message_panel.show_message(title, text, actions, icon)
        self.setCurrentWidget(self.message_panel)
