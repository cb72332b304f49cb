"""The command-line options that determine a run, for any model type."""

import copy
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from desktop.engine.common.errors import UsageError
from trainer.detection.recipe import DetectorRecipe
from trainer.tasks.recipes import Recipe

RECIPE_OPTIONS = {
    "epoch_count": "--epochs",
    "learning_rate": "--learning-rate",
    "batch_size": "--batch-size",
}
"""By the name of the field, which `RunOptions` and every recipe share."""


@dataclass(frozen=True)
class RunOptions:
    """Empty or None means not given."""

    data_directories: Sequence[Path] = ()
    epoch_count: int | None = None
    seed: int | None = None
    negative_directories: Sequence[Path] = ()
    validation_directories: Sequence[Path] = ()
    learning_rate: float | None = None
    batch_size: int | None = None

    def override_recipe[AnyRecipe: (Recipe, DetectorRecipe)](self, recipe: AnyRecipe) -> AnyRecipe:
        values = {name: getattr(self, name) for name in RECIPE_OPTIONS}
        changes = {name: value for name, value in values.items() if value is not None}
        return copy.replace(recipe, **changes)

    def format_arguments(self) -> list[str]:
        return [word for name, values in self._iterate() for word in _format_option(name, values)]

    def validate_resume(self, stored: RunOptions, run_path: Path, reproduce_command: str) -> None:
        """Reject given options that differ from the `stored` ones."""
        conflicts = []
        for (name, values), (_, stored_values) in zip(
            self._iterate(), stored._iterate(), strict=True
        ):
            if values and _resolve_paths(values) != _resolve_paths(stored_values):
                conflicts += _format_option(name, values)
        if conflicts:
            raise UsageError(
                f"Cannot resume with {shlex.join(conflicts)}: {run_path} was started "
                f"with other options: {reproduce_command}\n"
                "Give the same options or none with --resume, or omit --resume for a new run."
            )

    def _iterate(self) -> Iterator[tuple[str, Sequence[Path | float]]]:
        yield "--data", self.data_directories
        yield "--negatives", self.negative_directories
        yield "--validation", self.validation_directories
        for field_name, option_name in (RECIPE_OPTIONS | {"seed": "--seed"}).items():
            value = getattr(self, field_name)
            yield option_name, () if value is None else (value,)


def _format_option(name: str, values: Sequence[Path | float]) -> list[str]:
    return [word for value in values for word in (name, str(value))]


def _resolve_paths(values: Sequence[Path | float]) -> list[Path | float]:
    return [value.resolve() if isinstance(value, Path) else value for value in values]
