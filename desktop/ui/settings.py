"""The schema of window.json, which persists the window's state between runs."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from desktop.engine.common.errors import SortsightError
from desktop.engine.common.file_system import write_atomically
from desktop.engine.common.user_directories import get_config_directory
from desktop.engine.inference.catalog import DEFAULT_MODEL, list_named_models
from desktop.engine.inference.metadata import DEFAULT_STRICTNESS

FORMAT_VERSION = 1
FORMAT_VERSION_KEY = "format"

CAMERA_REGION_PREFIX = "camera.region."
DIALOG_DIRECTORY_PREFIX = "place."
KEY_PREFIXES = (CAMERA_REGION_PREFIX, DIALOG_DIRECTORY_PREFIX)
"""A dict field with one of these names is stored flat, as `prefix + key: value` per item."""

type ThemeName = Literal["system", "light", "dark"]


class WindowSettings(msgspec.Struct, kw_only=True):
    """`name=` is the stored key. Paths are absolute, and an empty string means unset."""

    theme: ThemeName = field(name="theme", default="system")
    geometry: Annotated[str, Meta(pattern="^[0-9a-fA-F]*$")] = field(name="geometry", default="")
    """`QWidget.saveGeometry()` in hexadecimal."""
    strictness: Annotated[float, Meta(ge=0, le=1)] = field(
        name="strictness", default=DEFAULT_STRICTNESS
    )
    model: str = field(name="model", default=DEFAULT_MODEL)
    """The name of a bundled or taught model, or the path of a model file."""
    recent_model_files: list[str] = field(name="model.files", default_factory=list)
    """Most recent first."""
    recent_directories: list[str] = field(name="recent", default_factory=list)
    """Most recent first."""
    is_category_offer_dismissed: bool = field(name="categories.dismissed", default=False)
    sort_source_directory: str = field(name="sort.from", default="")
    sort_output_directory: str = field(name="sort.into", default="")
    camera_source: str = field(name="camera.source", default="")
    """A camera's address. Never a stream URL, which may contain a password."""
    camera_mirrored: bool = field(name="camera.mirrored", default=False)
    camera_regions: dict[str, str] = field(name=CAMERA_REGION_PREFIX, default_factory=dict)
    """Model mode -> region of interest, in the syntax of `--roi`."""
    camera_modes: dict[str, str] = field(name="camera.modes", default_factory=dict)
    """`get_model_key` -> the mode that overrides the model's own."""
    camera_detectors: dict[str, str] = field(name="camera.detectors", default_factory=dict)
    """Mode -> the detector file that replaces the bundled one."""
    teach_project: str = field(name="teach.project", default="")
    teach_directories: dict[str, str] = field(name="teach.folders", default_factory=dict)
    """Project name -> example directory, for projects outside the data directory."""
    teach_modes: dict[str, str] = field(name="teach.modes", default_factory=dict)
    """Project name -> model mode."""
    dialog_directories: dict[str, str] = field(name=DIALOG_DIRECTORY_PREFIX, default_factory=dict)
    """`DialogPurpose` value -> the directory in which that file dialog opens."""


def get_settings_path() -> Path:
    return get_config_directory() / "window.json"


def read_settings_file() -> dict[str, Any]:
    """Return the stored JSON object. Raises `SortsightError` if it is unreadable or too new."""
    path = get_settings_path()
    try:
        document: dict[str, Any] = json.loads(path.read_bytes())
        format_version = msgspec.convert(document[FORMAT_VERSION_KEY], float)
    except FileNotFoundError:
        return {FORMAT_VERSION_KEY: FORMAT_VERSION}
    except (OSError, ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        raise SortsightError(
            f"Settings are not saved: {path} cannot be read as a JSON object with a numeric "
            f"`{FORMAT_VERSION_KEY}`. Delete the file to restore the defaults."
        ) from error
    if format_version > FORMAT_VERSION:
        raise SortsightError(
            f"Settings are not saved: {path} is from a newer Sortsight (`{FORMAT_VERSION_KEY}` is "
            f"{format_version:g}, and this version reads up to {FORMAT_VERSION}). Upgrade."
        )
    return document


def load_settings() -> WindowSettings:
    """Return the stored settings, with the default for each missing or invalid value."""
    try:
        return _decode_settings(read_settings_file())
    except SortsightError:  # The main window reports this once, at startup.
        return WindowSettings()


@contextmanager
def edit_settings() -> Iterator[WindowSettings]:
    """Yield the settings, then write the values that changed. All other stored keys are preserved.

    A file that `read_settings_file` refuses is never overwritten.
    """
    settings = load_settings()
    original = _encode_settings(settings)
    yield settings
    changes = {
        key: value
        for key, value in _encode_settings(settings).items()
        if value != original.get(key)
    }
    if changes:
        with suppress(SortsightError, OSError):  # A read-only home directory is not fatal.
            document = read_settings_file() | changes
            write_atomically(get_settings_path(), json.dumps(document, indent=2).encode())


def get_model_key(path: Path) -> str:
    """A named model is stored by name, because its path changes with the installation."""
    return path.stem if list_named_models().get(path.stem) == path else str(path.absolute())


def prepend_recent(entries: Sequence[str], entry: str, max_count: int) -> list[str]:
    """Return a most-recently-used list with `entry` first and no duplicates."""
    return list(dict.fromkeys([entry, *entries]))[:max_count]


def _decode_settings(document: dict[str, Any]) -> WindowSettings:
    nested = document | {prefix: _select_by_prefix(document, prefix) for prefix in KEY_PREFIXES}
    values = {key: _drop_non_string_items(value) for key, value in nested.items()}
    valid_values = {key: value for key, value in values.items() if _is_valid(key, value)}
    return msgspec.convert(valid_values, WindowSettings)


def _encode_settings(settings: WindowSettings) -> dict[str, Any]:
    document: dict[str, Any] = msgspec.to_builtins(settings)
    for prefix in KEY_PREFIXES:
        document |= {prefix + key: value for key, value in document.pop(prefix).items()}
    return document


def _select_by_prefix(document: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {
        key.removeprefix(prefix): value for key, value in document.items() if key.startswith(prefix)
    }


def _drop_non_string_items(value: object) -> object:
    """Every collection in the schema holds strings. One invalid item must not discard the rest."""
    match value:
        case list():
            return [item for item in value if isinstance(item, str)]
        case dict():
            return {key: item for key, item in value.items() if isinstance(item, str)}
    return value


def _is_valid(key: str, value: object) -> bool:
    try:
        msgspec.convert({key: value}, WindowSettings)
    except msgspec.ValidationError, UnicodeError:  # Keys and literals reject lone surrogates.
        return False
    return True
