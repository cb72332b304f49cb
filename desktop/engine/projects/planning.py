"""Whether labels extend the model in use or start a new one, and conflict-free configurations."""

from collections import Counter
from collections.abc import Collection, Iterable
from copy import replace
from dataclasses import dataclass

from desktop.engine.data.labels import LabelMatcher, normalize_label
from desktop.engine.inference.metadata import ModelInfo
from desktop.engine.learning.base_model import load_base_model
from desktop.engine.learning.kinds import DEFAULT_KIND, TEXT_KIND, Kind, get_model_kind
from desktop.engine.learning.new_model import MIN_IMAGES_PER_CLASS
from desktop.engine.learning.text.files import is_text_encoder_available
from desktop.engine.projects.config import ProjectConfig
from desktop.engine.projects.project import Project, find_base_model
from desktop.engine.projects.state import (
    MIN_CLASS_COUNT,
    ProjectState,
    read_project_state,
)

MIN_OWN_SET_SIZE = 3
"""Two unknown labels are as likely "food" and "textile" for a bin as "cat" and "dog"."""


@dataclass(frozen=True)
class LabelAssessment:
    is_own_set: bool
    """The labels replace the model's. If `is_ambiguous`, this is only the likelier case."""
    is_ambiguous: bool


def assess_labels(labels: Iterable[str], model_labels: Iterable[str]) -> LabelAssessment:
    """A single new label is an added class, and so are new labels that known ones outnumber."""
    matcher = LabelMatcher(model_labels)
    distinct_labels = set(map(normalize_label, labels))
    known_count = sum(matcher.find_label(label) is not None for label in distinct_labels)
    new_count = len(distinct_labels) - known_count
    if new_count < max(MIN_CLASS_COUNT, known_count):
        return LabelAssessment(is_own_set=False, is_ambiguous=False)
    return LabelAssessment(
        is_own_set=new_count > 2 * known_count,
        is_ambiguous=known_count > 0 or new_count < MIN_OWN_SET_SIZE,
    )


def configure_derived_project(model_key: str) -> ProjectConfig:
    return ProjectConfig(base_key=model_key, origin_key=model_key)


def configure_independent_project(
    model_key: str, info: ModelInfo, labels: Iterable[str]
) -> ProjectConfig:
    """`labels` has one item per example.

    The encoder stays that of the model, whose speed the user knows and whose embeddings of the
    folder are cached. Only a class that needs its name to be learned at all changes it.
    """
    kind = get_model_kind(info) or DEFAULT_KIND
    has_small_class = any(count < MIN_IMAGES_PER_CLASS for count in Counter(labels).values())
    if (kind == TEXT_KIND or has_small_class) and is_text_encoder_available():
        return ProjectConfig(kind=TEXT_KIND, uses_names=True, origin_key=model_key)
    return ProjectConfig(kind=kind, origin_key=model_key)


def configure_names_project() -> ProjectConfig:
    return ProjectConfig(kind=TEXT_KIND, uses_names=True)


def select_base(config: ProjectConfig, project_name: str, base_key: str) -> ProjectConfig:
    """Raises if the model cannot be the project's base. Loads it, so call it on a worker thread."""
    info = load_base_model(find_base_model(project_name, base_key)).info
    uses_names = config.uses_names and get_model_kind(info) == TEXT_KIND
    return replace(config, base_key=base_key, uses_names=uses_names)


def select_kind(config: ProjectConfig, kind: Kind) -> ProjectConfig:
    uses_names = config.uses_names and kind == TEXT_KIND
    return replace(config, base_key="", kind=kind, uses_names=uses_names)


def select_name_learning(config: ProjectConfig, is_enabled: bool) -> ProjectConfig:
    return replace(config, kind=TEXT_KIND if is_enabled else config.kind, uses_names=is_enabled)


def record_class_names(config: ProjectConfig, project: Project) -> ProjectConfig:
    """Mark the present classes as typed, which fixes their order and retains them when empty."""
    labels = read_project_state(project).own_classes.values()
    return replace(config, labels=tuple(labels))


def can_resume_project(
    config: ProjectConfig, planned: ProjectConfig, labels: Iterable[str]
) -> bool:
    """Whether an untaught project with `config` is an earlier attempt at the `planned` one.

    `labels` is a set of the user's own, or empty if the labels are the corrected model's.
    """
    own_labels = set(labels)
    earlier_labels = {correction.label for correction in config.corrections.values()}
    return (config.origin_key, config.base_key) == (planned.origin_key, planned.base_key) and (
        not own_labels or not own_labels.isdisjoint(earlier_labels)
    )


def can_replace_names(state: ProjectState, names: Collection[str]) -> bool:
    """False if the project is not made from names, or if `names` would orphan all its examples."""
    matcher = LabelMatcher(names)
    is_related = not state.example_counts or any(map(matcher.find_label, state.own_classes))
    return state.config.uses_names and not state.config.base_key and is_related
