"""The schema of a task file, and loading the TOML files in this package."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from desktop.engine.common.errors import SortsightError, UsageError
from desktop.engine.common.schemas import SchemaError, convert_to_struct
from desktop.engine.data.split_names import parse_split
from desktop.engine.inference.metadata import Mode, StoredCropPolicy
from trainer.tasks.recipes import Flag, Kind, Recipe

TASK_DIRECTORY = Path(__file__).parent
DEFAULTS_NAME = "defaults"
# A task name becomes part of file and directory names.
TASK_NAME_PATTERN = re.compile(r"\w([\w .-]{0,78}\w)?")
OPTIMIZER_NAMES = ("adam", "adamw", "sgd", "ridge")
BACKGROUND_STYLES = ("clutter", "studio")
LAYER_PATTERN = re.compile(r"conv \d+ \d+( same)?|dense \d+|dropout (0|0?\.\d+)|pool|relu|tanh")
# The `large` encoder is frozen at its pretrained resolution.
FIXED_LARGE_KEYS = ("size_px", "optimiser", "backbone", "tuned_blocks")

type Prompt = Annotated[str, Meta(pattern=r"\S", description="a non-empty string")]


class Archive(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A zip file of class directories. It needs one of the two checksums."""

    file_name: str = field(name="file")
    split: str | None = field(name="split", default=None)
    sha256: str | None = field(name="sha256", default=None)
    git_blob_sha1: str | None = field(name="git_blob", default=None)


class DataSource(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A public data set."""

    name: str = field(name="name")
    page_url: str = field(name="page")
    base_url: str = field(name="base", default="")
    archives: tuple[Archive, ...] = field(name="archives", default=())
    split_list_template: str = field(name="split_lists", default="")
    cifar10_classes: tuple[str, ...] = field(name="cifar10_classes", default=())

    @property
    def is_downloadable(self) -> bool:
        return bool(self.archives or self.cifar10_classes)


class Prompts(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Short descriptions, such as "a crushed soda can", for the text prior of the `large` kind."""

    by_label: dict[str, tuple[Prompt, ...]] = field(name="classes", default_factory=dict)
    outside: tuple[Prompt, ...] = field(name="outside", default=())


class Task(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A task file merged over defaults.toml, which documents every key."""

    name: str
    description: str = field(name="description")
    data_description: str = field(name="data")
    license: str = field(name="licence")
    default_kind: Kind = field(name="default_kind")
    mode: Mode = field(name="mode")
    crop_policy: StoredCropPolicy = field(name="crop_to_object", default="never")
    keep_near_duplicates_together: Flag = field(name="keep_bursts", default=True)
    sources: tuple[DataSource, ...] = field(name="sources", default=())
    prompts: Prompts = field(name="prompts", default_factory=Prompts)
    recipes: dict[Kind, Recipe]

    def get_model_name(self, kind: Kind) -> str:
        return self.name if kind is self.default_kind else f"{self.name}-{kind}"


def list_task_names() -> list[str]:
    paths = TASK_DIRECTORY.glob("*.toml")
    return sorted(path.stem for path in paths if path.stem != DEFAULTS_NAME)


def load_task(name: str) -> Task:
    """Load the task file of `name`. A name without a file gets the default recipes."""
    if not TASK_NAME_PATTERN.fullmatch(name):
        raise UsageError(
            f"TASK must be 1 to 80 letters, digits, spaces, dots or dashes, got {name!r}. "
            "Give its directory with --data."
        )
    defaults = read_toml_file(_get_task_path(DEFAULTS_NAME))
    overrides = read_toml_file(_get_task_path(name)) if name in list_task_names() else {}
    fields = defaults | overrides
    try:
        recipes = {kind: _merge_recipe(kind, defaults[kind], fields.pop(kind)) for kind in Kind}
        _reject_keys(fields, ("name", "recipes"))
        task = convert_to_struct(fields | {"name": name, "recipes": recipes}, Task)
        _validate_task_choices(task)
        return task
    except SchemaError as error:
        path = _get_task_path(name if overrides else DEFAULTS_NAME)
        raise SortsightError(f"{path}: {error}. {DEFAULTS_NAME}.toml lists the keys.") from error


def _merge_recipe(kind: Kind, defaults: dict[str, Any], overrides: object) -> Recipe:
    if not isinstance(overrides, dict):
        raise SchemaError(f"`{kind}` must be a table, got {overrides!r}")
    try:
        _reject_keys(overrides, ("kind",))
        for key in FIXED_LARGE_KEYS if kind is Kind.LARGE else ():
            if overrides.get(key, defaults.get(key)) != defaults.get(key):
                raise SchemaError(f"`{key}` cannot be changed, got {overrides[key]!r}")
        recipe = convert_to_struct({"kind": kind} | defaults | overrides, Recipe)
        _validate_recipe_choices(recipe)
    except SchemaError as error:
        raise SchemaError(f"table [{kind}]: {error}") from error
    return recipe


def _validate_recipe_choices(recipe: Recipe) -> None:
    """Not part of the schema, since version 1 stored any text in its runs and checkpoints."""
    _require_choice("optimiser", recipe.optimizer_name, OPTIMIZER_NAMES)
    _require_choice("augment.ground", recipe.augmentation.background_style, BACKGROUND_STYLES)
    if recipe.refit_size_px and (recipe.kind is not Kind.FAST or recipe.is_ridge_only):
        raise SchemaError(f"`refit_size_px` needs a fine-tuned `fast`, got {recipe.refit_size_px}")
    for layer in recipe.layers:
        if not LAYER_PATTERN.fullmatch(" ".join(layer.split())):
            raise SchemaError(
                'each entry of `layers` must be "conv FILTERS KERNEL [same]", "dense WIDTH", '
                f'"dropout P", "pool", "relu" or "tanh", got {layer!r}'
            )


def _validate_task_choices(task: Task) -> None:
    for source in task.sources:
        for archive in source.archives:
            if archive.split is not None and not parse_split(archive.split):
                _require_choice("sources.archives.split", archive.split, ("train", "val", "test"))


def _require_choice(key: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise SchemaError(f"`{key}` must be one of {', '.join(choices)}, got {value!r}")


def _reject_keys(fields: dict[str, Any], keys: Sequence[str]) -> None:
    """`keys` are fields of the schema that the loader sets itself."""
    for key in keys:
        if key in fields:
            raise SchemaError(f"Object contains unknown field `{key}`")


def _get_task_path(name: str) -> Path:
    return TASK_DIRECTORY / f"{name}.toml"


def read_toml_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise SortsightError(f"{path} is not valid UTF-8 TOML: {error}") from error
