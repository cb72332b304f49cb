"""The schema of a project's file. A project from the first release has none, and gets defaults."""

import json
from pathlib import Path

import msgspec
from msgspec import field

from desktop.engine.common.errors import SortsightError
from desktop.engine.common.file_system import write_atomically
from desktop.engine.common.schemas import convert_to_struct
from desktop.engine.common.user_directories import get_data_directory
from desktop.engine.inference.metadata import FormatHeader
from desktop.engine.learning.kinds import DEFAULT_KIND, Kind

FORMAT_VERSION = 1


class ImportedCorrection(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    label: str = field(name="label")
    previous_label: str | None = field(name="previous_label", default=None)
    """The image's class before its first correction. None if it was not an example."""


class ProjectConfig(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A model key is the name of a bundled or taught model, or an absolute path."""

    base_key: str = field(name="base", default="")
    kind: Kind = field(name="kind", default=DEFAULT_KIND)
    """Ignored if there is a base."""
    uses_names: bool = field(name="use_names", default=False)
    labels: tuple[str, ...] = field(name="labels", default=())
    """The order and the exact spelling of typed class names. Directories define the classes."""
    spellings: tuple[str, ...] = field(name="spellings", default=())
    """The imported labels that are not valid directory names, such as `paper/card`."""
    origin_key: str = field(name="origin", default="")
    """The model whose corrections started the project."""
    corrections: dict[str, ImportedCorrection] = field(name="corrections", default_factory=dict)
    """By content digest, the folder corrections as they were last imported."""


def get_config_path(project_name: str) -> Path:
    """Outside the example directory, which may be a read-only data set."""
    return get_data_directory() / "projects" / f"{project_name}.json"


def load_config(project_name: str) -> ProjectConfig:
    path = get_config_path(project_name)
    try:
        fields = json.loads(path.read_bytes())
        if (version := convert_to_struct(fields, FormatHeader).version) > FORMAT_VERSION:
            raise SortsightError(
                f"{path} has format {version:g}, from a newer Sortsight. Upgrade to use it."
            )
        del fields["format"]
        return convert_to_struct(fields, ProjectConfig)
    except FileNotFoundError:
        return ProjectConfig()
    except ValueError as error:
        raise SortsightError(
            f"{path} is corrupt ({error}). Repair or delete it; the examples are not affected."
        ) from error


def save_config(project_name: str, config: ProjectConfig) -> None:
    fields = {"format": FORMAT_VERSION, **msgspec.to_builtins(config)}
    write_atomically(get_config_path(project_name), json.dumps(fields, indent=2).encode())
