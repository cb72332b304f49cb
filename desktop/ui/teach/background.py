"""Turns the requests of the Folder and Camera pages into edits of a project, and teaches it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.metadata import Mode, ModelInfo
from desktop.engine.learning.base_model import can_extend_model, load_base_model
from desktop.engine.projects import planning
from desktop.engine.projects.config import ProjectConfig, load_config
from desktop.engine.projects.folder_corrections import FolderCorrection, list_folder_corrections
from desktop.engine.projects.importing import LabeledPath, sample_pseudo_labels
from desktop.engine.projects.state import read_project_state
from desktop.engine.projects.training import preload_encoder
from desktop.engine.projects.transaction import ProjectTransaction
from desktop.engine.review.prediction_table import PredictionTable
from desktop.ui.settings import get_model_key
from desktop.ui.teach import projects
from desktop.ui.teach.controller import TrainingController
from desktop.ui.teach.steps import ProjectEdit, TeachingSteps
from desktop.ui.teach.target_dialog import MAX_PSEUDO_LABELS_PER_CLASS, TargetChoice, TargetDialog
from desktop.ui.widgets.messages import Toast


@dataclass(frozen=True)
class ActiveModel:
    path: Path
    info: ModelInfo
    can_extend: bool


class BackgroundTeacher(QObject):
    image_reverted = Signal(object)
    """An array that was passed to `teach_image`, whose teaching has been undone."""

    def __init__(self, parent: QWidget, controller: TrainingController, toast: Toast) -> None:
        super().__init__(parent)
        self.steps = TeachingSteps(parent, controller, toast)
        self._widget, self._toast, self._write_queue = parent, toast, controller.write_queue
        self._model: ActiveModel | None = None
        controller.model_trained.connect(self._anticipate_model)
        self.steps.model_restored.connect(self._anticipate_model)

    def set_classifier(self, classifier: Classifier) -> None:
        self._model = ActiveModel(classifier.path, classifier.info, can_extend_model(classifier))

    def preload_base_model(self) -> None:
        """A failure is ignored, because the teaching that follows reports it."""
        if (model := self._model) is None:
            return
        project = projects.find_project(model.path)

        def load_model(_: object) -> None:
            if project:
                preload_encoder(project)
            elif model.can_extend:
                load_base_model(model.path)

        # Queued, so that a quick correction waits for this load instead of starting a second one.
        self._write_queue.enqueue(load_model, lambda _: None, lambda _: None)

    def teach_image(self, image: ImageArray, label: str) -> None:
        """`image` is an RGB crop."""
        if model := self._model:
            self._teach(
                model,
                [label],
                lambda transaction: transaction.add_image(image, label),
                on_undone=partial(self.image_reverted.emit, image),
            )

    def teach_snapshots(self, labeled_paths: list[LabeledPath]) -> None:
        if not (model := self._model) or not labeled_paths:
            return
        labels = [label for _, label in labeled_paths]

        def start_teaching(choice: TargetChoice) -> None:
            self._teach(
                model,
                labels,
                lambda transaction: transaction.add_examples(labeled_paths),
                is_own_set=choice.is_own_set,
            )

        self._choose_target(model, "snapshot", labels, [], start_teaching)

    def teach_corrections(self, table: PredictionTable) -> None:
        if (model := self._model) is None:
            return
        project = projects.find_project(model.path)

        def list_corrections(_: object) -> list[FolderCorrection]:
            config = load_config(project.name) if project else ProjectConfig()
            return list_folder_corrections(table, model.path.stem, config)

        def on_listed(corrections: list[FolderCorrection]) -> None:
            own = [item for item in corrections if not item.foreign_model_name]
            foreign = [item for item in corrections if item.foreign_model_name]
            if not corrections and project is None:
                self._toast.show_error("Correct some pictures first: press a label’s digit, or L.")
                return

            def start_teaching(choice: TargetChoice) -> None:
                selected = own + foreign if choice.includes_foreign else own

                def import_corrections(transaction: ProjectTransaction) -> None:
                    if choice.includes_pseudo_labels:
                        pseudo_labels = sample_pseudo_labels(table, MAX_PSEUDO_LABELS_PER_CLASS)
                        transaction.add_examples(pseudo_labels)
                    transaction.sync_corrections(selected)

                labels = [item.label for item in selected]
                self._teach(model, labels, import_corrections, is_own_set=choice.is_own_set)

            labels = [item.label for item in own]
            self._choose_target(model, "correction", labels, foreign, start_teaching)

        self._write_queue.enqueue(list_corrections, on_listed)

    def teach_names(self, names: list[str]) -> None:
        model_path = self._model.path if self._model else None
        project = projects.find_project(model_path) if model_path else None

        def can_reuse_project(_: object) -> bool:
            if project is None or not project.store.is_managed:
                return False
            return planning.can_replace_names(read_project_state(project), names)

        def start_teaching(can_reuse: bool) -> None:
            def open_transaction() -> ProjectTransaction:
                if project and can_reuse:
                    return self.steps.open_transaction(project)
                return _create_project("my-categories", planning.configure_names_project())

            self.steps.start_step(open_transaction, lambda t: t.set_names(names), model_path)

        self._write_queue.enqueue(can_reuse_project, start_teaching)

    def _anticipate_model(self, path: Path) -> None:
        """A correction that arrives while the window loads `path` is meant for that model."""
        if self._model:
            self._model = replace(self._model, path=path)

    def _choose_target(
        self,
        model: ActiveModel,
        noun: str,
        labels: Sequence[str],
        foreign: Sequence[FolderCorrection],
        on_chosen: Callable[[TargetChoice], object],
    ) -> None:
        """Ask only if the labels are ambiguous, or if the outcome needs an explanation."""
        assessment = planning.assess_labels(labels, model.info.labels)
        can_extend = model.can_extend or projects.find_project(model.path) is not None
        if not (assessment.is_ambiguous or foreign) and (can_extend or assessment.is_own_set):
            on_chosen(TargetChoice(assessment.is_own_set))
            return
        dialog = TargetDialog(
            self._widget, noun, model.path.stem, labels, foreign, assessment, can_extend=can_extend
        )
        dialog.choice_made.connect(on_chosen)
        dialog.open()

    def _teach(
        self,
        model: ActiveModel,
        labels: Sequence[str],
        edit: ProjectEdit,
        *,
        is_own_set: bool = False,
        on_undone: Callable[[], object] = lambda: None,
    ) -> None:
        """`labels` has one item per example that `edit` adds."""

        def open_transaction() -> ProjectTransaction:
            if not is_own_set and (project := projects.find_project(model.path)):
                return self.steps.open_transaction(project)
            key = get_model_key(model.path)
            config = (
                planning.configure_derived_project(key)
                if model.can_extend and not is_own_set
                else planning.configure_independent_project(key, model.info, labels)
            )
            if project := projects.find_untaught_project(config, labels if is_own_set else ()):
                return self.steps.open_transaction(project)
            name = "my-model" if is_own_set else f"my-{model.path.stem}"
            return _create_project(name, config, None if config.base_key else model.info.mode)

        needs_note = not (model.can_extend or is_own_set or projects.find_project(model.path))
        note = (
            f"{model.path.stem} cannot be extended, so this is a new model." if needs_note else ""
        )
        self.steps.start_step(open_transaction, edit, model.path, note, on_undone)


def _create_project(
    name: str, config: ProjectConfig, mode: Mode | None = None
) -> ProjectTransaction:
    project = projects.create_project(projects.make_unique_name(name), config, mode)
    return ProjectTransaction(project, is_new_project=True)
