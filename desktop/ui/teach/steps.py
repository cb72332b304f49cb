"""A step of background teaching: an edit, the training after it, its toast and its undo."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from desktop.engine.common.errors import SortsightError
from desktop.engine.projects.config import load_config
from desktop.engine.projects.project import Project, find_base_model
from desktop.engine.projects.state import ProjectState
from desktop.engine.projects.transaction import ProjectTransaction
from desktop.ui.dialogs.text_encoder import require_text_encoder
from desktop.ui.jobs import format_error
from desktop.ui.teach.controller import TrainingController, TrainingStatus
from desktop.ui.teach.summaries import format_outcome, format_progress
from desktop.ui.widgets.messages import MessageAction, Toast

type ProjectEdit = Callable[[ProjectTransaction], object]
"""Runs on a worker thread."""


@dataclass(frozen=True)
class Step:
    transaction: ProjectTransaction
    previous_model_path: Path | None
    note: str
    undo_callbacks: list[Callable[[], object]] = field(default_factory=list)


class TeachingSteps(QObject):
    """The latest step can be undone. Edits that arrive while it is being taught join it."""

    model_restored = Signal(Path)
    project_changed = Signal(str)
    """The project of this name was created, edited or deleted."""
    examples_requested = Signal()
    undo_available = Signal(bool)

    def __init__(self, parent: QWidget, controller: TrainingController, toast: Toast) -> None:
        super().__init__(parent)
        self._widget, self._controller, self._toast = parent, controller, toast
        self._step: Step | None = None
        self._progress_text = ""
        """Empty unless the step is being taught."""
        self._outcome_text = ""
        controller.status_changed.connect(self._show_status)
        controller.project_edited.connect(self._on_project_edited)

    def open_transaction(self, project: Project) -> ProjectTransaction:
        if self._step and self._progress_text and self._step.transaction.project == project:
            return self._step.transaction
        return ProjectTransaction(project)

    def start_step(
        self,
        open_transaction: Callable[[], ProjectTransaction],
        edit: ProjectEdit,
        model_path: Path | None,
        note: str = "",
        on_undone: Callable[[], object] = lambda: None,
    ) -> None:
        """`model_path` is the model in use. `note` precedes the outcome in the toast."""

        def on_error(message: str) -> None:
            # The action holds the only copy of a live crop.
            retry = partial(self.start_step, open_transaction, edit, model_path, note, on_undone)
            self._toast.show_error(f"Not saved. {message}", [("Try again", retry)])

        def on_edit_failed(message: str) -> None:
            self._controller.reset_training(transaction.project.name)
            on_error(message)

        try:
            transaction = open_transaction()
        except (SortsightError, OSError) as error:
            on_error(format_error(error))
            return
        step = self._step
        if step is None or step.transaction is not transaction:
            step = Step(transaction, model_path, note)
            self._set_step(step)
        step.undo_callbacks.append(on_undone)
        self._controller.write_queue.enqueue(
            lambda _: edit(transaction),
            lambda _: self.project_changed.emit(transaction.project.name),
            on_edit_failed,
        )
        self._start_training(transaction)

    def undo_step(self) -> None:
        if (step := self._step) is None:
            return
        transaction, model_path = step.transaction, step.previous_model_path

        def on_reverted(_: None) -> None:
            for callback in reversed(step.undo_callbacks):
                callback()
            message = "Undone."
            if transaction.has_new_model and model_path:
                self.model_restored.emit(model_path)
                message += f" “{model_path.stem}” is in use, as it was before."
            self._toast.show_message(message)
            self.project_changed.emit(transaction.project.name)

        self._set_step(None)
        self._controller.reset_training(transaction.project.name)
        self._controller.write_queue.enqueue(lambda _: transaction.revert(), on_reverted)

    def _set_step(self, step: Step | None) -> None:
        self._step, self._progress_text = step, ""
        self.undo_available.emit(step is not None)

    def _start_training(self, transaction: ProjectTransaction) -> None:
        self._progress_text = format_progress(TrainingStatus(transaction.project))
        self._toast.show_progress(self._progress_text, [("Cancel", self.undo_step)])
        self._controller.start_training(transaction)

    def _on_project_edited(self, project_name: str) -> None:
        """Reverting would discard the later work on the Teach page."""
        if self._step and self._step.transaction.project.name == project_name:
            if self._toast.text_label.text() in (self._progress_text, self._outcome_text):
                self._toast.hide()
            self._set_step(None)

    def _show_status(self) -> None:
        if (step := self._step) is None or not self._progress_text:
            return
        name = step.transaction.project.name
        status, previous_text = self._controller.get_status(name), self._progress_text
        self._progress_text = format_progress(status) if status and status.is_running else ""
        if self._progress_text:
            self._toast.replace_text(previous_text, self._progress_text)
        elif status:
            self._show_outcome(step, status)
        else:
            self._outcome_text = f"“{name}” was not taught. Its examples are on the Teach page."
            self._toast.show_message(self._outcome_text, [("Undo", self.undo_step)])

    def _show_outcome(self, step: Step, status: TrainingStatus) -> None:
        message = " ".join(filter(None, (step.note, format_outcome(step.transaction, status))))
        self._outcome_text = message
        state, undo_action = status.state, ("Undo", self.undo_step)
        if state and state.is_same_as_base:
            if status.activates_model:
                base_path = find_base_model(status.project.name, state.config.base_key)
                self.model_restored.emit(base_path)
            self._toast.show_message(message)
        elif state and status.result and not state.omitted_classes:
            self._toast.show_message(message, [undo_action])
        else:
            self._toast.show_error(message, [self._get_remedy(step, state), undo_action])

    def _get_remedy(self, step: Step, state: ProjectState | None) -> MessageAction:
        def use_names() -> None:
            self.start_step(lambda: step.transaction, ProjectTransaction.enable_names, None)

        def retry_training() -> None:
            start_training = partial(self._start_training, step.transaction)
            if load_config(step.transaction.project.name).uses_names:
                require_text_encoder(self._widget, start_training)
            else:
                start_training()

        if state is None:
            return "Try again", retry_training
        if state.omitted_classes and len(state.example_counts) > 1:
            return "Use names…", partial(require_text_encoder, self._widget, use_names)
        return "Show examples", self.examples_requested.emit
