"""A snapshot of a project: its classes, its base model, and whether it can be taught."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from desktop.engine.common.errors import ModelError, UsageError
from desktop.engine.common.formatting import format_names
from desktop.engine.data.labels import match_class_names
from desktop.engine.data.layouts import NOTHING_DIRECTORY
from desktop.engine.inference.metadata import ModelInfo
from desktop.engine.learning.base_model import load_base_model
from desktop.engine.learning.kinds import TEXT_KIND, get_model_kind
from desktop.engine.learning.new_model import MIN_IMAGES_PER_CLASS
from desktop.engine.projects.config import ProjectConfig, load_config
from desktop.engine.projects.example_store import is_default_class_name
from desktop.engine.projects.project import Project, find_base_model

MIN_CLASS_COUNT = 2


@dataclass(frozen=True)
class ProjectState:
    """A class name is that of a class directory, which may be a sanitized label."""

    config: ProjectConfig = field(default_factory=ProjectConfig)
    examples: dict[str, list[Path]] = field(default_factory=dict)
    """By class name. Includes empty classes and `NOTHING_DIRECTORY`."""
    base_info: ModelInfo | None = None
    base_error: str = ""
    """Why the configured base cannot be used."""

    @property
    def base_labels(self) -> tuple[str, ...]:
        return self.base_info.labels if self.base_info else ()

    @cached_property
    def inherited_classes(self) -> dict[str, str]:
        """The base's label for each class name that matches one."""
        return match_class_names(self.examples, self.base_labels)

    @cached_property
    def own_classes(self) -> dict[str, str]:
        """The label for each other class name: typed names in their order, then the rest."""
        names = self.examples.keys() - {NOTHING_DIRECTORY, *self.inherited_classes}
        typed = match_class_names(names, self.config.labels)
        ordered_names = sorted(typed, key=lambda name: self.config.labels.index(typed[name]))
        labels = match_class_names(names, self.config.spellings) | typed
        return {name: labels.get(name, name) for name in [*ordered_names, *sorted(names)]}

    @property
    def example_counts(self) -> dict[str, int]:
        """By class name, without empty classes and the empty scene."""
        return {
            name: len(paths)
            for name, paths in self.examples.items()
            if paths and name != NOTHING_DIRECTORY
        }

    @property
    def supports_names(self) -> bool:
        if not self.config.base_key:
            return True
        return self.base_info is not None and get_model_kind(self.base_info) == TEXT_KIND

    @property
    def named_labels(self) -> list[str]:
        """The labels to learn from their names. `Class 1` describes nothing."""
        if not (self.config.uses_names and self.supports_names):
            return []
        return [label for label in self.own_classes.values() if not is_default_class_name(label)]

    @property
    def omitted_classes(self) -> list[str]:
        """Classes with too few examples, which teaching leaves out."""
        if self.config.base_key or self.named_labels:
            return []
        return [name for name, count in self.example_counts.items() if count < MIN_IMAGES_PER_CLASS]

    @property
    def is_same_as_base(self) -> bool:
        has_input = any(self.examples.values()) or self.named_labels
        return self.base_info is not None and not has_input

    def describe_missing_input(self) -> str:
        """Return what the user must do before teaching, or "" if nothing is missing."""
        if self.base_error:
            return self.base_error
        if self.config.base_key:
            return "Add an example to any class, or add a class." if self.is_same_as_base else ""
        labels = {self.own_classes[name] for name in self.example_counts}.union(self.named_labels)
        if len(labels) - len(self.omitted_classes) >= MIN_CLASS_COUNT:
            return ""
        if self.config.uses_names:
            return "Name two or more classes."
        if len(labels) >= MIN_CLASS_COUNT:
            names = format_names(self.omitted_classes)
            return f"Add to {names}: a class needs at least {MIN_IMAGES_PER_CLASS} examples."
        return "Name two or more classes, and give each some examples."


def read_project_state(project: Project) -> ProjectState:
    """Lists the examples and loads the base model, so call it on a worker thread."""
    config, examples = load_config(project.name), project.store.list_examples()
    if not config.base_key:
        return ProjectState(config, examples)
    try:
        base_model = load_base_model(find_base_model(project.name, config.base_key))
    except (ModelError, UsageError) as error:
        return ProjectState(config, examples, base_error=str(error))
    return ProjectState(config, examples, base_model.info)


def describe_omitted_classes(class_names: Sequence[str]) -> str:
    return (
        f"Left out until they have {MIN_IMAGES_PER_CLASS} examples: {format_names(class_names)}."
        if len(class_names) > 1
        else f"“{class_names[0]}” is left out until it has {MIN_IMAGES_PER_CLASS} examples."
    )
