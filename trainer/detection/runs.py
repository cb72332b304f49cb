"""A detector's training run, and the schemas of its run.json and history.json."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from msgspec import Struct, field

from desktop.engine.data.split_names import Split
from trainer.command_lines import format_trainer_command
from trainer.data.yolo import Corners
from trainer.detection.datasets import DetectionExample, split_examples
from trainer.detection.recipe import DetectorRecipe, DetectorTask
from trainer.storage.documents import Document, read_document, write_document
from trainer.training.run_directory import RunDirectory
from trainer.training.run_options import RunOptions


class DetectorRunDocument(Document, frozen=True, kw_only=True):
    """run.json."""

    task_name: str = field(name="task")
    recipe: DetectorRecipe = field(name="recipe")
    seed: int = field(name="seed")
    data_directories: tuple[str, ...] = field(name="data")
    negative_directories: tuple[str, ...] = field(name="negatives")
    validation_directories: tuple[str, ...] = field(name="validation")
    warnings: tuple[str, ...] = field(name="notes")
    examples: tuple[tuple[str, tuple[Corners, ...] | None, int, bool, Split | None], ...] = field(
        name="examples"
    )
    """Path, boxes, data set index, whether it is a negative, and split."""


class DetectorEpochMetrics(Struct, frozen=True, kw_only=True):
    epoch: int = field(name="number")
    train_loss: float = field(name="train_loss")
    val_average_precision: float = field(name="val_average_precision")
    elapsed_s: float = field(name="elapsed_s")
    """Cumulative, across resumptions."""


@dataclass(frozen=True)
class DetectorRun:
    directory: RunDirectory
    document: DetectorRunDocument

    @classmethod
    def create(cls, task: DetectorTask, options: RunOptions) -> Self:
        examples, warnings = split_examples(options)
        document = DetectorRunDocument(
            task_name=task.name,
            recipe=options.override_recipe(task.recipe),
            seed=options.seed or 0,
            data_directories=tuple(map(str, options.data_directories)),
            negative_directories=tuple(map(str, options.negative_directories)),
            validation_directories=tuple(map(str, options.validation_directories)),
            warnings=tuple(warnings),
            examples=tuple(
                (str(entry.path), entry.boxes, entry.dataset_index, entry.is_negative, entry.split)
                for entry in examples
            ),
        )
        directory = RunDirectory.create(task.name)
        write_document(directory.config_path, document)
        return cls(directory, document)

    @classmethod
    def find_latest(cls, task_name: str, *, finished: bool) -> Self | None:
        directory = RunDirectory.find_latest(task_name, finished=finished)
        if directory is None:
            return None
        return cls(directory, read_document(directory.config_path, DetectorRunDocument))

    def get_examples(self, split: Split) -> list[DetectionExample]:
        return [
            DetectionExample(Path(path), boxes, dataset_index, is_negative, split)
            for path, boxes, dataset_index, is_negative, stored_split in self.document.examples
            if stored_split == split
        ]

    @property
    def options(self) -> RunOptions:
        document = self.document
        return RunOptions(
            tuple(map(Path, document.data_directories)),
            document.recipe.epoch_count,
            document.seed,
            tuple(map(Path, document.negative_directories)),
            tuple(map(Path, document.validation_directories)),
            document.recipe.learning_rate,
            document.recipe.batch_size,
        )

    @property
    def reproduce_command(self) -> str:
        arguments = self.options.format_arguments()
        return format_trainer_command("train", self.document.task_name, *arguments)

    @property
    def resume_command(self) -> str:
        return format_trainer_command("train", self.document.task_name, "--resume")
