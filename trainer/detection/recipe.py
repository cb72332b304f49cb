"""The detector tasks and their hyperparameters, as task files and run.json store them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from desktop.engine.common.errors import SortsightError
from desktop.engine.common.schemas import SchemaError, convert_to_struct
from desktop.engine.inference.catalog import HAND_DETECTOR, ITEM_DETECTOR
from desktop.engine.inference.detector_metadata import Fraction, InputSide, Threshold
from trainer.tasks.catalog import TASK_DIRECTORY, read_toml_file

DETECTOR_TASK_NAMES = (HAND_DETECTOR, ITEM_DETECTOR)
DETECTOR_TASK_DIRECTORY = TASK_DIRECTORY / "detectors"

Target = Literal["items", "hands"]
_Count = Annotated[int, Meta(ge=1, description="an integer of at least 1")]
_NonNegative = Annotated[float, Meta(ge=0, description="a number of at least 0")]


class DetectorRecipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """item-detector.toml documents every key."""

    target: Target = field(name="target")
    starts_from_bundled: bool = field(name="start_from_bundled")
    input_side_px: InputSide = field(name="size_px")
    epoch_count: _Count = field(name="epochs")
    steps_per_epoch: _Count = field(name="steps_per_epoch")
    batch_size: _Count = field(name="batch")
    learning_rate: _NonNegative = field(name="learning_rate")
    head_lr_multiplier: _NonNegative = field(name="head_rate")
    weight_decay: _NonNegative = field(name="weight_decay")
    photo_fraction: Fraction = field(name="photo_fraction")
    threshold: Threshold = field(name="threshold")
    background_penalty: Fraction = field(name="background_penalty")


class DetectorTask(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    description: str = field(name="description")
    data_description: str = field(name="data")
    license: str = field(name="licence")
    recipe: DetectorRecipe = field(name="recipe")


def load_detector_task(name: str) -> DetectorTask:
    path = DETECTOR_TASK_DIRECTORY / f"{name}.toml"
    try:
        return convert_to_struct(read_toml_file(path) | {"name": name}, DetectorTask)
    except SchemaError as error:
        raise SortsightError(f"{path}: {error}.") from error
