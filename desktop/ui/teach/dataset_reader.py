"""Reads the data sets that the user opens or drops on the Teach page, on a worker thread."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from desktop.engine.data.datasets import is_dataset_file
from desktop.engine.data.layouts import Dataset
from desktop.engine.projects.example_store import find_other_label_source
from desktop.engine.projects.importing import read_import_source
from desktop.ui.dialogs.files import DialogPurpose, choose_directory, choose_file
from desktop.ui.jobs import Job, ProgressReporter
from desktop.ui.widgets.messages import Toast

DATASET_FILE_FILTER = "Zip files and label CSVs (*.zip *.tm *.csv *.tsv);;All files (*)"


class DatasetReader(QObject):
    editable_directory_selected = Signal(Path)
    """A directory of class directories, which a project can use in place."""
    dataset_selected = Signal(Dataset, str)
    """A data set to import, and the name of its directory or file."""
    dataset_dropped = Signal(Dataset, str)

    def __init__(self, parent: QWidget, toast: Toast) -> None:
        super().__init__(parent)
        self._widget, self._toast, self._job = parent, toast, Job(self)

    def choose_directory(self) -> None:
        title = "Open a folder of examples"
        if directory := choose_directory(self._widget, title, DialogPurpose.EXAMPLES):
            self.open_directory(directory)

    def choose_file(self) -> None:
        title = "Import a zip file or a label CSV"
        if path := choose_file(self._widget, title, DialogPurpose.EXAMPLES, DATASET_FILE_FILTER):
            self._read_paths([path], is_dropped=False)

    def open_directory(self, directory: Path) -> None:
        """A data set with its labels in a CSV file or in file names is imported, never edited."""

        def on_inspected(has_other_labels: bool) -> None:
            if has_other_labels:
                self._read_paths([directory], is_dropped=False)
            else:
                self.editable_directory_selected.emit(directory)

        self._job.start(
            lambda _: find_other_label_source(directory) is not None,
            on_inspected,
            self._toast.show_error,
        )

    def read_dropped_paths(self, paths: Sequence[Path]) -> None:
        if dataset_paths := [path for path in paths if path.is_dir() or is_dataset_file(path)]:
            self._read_paths(dataset_paths, is_dropped=True)
        else:
            self._toast.show_error("Drop pictures on the class that they show.")

    def _read_paths(self, paths: Sequence[Path], *, is_dropped: bool) -> None:
        def read_paths(report_progress: ProgressReporter) -> Dataset:
            return read_import_source(paths, report_progress)

        def on_read(dataset: Dataset) -> None:
            if not dataset.examples:
                self._toast.show_error(" ".join(("Found no examples.", *dataset.notes)))
                return
            self._toast.hide()
            signal = self.dataset_dropped if is_dropped else self.dataset_selected
            signal.emit(dataset, paths[0].name if paths[0].is_dir() else paths[0].stem)

        self._toast.show_message(f"Reading {paths[0].name}…")
        self._job.start(read_paths, on_read, self._toast.show_error)
