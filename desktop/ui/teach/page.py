"""The Teach page: a project's class list, beside the example recorder and the training panel."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QStackedWidget

from desktop.engine.data.layouts import Dataset, LabelSource
from desktop.engine.projects.importing import list_labeled_paths
from desktop.engine.projects.planning import record_class_names
from desktop.engine.projects.state import MIN_CLASS_COUNT
from desktop.engine.projects.transaction import ProjectTransaction
from desktop.ui.dialogs.base import NameDialog
from desktop.ui.dialogs.files import open_in_file_manager
from desktop.ui.dialogs.text_encoder import require_text_encoder
from desktop.ui.settings import edit_settings, load_settings
from desktop.ui.teach import projects
from desktop.ui.teach.class_list import ClassList
from desktop.ui.teach.controller import TrainingController
from desktop.ui.teach.dataset_reader import DatasetReader
from desktop.ui.teach.import_dialog import ImportDialog
from desktop.ui.teach.project_editor import ProjectEditor
from desktop.ui.teach.recorder import ExampleRecorder
from desktop.ui.teach.training_panel import TrainingPanel
from desktop.ui.widgets.controls import Button, ElidedLabel, add_shortcut
from desktop.ui.widgets.layouts import create_column, create_frame, create_row
from desktop.ui.widgets.messages import MessageAction, MessagePanel, Toast
from desktop.ui.widgets.text import escape_mnemonics, format_count

# The side panel scales with the page's width. The minimum fits its buttons, and the maximum
# leaves the rest of a wide screen to the examples.
SIDE_WIDTH_FRACTION = 0.3
MIN_SIDE_WIDTH_PX, MAX_SIDE_WIDTH_PX = 320, 560


class TeachPage(QStackedWidget):
    live_requested = Signal()
    folder_page_requested = Signal()

    def __init__(self, controller: TrainingController, toast: Toast) -> None:
        super().__init__()
        self._controller = controller
        self.editor = ProjectEditor(self, controller, toast)
        self.class_list, self.recorder = ClassList(self.editor, toast), ExampleRecorder()
        self.training_panel = TrainingPanel()
        self.dataset_reader = DatasetReader(self, toast)
        self._project_actions: list[MessageAction] = [
            ("New model…", self.prompt_for_new_project),
            ("Open a folder of examples…", self.dataset_reader.choose_directory),
            ("Import a zip or CSV…", self.dataset_reader.choose_file),
        ]
        self.start_panel = MessagePanel()
        self.start_panel.show_message(
            "Teach a model of your own",
            "Name your classes, and record or drop a few examples of each, or add to a model "
            "that you have. Teaching takes seconds, and no picture leaves this computer.",
            self._project_actions,
            "teach",
        )
        self._build_layout()
        self._connect_signals()

    def _build_layout(self) -> None:
        self.title_label, self.count_label = ElidedLabel(role="title"), ElidedLabel(role="muted")
        self._project_menu = QMenu(self)
        menu_button = Button("Other models", icon="chevron")
        menu_button.setMenu(self._project_menu)
        files_button = Button("Show files", self._show_project_directory, icon="folder")
        title_column = create_column(self.title_label, self.count_label, spacing=1)
        header_row = create_row(title_column, files_button, menu_button, spacing=6)
        header_row.setStretch(0, 1)
        header_row.setContentsMargins(0, 0, 8, 0)
        main_column = create_column(header_row, self.class_list, spacing=14)
        main_column.setContentsMargins(20, 12, 10, 0)
        side_column = create_column(self.recorder, self.training_panel, spacing=12, margin=16)
        side_column.setStretch(1, 1)
        self._side_frame = create_frame(side_column, "side")
        self._project_frame = create_frame(create_row(main_column, self._side_frame, spacing=0))
        self.addWidget(self.start_panel)
        self.addWidget(self._project_frame)

    def _connect_signals(self) -> None:
        self._project_menu.aboutToShow.connect(self._populate_project_menu)
        self.dataset_reader.editable_directory_selected.connect(self._open_directory)
        self.dataset_reader.dataset_selected.connect(self._confirm_dataset_import)
        self.dataset_reader.dataset_dropped.connect(self._on_dataset_dropped)
        self._controller.status_changed.connect(self._on_status_changed)
        self.editor.state_changed.connect(self._update_display)
        self.editor.labels_invalidated.connect(self.recorder.stop_recording)
        self.class_list.record_toggled.connect(self.recorder.toggle_recording)
        self.recorder.image_captured.connect(self.editor.add_image)
        self.recorder.state_changed.connect(self._on_recorder_state_changed)
        self.training_panel.teach_button.clicked.connect(self.start_training)
        self.training_panel.cancel_button.clicked.connect(
            lambda: self._controller.reset_training(self.project_name)
        )
        self.training_panel.live_button.clicked.connect(self.live_requested)
        self.training_panel.folder_button.clicked.connect(self.folder_page_requested)
        self.training_panel.mode_combo.activated.connect(self._on_mode_changed)
        add_shortcut(self.training_panel.teach_button, "Ctrl+T", self.start_training)

    @property
    def project_name(self) -> str:
        return self.editor.project.name if self.editor.project else ""

    def open_project(self, name: str, directory: Path | None = None) -> None:
        """`directory` defaults to the example directory that is registered for `name`."""
        project = projects.get_project(name, directory)
        with edit_settings() as settings:
            settings.teach_project = name
        self.recorder.stop_recording()
        self.title_label.setText(name)
        self.training_panel.select_mode(project.mode or "items")
        self.recorder.preview.set_region(None)
        self.editor.set_project(project)
        self.setCurrentWidget(self._project_frame)

    def follow_project(self, name: str) -> None:
        """Another page has created, edited or deleted this project. It is the next one shown."""
        with edit_settings() as settings:
            settings.teach_project = name
        if self.isVisible():
            self._reload_project()
        else:
            self.editor.set_project(None)

    def prompt_for_new_project(self) -> None:
        def create_project(name: str) -> None:
            self.open_project(projects.create_project(name).name)
            self.class_list.add_classes(MIN_CLASS_COUNT)

        hint = "It will be in the list of models under this name."
        initial_name = projects.make_unique_name("my-model")
        NameDialog(self, "New model", hint, initial_name, create_project).open()

    def import_dropped_paths(self, paths: Sequence[Path]) -> None:
        """Import paths that were dropped outside any class card. Only data sets give labels."""
        self.dataset_reader.read_dropped_paths(paths)

    def start_training(self) -> None:
        if (project := self.editor.project) is None:
            return
        self.recorder.stop_recording()
        self.setFocus()  # Commits a class name that is still being edited.

        def start_training() -> None:
            self.editor.edit_config(partial(record_class_names, project=project))
            current_project = projects.get_project(project.name, project.directory)
            self._controller.start_training(ProjectTransaction(current_project))

        if self.editor.state.named_labels:
            require_text_encoder(self.window(), start_training)
        else:
            start_training()

    def showEvent(self, event: QShowEvent) -> None:
        self.setFocus()
        self._reload_project()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # Minimizing the window is spontaneous; a page change is not.
            self.recorder.stop_camera()

    def resizeEvent(self, event: QResizeEvent) -> None:
        width_px = max(round(SIDE_WIDTH_FRACTION * self.width()), MIN_SIDE_WIDTH_PX)
        self._side_frame.setFixedWidth(min(width_px, MAX_SIDE_WIDTH_PX))
        self.recorder.fit_preview(self._side_frame.width(), self.height())

    def _reload_project(self) -> None:
        if self.editor.project and self.editor.project.directory.is_dir():
            self.editor.reload_state()
        elif project_names := list(projects.list_projects()):
            last_name = load_settings().teach_project
            self.open_project(last_name if last_name in project_names else project_names[0])
        else:
            self.editor.set_project(None)
            self.setCurrentWidget(self.start_panel)

    def _open_directory(self, directory: Path) -> None:
        self.open_project(projects.register_directory(directory), directory)

    def _on_dataset_dropped(self, dataset: Dataset, name: str) -> None:
        is_plain = dataset.label_sources == {LabelSource.DIRECTORIES} and not dataset.notes
        if self.project_name and is_plain:
            self.editor.import_examples(partial(list_labeled_paths, dataset))
        else:
            self._confirm_dataset_import(dataset, self.project_name or name)

    def _confirm_dataset_import(self, dataset: Dataset, model_name: str) -> None:
        def start_import(project_name: str) -> None:
            self.open_project(project_name)
            self.editor.import_examples(partial(list_labeled_paths, dataset))

        dialog = ImportDialog(self.window(), model_name, dataset)
        dialog.project_selected.connect(start_import)
        dialog.open()

    def _populate_project_menu(self) -> None:
        menu = self._project_menu
        menu.clear()
        for name in projects.list_projects():
            action = menu.addAction(escape_mnemonics(name), partial(self.open_project, name))
            action.setCheckable(True)
            action.setChecked(name == self.project_name)
        menu.addSeparator()
        for text, callback in self._project_actions:
            menu.addAction(text, callback)

    def _show_project_directory(self) -> None:
        if self.editor.project:
            open_in_file_manager(self.editor.project.directory)

    def _on_mode_changed(self) -> None:
        projects.set_mode(self.project_name, self.training_panel.selected_mode)
        self._controller.notify_edit(self.project_name)

    def _on_status_changed(self) -> None:
        self._update_display()
        status = self._controller.get_status(self.project_name)
        if status and not status.is_running:
            self.editor.reload_state()  # Teaching takes out the examples of removed corrections.

    def _on_recorder_state_changed(self) -> None:
        for card in self.class_list.cards.values():
            card.show_recording_state(card.label == self.recorder.recording_label)

    def _update_display(self) -> None:
        if (project := self.editor.project) is None:
            return
        state, status = self.editor.state, self._controller.get_status(project.name)
        result = status.result if status else None
        scores = {score.label: score for score in result.scores.classes} if result else {}
        labels = state.own_classes | state.inherited_classes
        for name, card in self.class_list.cards.items():
            card.show_score(scores.get(labels.get(name, name)))
        example_count = sum(map(len, state.examples.values()))
        self.count_label.setText(
            format_count(example_count, "example") if example_count else "No examples yet"
        )
        panel = self.training_panel
        panel.mode_combo.setVisible(not state.config.base_key)
        if status and status.is_running:
            panel.show_progress(status.completed_count, status.total_count)
        elif status and status.state and result:
            panel.select_mode(result.mode)
            panel.show_result(result, status.state, is_active=status.activates_model)
        elif status and status.error:
            panel.show_failure(status.error)
        else:
            panel.show_readiness(state, has_model=project.model_path.exists())
