"""A project, and the chain of models that it builds on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from desktop.engine.common.errors import ModelError, UsageError
from desktop.engine.common.file_names import make_directory_name
from desktop.engine.inference.catalog import get_taught_directory, list_named_models
from desktop.engine.inference.metadata import Mode
from desktop.engine.projects.config import load_config
from desktop.engine.projects.example_store import ExampleStore


@dataclass(frozen=True)
class Project:
    name: str
    directory: Path
    mode: Mode | None = None
    """None leaves the choice to teaching. A base model's mode takes precedence."""

    @property
    def model_path(self) -> Path:
        return get_model_path(self.name)

    @cached_property
    def store(self) -> ExampleStore:
        return ExampleStore(self.directory)


def get_model_path(project_name: str) -> Path:
    return get_taught_directory() / f"{make_directory_name(project_name)}.onnx"


def get_model_name(model_key: str) -> str:
    return Path(model_key).stem if Path(model_key).is_absolute() else model_key


def find_base_model(project_name: str, base_key: str) -> Path:
    """Raise ModelError if the file is missing, and UsageError if it builds on the project."""
    if is_derived_from(base_key, project_name):
        raise UsageError(
            f"“{project_name}” cannot build on “{get_model_name(base_key)}”: it would be its own "
            "base. Choose another base on the Teach page."
        )
    if (path := _get_key_path(base_key)).is_file():
        return path
    raise ModelError(
        f"The base model {base_key} was moved or deleted. Restore it, or choose another base on "
        "the Teach page. The examples are safe."
    )


def is_derived_from(model_key: str, project_name: str) -> bool:
    """Whether the model is the project's own, or builds on it directly or through other models."""
    project_path = get_model_path(project_name).resolve()
    visited_paths = set()
    while model_key and (path := _get_key_path(model_key).resolve()) not in visited_paths:
        if path == project_path:
            return True
        visited_paths.add(path)
        is_taught = path.parent == project_path.parent
        model_key = load_config(path.stem).base_key if is_taught else ""
    return False


def _get_key_path(model_key: str) -> Path:
    if Path(model_key).is_absolute():
        return Path(model_key)
    return list_named_models().get(model_key) or get_model_path(model_key)
