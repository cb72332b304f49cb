"""Serializes the edits to projects and their teaching, for every page."""

import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from desktop.engine.learning.few_shot import FewShotResult
from desktop.engine.projects.project import Project
from desktop.engine.projects.state import ProjectState, read_project_state
from desktop.engine.projects.training import train_project
from desktop.engine.projects.transaction import ProjectTransaction
from desktop.ui.jobs import Job, JobQueue, ProgressReporter, format_error
from desktop.ui.teach import projects

type TrainingOutput = tuple[ProjectState, FewShotResult | None]


@dataclass(frozen=True)
class TrainingStatus:
    """With neither a result nor an error, a finished request lacked input: `state` says which."""

    project: Project
    is_running: bool = True
    completed_count: int = 0
    total_count: int = 0
    state: ProjectState | None = None
    result: FewShotResult | None = None
    error: str = ""
    activates_model: bool = True


class TrainingController(QObject):
    """One training runs at a time, after all queued edits. A request supersedes the one before."""

    status_changed = Signal()
    model_trained = Signal(Path)
    """The model should become the one in use."""
    project_edited = Signal(str)
    """The Teach page has queued an edit to the project of this name."""

    def __init__(self, parent: QObject, write_queue: JobQueue) -> None:
        super().__init__(parent)
        self.write_queue = write_queue
        self.status: TrainingStatus | None = None
        self._job = Job(self)
        # A superseded training runs on until its next progress report.
        self._training_lock = threading.Lock()
        self._request = object()

    @property
    def is_running(self) -> bool:
        return self.status is not None and self.status.is_running

    def get_status(self, project_name: str) -> TrainingStatus | None:
        return self.status if self.status and self.status.project.name == project_name else None

    def start_training(self, transaction: ProjectTransaction) -> None:
        """The model is committed through `transaction`, which can restore the previous one."""
        self._job.cancel()
        request = self._request = object()

        def start_job(_: None) -> None:
            if request is self._request:
                self._job.start(
                    lambda report_progress: self._train_model(transaction.project, report_progress),
                    lambda output: self._commit_model(transaction, *output),
                    on_error,
                    lambda count, total: self._update(completed_count=count, total_count=total),
                )

        def on_error(message: str) -> None:
            if request is self._request:
                self._update(is_running=False, error=message)

        self.write_queue.enqueue(lambda _: transaction.sync_corrections(), start_job, on_error)
        self.status = TrainingStatus(transaction.project)
        self.status_changed.emit()

    def reset_training(self, project_name: str) -> None:
        """Cancel the project's pending or running training, and discard its result or error."""
        if self.get_status(project_name):
            self._job.cancel()
            self.status, self._request = None, object()
            self.status_changed.emit()

    def notify_edit(self, project_name: str) -> None:
        self.project_edited.emit(project_name)
        self.reset_training(project_name)

    def cancel_activation(self) -> None:
        """The user has since chosen a model, so the running training only writes its file."""
        if self.is_running:
            self._update(activates_model=False)

    def _train_model(self, project: Project, report_progress: ProgressReporter) -> TrainingOutput:
        with self._training_lock:
            report_progress()
            state = read_project_state(project)
            if state.describe_missing_input():
                return state, None
            return state, train_project(project, state, report_progress)

    def _commit_model(
        self, transaction: ProjectTransaction, state: ProjectState, result: FewShotResult | None
    ) -> None:
        """Committing on the GUI thread orders it with cancellation, which discards this call."""
        if result:
            if not result.path.exists():
                projects.inherit_model_settings(transaction.project, state.config)
            try:
                transaction.commit_model(result.model_file)
            except OSError as error:
                self._update(is_running=False, error=format_error(error))
                return
            if self.status and self.status.activates_model:
                self.model_trained.emit(result.path)
        self._update(is_running=False, state=state, result=result)

    def _update(self, **changes: Any) -> None:
        if self.status:
            self.status = replace(self.status, **changes)
            self.status_changed.emit()
