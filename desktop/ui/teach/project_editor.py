"""Queues the Teach page's edits to the open project, reports them, and undoes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from desktop.engine.common.arrays import ImageArray
from desktop.engine.data.layouts import NOTHING_DIRECTORY
from desktop.engine.imaging.discovery import find_images
from desktop.engine.projects.config import load_config, save_config
from desktop.engine.projects.example_store import REMOVED_DIRECTORY, ExampleStore, PathMoves
from desktop.engine.projects.importing import LabeledPath, import_images
from desktop.engine.projects.project import Project
from desktop.engine.projects.state import ProjectState, read_project_state
from desktop.ui.jobs import Job, ProgressReporter
from desktop.ui.teach.controller import TrainingController
from desktop.ui.teach.setup_panel import ConfigEdit
from desktop.ui.teach.summaries import format_import_summary
from desktop.ui.widgets.messages import Toast
from desktop.ui.widgets.text import format_count

type StoreEdit[T] = Callable[[ExampleStore, ProgressReporter], T]
"""A modification of an example store. It runs on a worker thread."""

MAX_CLASS_COUNT = 500
"""Each class has its own widgets, which are created on the GUI thread."""


@dataclass(frozen=True, eq=False)
class UndoEntry:
    project: Project
    moves: PathMoves


class ProjectEditor(QObject):
    state_changed = Signal()
    paths_changed = Signal()
    """Files have moved, so a path may now hold another image."""
    labels_invalidated = Signal()
    """A class is being renamed or removed, or an edit has failed. Recording must stop."""
    edit_failed = Signal()

    def __init__(self, parent: QObject, controller: TrainingController, toast: Toast) -> None:
        super().__init__(parent)
        self.project: Project | None = None
        self.state = ProjectState()
        self._controller, self._toast, self._listing_job = controller, toast, Job(self)
        self._undo_stack: list[UndoEntry] = []

    def set_project(self, project: Project | None) -> None:
        self.project, self._undo_stack = project, []
        self._listing_job.cancel()
        self.paths_changed.emit()
        self._set_state(ProjectState())
        self.reload_state()

    def reload_state(self) -> None:
        if project := self.project:
            self._listing_job.start(
                lambda _: read_project_state(project), self._set_state, self._toast.show_error
            )

    def edit_config(self, edit: ConfigEdit) -> None:
        if project := self.project:
            self._enqueue_edit(
                lambda *_: save_config(project.name, edit(load_config(project.name)))
            )

    def add_classes(self, class_count: int, on_added: Callable[[list[str]], object]) -> None:
        self._enqueue_edit(
            lambda store, _: [store.add_class() for _ in range(class_count)], on_added
        )

    def rename_class(self, label: str, new_label: str, on_renamed: Callable[[str], object]) -> None:
        self.labels_invalidated.emit()
        self._listing_job.cancel()
        self._undo_stack.clear()  # Its paths contain the old name.
        self._enqueue_edit(lambda store, _: store.rename_class(label, new_label), on_renamed)

    def add_image(self, label: str, image: ImageArray) -> None:
        """Save an RGB `image`. Several arrive per second, so the store is not listed again."""
        if (project := self.project) is None:
            return

        def on_saved(path: Path) -> None:
            if self._listing_job.is_running:  # That listing may predate `path`.
                self.reload_state()
            elif project is self.project:
                examples = self.state.examples
                paths = [*examples.get(label, ()), path]
                self._set_state(replace(self.state, examples=examples | {label: paths}))

        self._controller.write_queue.enqueue(
            lambda _: project.store.add_image(label, image), on_saved, self._on_edit_failed
        )
        self._controller.notify_edit(project.name)

    def import_examples(self, find_labeled_paths: Callable[[], list[LabeledPath]]) -> None:
        """`find_labeled_paths` is called on a worker thread."""

        def run_import(store: ExampleStore, report: ProgressReporter) -> tuple[str, PathMoves]:
            moves: PathMoves = []
            counts = import_images(store, find_labeled_paths(), lambda _: report(), moves)
            return format_import_summary(counts), moves

        self._toast.show_message("Adding examples…")
        self._enqueue_undoable_edit(run_import)

    def import_into_class(self, label: str, paths: Sequence[Path]) -> None:
        self.import_examples(lambda: [(path, label) for path in find_images(paths)])

    def move_examples(self, paths: Sequence[Path], label: str) -> None:
        message = f"Moved {format_count(len(paths), 'example')} to {_describe_class(label)}."
        self._enqueue_undoable_edit(lambda store, _: (message, store.move_examples(paths, label)))

    def remove_examples(self, paths: Sequence[Path]) -> None:
        message = f"Set aside {format_count(len(paths), 'example')} in {REMOVED_DIRECTORY}."
        self._enqueue_undoable_edit(lambda store, _: (message, store.remove_paths(paths)))

    def remove_class(self, label: str) -> None:
        self.labels_invalidated.emit()
        message = f"Set aside {_describe_class(label)} in {REMOVED_DIRECTORY}."
        self._enqueue_undoable_edit(lambda store, _: (message, store.remove_class(label)))

    def undo_last_edit(self) -> None:
        if self._undo_stack:
            self._undo_edit(self._undo_stack[-1])

    def _undo_edit(self, entry: UndoEntry) -> None:
        def on_restored(_: None) -> None:
            self.paths_changed.emit()
            self._toast.show_message("Undone.")

        self._undo_stack = [other for other in self._undo_stack if other is not entry]
        self._enqueue_edit(
            lambda store, _: store.restore_paths(entry.moves), on_restored, entry.project
        )

    def _enqueue_undoable_edit(self, edit: StoreEdit[tuple[str, PathMoves]]) -> None:
        """`edit` returns a message for the user, and its changes."""
        project = self.project  # Another project may be open when the user clicks Undo.

        def on_edited(result: tuple[str, PathMoves]) -> None:
            message, moves = result
            if not (project and moves):
                self._toast.show_message(message)
                return
            entry = UndoEntry(project, moves)
            if project is self.project:
                self._undo_stack.append(entry)
            self.paths_changed.emit()
            self._toast.show_message(message, [("Undo", partial(self._undo_edit, entry))])

        self._enqueue_edit(edit, on_edited)

    def _enqueue_edit[T](
        self,
        edit: StoreEdit[T],
        on_success: Callable[[T], object] | None = None,
        project: Project | None = None,
    ) -> None:
        """Apply `edit` to `project` (default: the open one), and then reload the state."""

        def on_edited(result: T) -> None:
            if on_success:
                on_success(result)
            self.reload_state()

        if target := project or self.project:
            self._controller.write_queue.enqueue(
                lambda reporter: edit(target.store, reporter), on_edited, self._on_edit_failed
            )
            self._controller.notify_edit(target.name)

    def _on_edit_failed(self, message: str) -> None:
        self._toast.show_error(message)
        self.labels_invalidated.emit()
        self.edit_failed.emit()
        self.reload_state()

    def _set_state(self, state: ProjectState) -> None:
        if len(state.examples) > MAX_CLASS_COUNT:
            self._toast.show_error(
                f"This directory has {len(state.examples):,} classes, and the window's maximum is "
                f"{MAX_CLASS_COUNT}. Use the `sortsight teach` command."
            )
            state = replace(state, examples={})
        self.state = state
        self.state_changed.emit()


def _describe_class(label: str) -> str:
    return "the empty scene" if label == NOTHING_DIRECTORY else f"“{label}”"
