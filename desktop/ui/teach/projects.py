"""Registry of projects. The window's settings hold their modes and their outside directories."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import get_args

from desktop.engine.common.errors import SortsightError, UsageError
from desktop.engine.common.file_names import generate_numbered_names, make_directory_name
from desktop.engine.data.labels import normalize_label
from desktop.engine.imaging.discovery import is_hidden
from desktop.engine.inference.catalog import list_named_models
from desktop.engine.inference.metadata import Mode
from desktop.engine.projects.config import ProjectConfig, load_config, save_config
from desktop.engine.projects.example_store import get_examples_directory, validate_name
from desktop.engine.projects.folder_corrections import (
    find_changed_corrections,
    get_related_model_names,
)
from desktop.engine.projects.planning import can_resume_project
from desktop.engine.projects.project import Project, get_model_path
from desktop.ui.settings import edit_settings, load_settings


def list_projects() -> dict[str, Path]:
    """Map each project's name to its example directory, managed or registered, sorted by name."""
    children = get_examples_directory().glob("*")
    managed = {path.name: path for path in children if not is_hidden(path.name)}
    registered = {name: Path(path) for name, path in load_settings().teach_directories.items()}
    return {name: path for name, path in sorted((managed | registered).items()) if path.is_dir()}


def get_project(name: str, directory: Path | None = None) -> Project:
    """`directory` defaults to the example directory that is registered for `name`."""
    stored_mode = load_settings().teach_modes.get(name)
    mode = next((mode for mode in get_args(Mode) if mode == stored_mode), None)
    return Project(name, directory or list_projects()[name], mode)


def find_project(model_path: Path) -> Project | None:
    """Return the project from which this model is taught."""
    resolved_path = model_path.resolve()
    names = (name for name in list_projects() if get_model_path(name).resolve() == resolved_path)
    return next(map(get_project, names), None)


def load_model_config(model_path: Path) -> ProjectConfig:
    """Return the default for a model without a project, or with an unreadable project file."""
    with suppress(SortsightError, OSError):
        if project := find_project(model_path):
            return load_config(project.name)
    return ProjectConfig()


def has_changed_corrections(model_path: Path) -> bool:
    """Whether a correction that this model was taught has since been changed or removed."""
    config = load_model_config(model_path)
    model_names = get_related_model_names(model_path.stem, config)
    return bool(find_changed_corrections(config.corrections, model_names))


def find_untaught_project(planned: ProjectConfig, own_labels: Collection[str]) -> Project | None:
    """Return a project that has no model yet, or whose examples have all been removed."""
    for project in map(get_project, list_projects()):
        with suppress(SortsightError):
            if can_resume_project(load_config(project.name), planned, own_labels) and not (
                project.model_path.exists() and any(project.store.list_examples().values())
            ):
                return project
    return None


def make_unique_name(base_name: str) -> str:
    """Return a project name whose model would neither overwrite nor shadow another model."""
    used_names = set(map(normalize_label, [*list_named_models(), *list_projects()]))
    candidates = generate_numbered_names(make_directory_name(base_name))
    return next(name for name in candidates if normalize_label(name) not in used_names)


def create_project(
    name: str, config: ProjectConfig | None = None, mode: Mode | None = None
) -> Project:
    """Create a managed example directory. A deleted project of this name leaves no settings."""
    name = validate_name(name)
    if (unique_name := make_unique_name(name)) != name:
        raise UsageError(f"The model name “{name}” is already in use. Try “{unique_name}”.")
    save_config(name, config or ProjectConfig())
    (get_examples_directory() / name).mkdir(parents=True)
    set_mode(name, mode)
    return get_project(name)


def register_directory(directory: Path) -> str:
    """Return the name of the project that uses `directory`, registering one if there is none."""
    for name, project_directory in list_projects().items():
        if project_directory.samefile(directory):
            return name
    name = make_unique_name(directory.name)
    save_config(name, ProjectConfig())
    with edit_settings() as settings:
        settings.teach_directories[name] = str(directory.absolute())
    return name


def set_mode(project_name: str, mode: Mode | None) -> None:
    with edit_settings() as settings:
        if mode:
            settings.teach_modes[project_name] = mode
        else:
            settings.teach_modes.pop(project_name, None)


def inherit_model_settings(project: Project, config: ProjectConfig) -> None:
    """Give the project's model the Camera page's mode of the model that it succeeds."""
    # The file does not exist yet, so `get_model_key` would not list it by name.
    key = project.model_path.stem
    with edit_settings() as settings:
        settings.camera_modes.pop(key, None)
        if mode := settings.camera_modes.get(config.base_key or config.origin_key):
            settings.camera_modes[key] = mode
