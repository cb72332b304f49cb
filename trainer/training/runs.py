"""A classifier's training run, and the schema of its run.json."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from msgspec import field

from desktop.engine.data.layouts import Example
from desktop.engine.data.split_names import Split
from trainer.command_lines import format_trainer_command
from trainer.data.splits import Splits
from trainer.storage.documents import Document, read_document, write_document
from trainer.tasks.recipes import Kind, Recipe
from trainer.training.run_directory import RunDirectory
from trainer.training.run_options import RunOptions


class RunDocument(Document, frozen=True, kw_only=True):
    """run.json."""

    task_name: str = field(name="task")
    recipe: Recipe = field(name="recipe")
    seed: int = field(name="seed")
    data_directories: tuple[str, ...] = field(name="data")
    labels: tuple[str, ...] = field(name="labels")
    warnings: tuple[str, ...] = field(name="notes")
    examples: tuple[tuple[str, str, Split | None], ...] = field(name="examples")
    """Path, label and split."""
    validation_directories: tuple[str, ...] = field(name="validation", default=())
    negative_directories: tuple[str, ...] = field(name="negatives", default=())
    negative_paths: tuple[str, ...] = field(name="negative_images", default=())


@dataclass(frozen=True)
class Run:
    """Everything that determines the result of training."""

    directory: RunDirectory
    task_name: str
    recipe: Recipe
    seed: int
    data_directories: tuple[Path, ...]
    splits: Splits
    validation_directories: tuple[Path, ...] = ()
    negative_directories: tuple[Path, ...] = ()

    @classmethod
    def create(cls, task_name: str, recipe: Recipe, options: RunOptions, splits: Splits) -> Self:
        document = RunDocument(
            task_name=task_name,
            recipe=recipe,
            seed=options.seed or 0,
            data_directories=tuple(map(str, options.data_directories)),
            labels=splits.labels,
            warnings=splits.warnings,
            examples=tuple(
                (str(example.path), example.label, example.split) for example in splits.examples
            ),
            validation_directories=tuple(map(str, options.validation_directories)),
            negative_directories=tuple(map(str, options.negative_directories)),
            negative_paths=tuple(map(str, splits.negative_paths)),
        )
        directory = RunDirectory.create(_format_directory_prefix(task_name, recipe.kind))
        write_document(directory.config_path, document)
        return cls.load(directory)

    @classmethod
    def load(cls, directory: RunDirectory) -> Self:
        document = read_document(directory.config_path, RunDocument)
        examples = (Example(Path(path), label, split) for path, label, split in document.examples)
        negative_paths = tuple(map(Path, document.negative_paths))
        return cls(
            directory,
            document.task_name,
            document.recipe,
            document.seed,
            tuple(map(Path, document.data_directories)),
            Splits(document.labels, tuple(examples), document.warnings, negative_paths),
            tuple(map(Path, document.validation_directories)),
            tuple(map(Path, document.negative_directories)),
        )

    @classmethod
    def find_latest(cls, task_name: str, kind: Kind, *, finished: bool) -> Self | None:
        prefix = _format_directory_prefix(task_name, kind)
        directory = RunDirectory.find_latest(prefix, finished=finished)
        return cls.load(directory) if directory else None

    @property
    def options(self) -> RunOptions:
        recipe, has_gradients = self.recipe, not self.recipe.is_ridge_only
        return RunOptions(
            self.data_directories,
            recipe.epoch_count,
            self.seed,
            self.negative_directories,
            self.validation_directories,
            recipe.learning_rate if has_gradients else None,
            recipe.batch_size if has_gradients else None,
        )

    @property
    def reproduce_command(self) -> str:
        return self._format_command(*self.options.format_arguments())

    @property
    def resume_command(self) -> str:
        return self._format_command("--resume")

    def _format_command(self, *options: str) -> str:
        return format_trainer_command("train", self.task_name, "--kind", self.recipe.kind, *options)


def _format_directory_prefix(task_name: str, kind: Kind) -> str:
    return f"{task_name}-{kind}"
