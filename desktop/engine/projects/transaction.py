"""Edits to a project that are undone as one step, together with the model taught from them."""

import secrets
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from copy import replace
from pathlib import Path

from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.file_names import make_directory_name
from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.common.label_directories import LabelDirectories
from desktop.engine.common.staged_file import StagedFile
from desktop.engine.data.labels import match_class_names
from desktop.engine.data.layouts import NOTHING_DIRECTORY
from desktop.engine.projects.config import (
    ImportedCorrection,
    ProjectConfig,
    get_config_path,
    load_config,
    save_config,
)
from desktop.engine.projects.example_store import ExampleStore, PathMoves
from desktop.engine.projects.folder_corrections import (
    FolderCorrection,
    find_changed_corrections,
    get_related_model_names,
)
from desktop.engine.projects.importing import ImportCounts, LabeledPath, import_images
from desktop.engine.projects.planning import select_name_learning
from desktop.engine.projects.project import Project


class ProjectTransaction:
    """Each edit is written at once. Calls must not overlap."""

    def __init__(self, project: Project, *, is_new_project: bool = False) -> None:
        self.project = project
        self.counts = ImportCounts()
        self.removed_count = 0
        """Examples that left the project, with their correction or their class."""
        self.has_new_model = False
        self.is_new_project = is_new_project
        self._moves: PathMoves = []
        self._previous_config: ProjectConfig | None = None
        self._backup_path = project.model_path.with_name(f".{secrets.token_hex(6)}.undo")
        weakref.finalize(self, self._backup_path.unlink, missing_ok=True)

    def add_examples(self, labeled_paths: Iterable[LabeledPath]) -> None:
        first_index, labeled_paths = len(self._moves), list(labeled_paths)
        config = load_config(self.project.name)
        labels = {label for _, label in labeled_paths if make_directory_name(label) != label}
        if new_labels := sorted(labels.difference(config.spellings)):
            self._save_config(replace(config, spellings=(*config.spellings, *new_labels)))
        self.counts += import_images(self.project.store, labeled_paths, moves=self._moves)
        self._remove_emptied_classes(self._moves[first_index:])

    def add_image(self, image: ImageArray, label: str) -> None:
        """Add an RGB image. If it is already an example, it moves to the class `label`."""
        with tempfile.TemporaryDirectory() as directory:
            self.add_examples([(ExampleStore(Path(directory)).add_image("image", image), label)])

    def sync_corrections(self, corrections: Sequence[FolderCorrection] = ()) -> None:
        """Import `corrections`, and follow the changes to those that were imported before.

        An unchanged one is skipped, so an example that was since moved or removed stays so.
        """
        config = load_config(self.project.name)
        imported = dict(config.corrections)
        labels = find_changed_corrections(
            imported, get_related_model_names(self.project.name, config)
        )
        for correction in corrections:
            labels[correction.digest] = correction.label
            if (known := imported.get(correction.digest)) and known.label == correction.label:
                del labels[correction.digest]
        if not labels:
            return
        examples = _find_examples(self.project.store, labels)
        sources = {correction.digest: correction.path for correction in corrections}
        labeled_paths, withdrawn_paths = [], []
        for digest, label in labels.items():
            path, previous_label = examples.get(digest, (None, None))
            if known := imported.pop(digest, None):
                previous_label = known.previous_label
            if label:
                imported[digest] = ImportedCorrection(label, previous_label)
            if (source := sources.get(digest, path)) and (target := label or previous_label):
                labeled_paths.append((source, target))
            elif path:
                withdrawn_paths.append(path)
        self.add_examples(labeled_paths)
        self._remove_examples(withdrawn_paths)
        self._save_config(replace(load_config(self.project.name), corrections=imported))

    def set_names(self, labels: Sequence[str]) -> None:
        """Make `labels` the project's classes. Other classes are removed with their examples."""
        store = self.project.store
        examples = store.list_examples()
        matches = match_class_names(examples, labels)
        for class_name in examples.keys() - {*matches, NOTHING_DIRECTORY}:
            self._moves += store.remove_class(class_name)
            self.removed_count += len(examples[class_name])
        directories, new_labels = LabelDirectories(labels), set(labels) - set(matches.values())
        for label in new_labels:
            store.ensure_class_directory(directories.get_name(label), self._moves)
        config = load_config(self.project.name)
        # A class that returns has no examples, so its corrections must be imported again.
        imported = {
            k: item for k, item in config.corrections.items() if item.label not in new_labels
        }
        self._save_config(replace(config, labels=tuple(labels), corrections=imported))

    def enable_names(self) -> None:
        self._save_config(select_name_learning(load_config(self.project.name), True))

    def commit_model(self, model_file: StagedFile) -> None:
        """The replaced model is retained until this object is garbage collected."""
        needs_backup = not self.has_new_model and model_file.path.exists()
        if needs_backup:
            model_file.path.replace(self._backup_path)
        try:
            model_file.commit()
        except OSError:
            if needs_backup:
                self._backup_path.replace(model_file.path)
            raise
        self.has_new_model = True

    def revert(self) -> None:
        """A project that was created for this transaction is deleted, unless it has more in it."""
        project = self.project
        project.store.restore_paths(self._moves)
        if self._previous_config:
            save_config(project.name, self._previous_config)
        if self._backup_path.exists():
            self._backup_path.replace(project.model_path)
        elif self.has_new_model:
            project.model_path.unlink(missing_ok=True)
        if self.is_new_project and not project.store.list_examples():
            shutil.rmtree(project.directory)
            get_config_path(project.name).unlink(missing_ok=True)

    def _save_config(self, config: ProjectConfig) -> None:
        self._previous_config = self._previous_config or load_config(self.project.name)
        save_config(self.project.name, config)

    def _remove_examples(self, paths: Sequence[Path]) -> None:
        moves = self.project.store.remove_paths(paths)
        self._moves += moves
        self.removed_count += len(paths)
        self._remove_emptied_classes(moves)

    def _remove_emptied_classes(self, moves: PathMoves) -> None:
        """A mistyped label would otherwise remain as a class that is learned from its name."""
        directories = {original.parent for original, _ in moves if original}
        typed_labels = load_config(self.project.name).labels
        typed_names = match_class_names((path.name for path in directories), typed_labels)
        self._moves += self.project.store.remove_paths(
            path for path in directories if path.name not in typed_names and not any(path.iterdir())
        )


def _find_examples(store: ExampleStore, digests: Collection[str]) -> dict[str, LabeledPath]:
    examples = {}
    for class_name, paths in store.list_examples().items():
        for path in paths:
            with suppress(OSError):
                if (digest := compute_file_digest(path)) in digests:
                    examples[digest] = path, class_name
    return examples
