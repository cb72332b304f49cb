"""The preprocessing that the user selected for each external model, keyed by file digest."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import msgspec

from desktop.engine.common.errors import NormalizationRequiredError, UsageError
from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.common.jsonl import append_record, read_records
from desktop.engine.common.user_directories import get_config_directory
from desktop.engine.inference.external.config import ExternalModelConfig
from desktop.engine.inference.external.preprocessing import (
    NORMALIZATIONS,
    RESIZE_MODES,
    Normalization,
    ResizeCropTransform,
)

STORE_FILE_NAME = "normalisations.jsonl"


class PreprocessingRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """One line of the store. The last record for a digest applies."""

    model_digest: str | None = msgspec.field(default=None, name="digest")
    normalization_name: str | None = msgspec.field(default=None, name="name")
    resize_name: str | None = msgspec.field(default=None, name="resize")


def resolve_preprocessing(
    model_path: Path,
    config: ExternalModelConfig,
    transform: ResizeCropTransform,
    normalization_name: str | None,
    resize_name: str | None,
) -> tuple[Normalization, ResizeCropTransform]:
    """Complete `config` from the arguments, else the stored selection, else its defaults.

    `transform` has the graph's input size. An argument that is not None is stored.
    """
    is_normalization_fixed = config.normalization is not None
    _check_name(
        model_path, "normalisation", normalization_name, NORMALIZATIONS, is_normalization_fixed
    )
    _check_name(model_path, "resize", resize_name, RESIZE_MODES, transform.is_specified)
    if not (is_normalization_fixed and transform.is_specified):
        record = _update_record(model_path, normalization_name, resize_name)
        normalization_name, resize_name = record.normalization_name, record.resize_name
    normalization_name = normalization_name or config.default_normalization_name
    resize_name = resize_name or config.default_resize_name
    normalization = config.normalization or NORMALIZATIONS.get(normalization_name or "")
    if normalization is None:
        resize_modes = {} if resize_name or transform.is_specified else RESIZE_MODES
        raise NormalizationRequiredError(
            model_path,
            {name: choice.description for name, choice in NORMALIZATIONS.items()},
            {name: mode.description for name, mode in resize_modes.items()},
        )
    if not transform.is_specified:
        resize_mode = (
            RESIZE_MODES.get(resize_name or "")
            or RESIZE_MODES[_infer_resize_name(config, normalization_name)]
        )
        transform = replace(transform, crop_fraction=resize_mode.crop_fraction)
    return normalization.to_bgr() if config.bgr else normalization, transform


def _infer_resize_name(config: ExternalModelConfig, normalization_name: str | None) -> str:
    """Teachable Machine writes no metadata, but its labels and its input range identify it."""
    is_quantized = config.normalization == NORMALIZATIONS["raw"]
    has_matching_input = normalization_name == "signed" or is_quantized
    return "crop" if config.has_teachable_machine_labels and has_matching_input else "stretch"


def _check_name(
    model_path: Path, parameter: str, name: str | None, valid_names: Collection[str], is_fixed: bool
) -> None:
    if name and is_fixed:
        raise UsageError(
            f"{model_path.name} specifies its {parameter}. Omit `{parameter}`, got {name!r}."
        )
    if name and name not in valid_names:
        raise UsageError(f"`{parameter}` must be one of {', '.join(valid_names)}, got {name!r}.")


def _update_record(
    model_path: Path, normalization_name: str | None, resize_name: str | None
) -> PreprocessingRecord:
    """Merge the names that are not None into the model's stored record, and return the result."""
    store_path, digest = get_config_directory() / STORE_FILE_NAME, compute_file_digest(model_path)
    records = {item.model_digest: item for item in read_records(store_path, PreprocessingRecord)}
    stored_record = records.get(digest, PreprocessingRecord(digest))
    record = PreprocessingRecord(
        digest,
        normalization_name or stored_record.normalization_name,
        resize_name or stored_record.resize_name,
    )
    if record != stored_record:
        store_path.parent.mkdir(parents=True, exist_ok=True)
        append_record(store_path, record)
    return record
