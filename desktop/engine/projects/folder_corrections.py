"""The corrections of a folder as examples: which model they were made for, and what changed."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.common.jsonl import read_records
from desktop.engine.common.user_directories import get_data_directory
from desktop.engine.projects.config import ImportedCorrection, ProjectConfig
from desktop.engine.projects.project import get_model_name
from desktop.engine.review.corrections import CORRECTIONS_FILE_NAME, CorrectionRecord
from desktop.engine.review.prediction_table import PredictionTable, RowFilter


@dataclass(frozen=True)
class FolderCorrection:
    path: Path
    digest: str
    label: str
    foreign_model_name: str | None = None
    """Set if it was made for an unrelated model, where its label may have another meaning."""


def get_related_model_names(model_name: str, config: ProjectConfig) -> set[str]:
    """The models whose corrections are meant for the model that has this `config`."""
    return {model_name, *(get_model_name(k) for k in (config.origin_key, config.base_key) if k)}


def list_folder_corrections(
    table: PredictionTable, model_name: str, config: ProjectConfig
) -> list[FolderCorrection]:
    """One item per corrected image of `table`. Hashes the files."""
    model_names, history = get_related_model_names(model_name, config), _read_history()
    corrections = {}
    for index in table.select_rows(RowFilter.CORRECTED).tolist():
        path, label = table.get_path(index), table[index].correction
        with suppress(OSError):
            digest = compute_file_digest(path)
            authors = [name for name, other in history[digest].items() if other == label]
            if label and authors:
                imported = config.corrections.get(digest)
                is_own = model_names.intersection(authors) or (imported and imported.label == label)
                foreign_name = None if is_own else authors[-1]
                corrections[digest] = FolderCorrection(path, digest, label, foreign_name)
    return list(corrections.values())


def find_changed_corrections(
    imported: Mapping[str, ImportedCorrection], model_names: Collection[str]
) -> dict[str, str | None]:
    """The current label by digest, where it differs from `imported`. None if it was removed."""
    history = _read_history() if imported else {}
    changes = {}
    for digest, correction in imported.items():
        labels = [
            label
            for name, label in history.get(digest, {}).items()
            if name in model_names or label == correction.label
        ]
        if labels and labels[-1] != correction.label:
            changes[digest] = labels[-1]
    return changes


def _read_history() -> dict[str, dict[str, str | None]]:
    """By digest, each model's latest label, in order of last update."""
    history: dict[str, dict[str, str | None]] = defaultdict(dict)
    for record in read_records(get_data_directory() / CORRECTIONS_FILE_NAME, CorrectionRecord):
        history[record.digest].pop(record.model_name, None)
        history[record.digest][record.model_name] = record.label
    return history
