"""Dialog that selects the project into which a data set is imported."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QWidget

from desktop.engine.data.datasets import describe_class_counts
from desktop.engine.data.layouts import Dataset
from desktop.ui.dialogs.base import Dialog
from desktop.ui.teach.projects import create_project, list_projects, make_unique_name
from desktop.ui.widgets.controls import Label, create_line_edit
from desktop.ui.widgets.layouts import create_row

MIN_WIDTH_PX = 480
MAX_NOTE_COUNT = 4
"""Keeps the dialog within a small screen."""


def _create_dataset_labels(dataset: Dataset) -> list[Label]:
    notes = list(dataset.notes[:MAX_NOTE_COUNT])
    if omitted_count := len(dataset.notes) - len(notes):
        notes.append(f"`sortsight teach` lists {omitted_count:,} more.")
    summary_label = Label(describe_class_counts(dataset.examples), wrap=True)
    return [summary_label, *(Label(note, "small", wrap=True) for note in notes)]


class ImportDialog(Dialog):
    """Preselects the project named `model_name` if it exists, else a new project."""

    project_selected = Signal(str)

    def __init__(self, parent: QWidget, model_name: str, dataset: Dataset) -> None:
        """The classes of `dataset`, and what it leaves out, are shown before anything is copied."""
        super().__init__(parent, "Teach from pictures", "Add examples", MIN_WIDTH_PX)
        project_names = list(list_projects())
        self.project_combo = QComboBox()
        self.project_combo.addItems(["A new model", *project_names])
        self.name_edit = create_line_edit("The new model’s name")
        self.name_edit.setText(make_unique_name(f"my-{model_name}"))
        self.dataset_labels = _create_dataset_labels(dataset)
        self.set_content(
            Label(
                "Copies of your pictures become examples. The originals stay.", "muted", wrap=True
            ),
            *self.dataset_labels,
            create_row(Label("Add to"), self.project_combo, self.name_edit),
        )
        self.project_combo.currentIndexChanged.connect(
            lambda: self.name_edit.setVisible(self.is_new_project)
        )
        if model_name in project_names:
            self.project_combo.setCurrentIndex(project_names.index(model_name) + 1)

    @property
    def is_new_project(self) -> bool:
        return self.project_combo.currentIndex() == 0

    def confirm(self) -> None:
        if self.is_new_project:
            project_name = create_project(self.name_edit.text()).name
        else:
            project_name = self.project_combo.currentText()
        self.accept()
        self.project_selected.emit(project_name)
