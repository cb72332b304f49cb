"""Saving and loading what a run needs to resume, for any model type.

state.safetensors holds all of it, so that one atomic write keeps the parts consistent.
history.json repeats the metrics for the user, and is never read.
"""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from desktop.engine.common.schemas import convert_to_struct
from trainer.models.state_dicts import (
    StateDict,
    add_prefix,
    convert_from_stored_keys,
    convert_to_stored_keys,
    select_prefix,
)
from trainer.storage.documents import Document, translate_parse_errors, write_document
from trainer.storage.tensor_files import read_tensor_file, write_tensor_file
from trainer.training.run_directory import RunDirectory

LAST_WEIGHTS_PREFIX = "last."
BEST_WEIGHTS_PREFIX = "best."
OPTIMIZER_PREFIX = "optimiser."


class StateMetadata(Document, frozen=True, kw_only=True):
    """The metadata of state.safetensors. The caller's metrics schema validates each entry."""

    history: list[Any] = msgspec.field(name="history")


class HistoryDocument(Document, frozen=True, kw_only=True):
    """history.json."""

    history: list[Any] = msgspec.field(name="epochs")


@dataclass(frozen=True)
class TrainingState[Metrics: msgspec.Struct]:
    """The state after the last complete epoch. Everything is empty before the first."""

    history: list[Metrics] = field(default_factory=list)
    last_weights: StateDict = field(default_factory=dict)
    best_weights: StateDict = field(default_factory=dict)
    optimizer_state: StateDict = field(default_factory=dict)


def save_training_state(directory: RunDirectory, state: TrainingState[Any]) -> None:
    tensors = (
        add_prefix(convert_to_stored_keys(state.last_weights), LAST_WEIGHTS_PREFIX)
        | add_prefix(convert_to_stored_keys(state.best_weights), BEST_WEIGHTS_PREFIX)
        | add_prefix(state.optimizer_state, OPTIMIZER_PREFIX)
    )
    write_tensor_file(directory.state_path, tensors, StateMetadata(history=state.history))
    save_history(directory, state.history)


def save_history(directory: RunDirectory, history: list[Any]) -> None:
    write_document(directory.history_path, HistoryDocument(history=history))


def load_training_state[Metrics: msgspec.Struct](
    directory: RunDirectory, metrics_schema: type[Metrics]
) -> TrainingState[Metrics]:
    if not directory.state_path.exists():
        return TrainingState()
    tensors, metadata = read_tensor_file(directory.state_path, StateMetadata)
    with translate_parse_errors(directory.state_path):
        history = [convert_to_struct(entry, metrics_schema) for entry in metadata.history]
    return TrainingState(
        history,
        last_weights=convert_from_stored_keys(select_prefix(tensors, LAST_WEIGHTS_PREFIX)),
        best_weights=convert_from_stored_keys(select_prefix(tensors, BEST_WEIGHTS_PREFIX)),
        optimizer_state=select_prefix(tensors, OPTIMIZER_PREFIX),
    )
