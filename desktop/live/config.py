"""`station.toml`: the outputs' config, which the window saves and `watch --config` reads."""

import os
import stat
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, cast

import msgspec

from desktop.engine.common.errors import UsageError
from desktop.engine.common.file_system import write_atomically
from desktop.engine.common.user_directories import get_config_directory
from desktop.live.outputs.base import OutputConfig
from desktop.live.outputs.mqtt import PASSWORD_VARIABLE, MqttConfig
from desktop.live.outputs.registry import OUTPUT_SPECS, get_output_key

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1_000_000
"""Rejects a wrong file, such as a video, without reading all of it."""


def _create_disabled_sections() -> dict[str, OutputConfig]:
    return {key: spec.config_class(enabled=False) for key, spec in OUTPUT_SPECS.items()}


@dataclass(frozen=True)
class StationConfig:
    sections: Mapping[str, OutputConfig] = field(default_factory=_create_disabled_sections)
    """A config for every key of `OUTPUT_SPECS`."""

    @classmethod
    def from_sections(cls, *sections: OutputConfig) -> Self:
        """Outputs without a config in `sections` are disabled."""
        sections_by_key = {get_output_key(type(section)): section for section in sections}
        return cls(_create_disabled_sections() | sections_by_key)

    def get_section[Section: OutputConfig](self, config_class: type[Section]) -> Section:
        return cast(Section, self.sections[get_output_key(config_class)])

    def with_section(self, section: OutputConfig) -> Self:
        return self.from_sections(*self.sections.values(), section)


def get_window_config_path() -> Path:
    return get_config_directory() / "station.toml"


def read_config(path: Path) -> StationConfig:
    """Read and validate a config. Errors name the section and the key, and never the value."""
    try:
        config = _convert_document(tomllib.loads(_read_text(path)), path.absolute().parent)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. A string needs quotes, "
            "and a Windows path needs 'single' ones."
        ) from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    if config.get_section(MqttConfig).password and _is_readable_by_others(path):
        raise UsageError(
            f"{path} contains mqtt.password and is readable by other users. "
            f"Run `chmod 600 {path}`, or set the password in {PASSWORD_VARIABLE}."
        )
    return config


def save_config(path: Path, config: StationConfig) -> None:
    """Write the changed values, with file mode 600.

    Comments and relative paths are preserved. An invalid file raises and is not overwritten.
    """
    import tomlkit  # Imported here because `watch` never saves.

    saved_config = read_config(path) if path.exists() else StationConfig()
    document = tomlkit.parse(_read_text(path) if path.exists() else "")
    document["format"] = FORMAT_VERSION
    for section_key, section in config.sections.items():
        saved_section = saved_config.sections[section_key]
        if section == saved_section:
            continue
        saved_values = msgspec.to_builtins(saved_section)
        table = document.setdefault(section_key, tomlkit.table())
        for key, value in msgspec.to_builtins(section).items():
            if value != saved_values[key] or key == "enabled":
                table[key] = value
    write_atomically(path.resolve(), tomlkit.dumps(document).encode(), mode=0o600)


def _is_readable_by_others(path: Path) -> bool:
    mode = path.stat().st_mode
    # systemd grants the service's user a credential by an ACL, whose mask shows as the group bits.
    is_credential = str(path.parent) == os.environ.get("CREDENTIALS_DIRECTORY")
    public_bits = stat.S_IROTH if is_credential else stat.S_IRGRP | stat.S_IROTH
    return os.name == "posix" and stat.S_ISREG(mode) and bool(mode & public_bits)


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise UsageError(f"the file is too large: the limit is {MAX_FILE_BYTES:,} bytes.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"{error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError("the file is not UTF-8 text. Save it as UTF-8.") from None


def _convert_document(document: dict[str, Any], base_directory: Path) -> StationConfig:
    version = document.pop("format", FORMAT_VERSION)
    if type(version) is not int:
        raise UsageError(f"format must be the integer {FORMAT_VERSION}.")
    if version > FORMAT_VERSION:
        raise UsageError(f"format {version} is from a newer Sortsight. Upgrade to use it.")
    return StationConfig.from_sections(
        *(_convert_section(key, table, base_directory) for key, table in document.items())
    )


def _convert_section(section_key: str, table: object, base_directory: Path) -> OutputConfig:
    if section_key not in OUTPUT_SPECS or not isinstance(table, dict):
        section_names = ", ".join(f"[{key}]" for key in OUTPUT_SPECS)
        raise UsageError(f"{section_key} is not a section. The sections are {section_names}.")
    config_class = OUTPUT_SPECS[section_key].config_class
    for key in config_class.path_keys:
        if isinstance(text := table.get(key), str) and text.strip():
            table[key] = str(base_directory / os.path.expanduser(text))  # noqa: PTH111
    try:
        return msgspec.convert(table, config_class)
    except msgspec.ValidationError as error:
        raise UsageError(_describe_validation_error(section_key, table, error)) from None


def _describe_validation_error(
    section_key: str, table: dict[str, Any], error: msgspec.ValidationError
) -> str:
    fields = msgspec.structs.fields(OUTPUT_SPECS[section_key].config_class)
    valid_keys = [field_info.encode_name for field_info in fields]
    for key in table:
        if key not in valid_keys:
            return f"{section_key}.{key} is not a setting. Use {', '.join(valid_keys)}."
    # msgspec reports type names and no values: "Expected `int`, got `str` - at `$.baud`".
    problem, _, location = str(error).partition(" - at `$")
    return f"{section_key}{location.removesuffix('`')} has the wrong type. {problem}."
