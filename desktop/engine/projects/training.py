"""Teaching a project's model from its configuration and its examples."""

from dataclasses import replace

from desktop.engine.common.concurrency import ProgressCallback
from desktop.engine.common.errors import DataError
from desktop.engine.learning.base_model import load_base_model
from desktop.engine.learning.few_shot import FewShotResult, train_few_shot_model
from desktop.engine.learning.kinds import ENCODER_KINDS
from desktop.engine.projects.config import load_config
from desktop.engine.projects.project import Project, find_base_model
from desktop.engine.projects.state import ProjectState, describe_omitted_classes


def train_project(
    project: Project, state: ProjectState, on_progress: ProgressCallback | None = None
) -> FewShotResult:
    """The caller completes the write with `model_file.commit()`."""
    if message := state.describe_missing_input():
        raise DataError(message)
    config = state.config
    base_path = find_base_model(project.name, config.base_key) if config.base_key else None
    result = train_few_shot_model(
        project.directory,
        project.model_path,
        mode=None if base_path else project.mode,
        kind=None if base_path or state.named_labels else config.kind,
        base_path=base_path,
        labels=state.named_labels,
        label_overrides=state.own_classes | dict.fromkeys(state.omitted_classes),
        on_progress=on_progress,
    )
    if not state.omitted_classes:
        return result
    note = describe_omitted_classes(state.omitted_classes)
    return replace(result, warnings=(note, *result.warnings))


def preload_encoder(project: Project) -> None:
    """Load the file that `train_project` takes the encoder from, so that it starts at once."""
    config = load_config(project.name)
    if config.base_key:
        load_base_model(find_base_model(project.name, config.base_key))
    else:
        load_base_model(ENCODER_KINDS[config.kind].encoder_path)
