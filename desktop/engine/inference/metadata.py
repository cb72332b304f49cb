"""The schema of a native model's metadata, as documented in docs/model-file.md."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from msgspec import Meta

from desktop.engine.common.errors import ModelError
from desktop.engine.common.schemas import SchemaError, convert_to_struct
from desktop.engine.inference.rejection import RejectionRule

FORMAT_VERSION = 2
"""Format 2 adds the key `crop_to_object` and the mode `scene`."""
METADATA_KEY = "sortsight"
TAUGHT_KIND = "taught"
DEFAULT_STRICTNESS = 0.5
STRICTNESS_KNOTS = (0.0, DEFAULT_STRICTNESS, 1.0)
MAX_INPUT_SIDE_PX = 4096

Mode = Literal["items", "gestures", "scene"]
CropPolicy = Literal["never", "if_unsure", "always"]

_Labels = Annotated[
    tuple[Annotated[str, Meta(min_length=1)], ...],
    Meta(min_length=1, description="a non-empty list of non-empty strings"),
]
_SideLength = Annotated[
    int, Meta(ge=1, le=MAX_INPUT_SIDE_PX, description=f"an integer from 1 to {MAX_INPUT_SIDE_PX}")
]
_KnotValues = Annotated[tuple[float, float, float], Meta(description="a list of three numbers")]
_Accuracies = Annotated[dict[str, float], Meta(description="an object whose values are numbers")]
_StoredResizeMode = Annotated[str, Meta(pattern=r"\Astretch\Z", description="'stretch'")]
_StoredMode = Annotated[Mode, Meta(description="'items', 'gestures' or 'scene'")]
StoredCropPolicy = Annotated[CropPolicy, Meta(description="'never', 'if_unsure' or 'always'")]


class RejectionThresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The minimum familiarity and confidence of an `ok` result, at each of `STRICTNESS_KNOTS`."""

    familiarity: _KnotValues = msgspec.field(default=(-1.0, -1.0, -1.0), name="familiarity")
    confidence: _KnotValues = msgspec.field(default=(0.0, 0.5, 0.95), name="confidence")

    @lru_cache(maxsize=16)  # noqa: B019 - Selecting a view asks for up to three rules per image.
    def make_rule(self, strictness: float) -> RejectionRule:
        """Interpolate the thresholds linearly at `strictness`."""
        return RejectionRule(
            min_familiarity=np.float64(np.interp(strictness, STRICTNESS_KNOTS, self.familiarity)),
            min_confidence=np.float64(np.interp(strictness, STRICTNESS_KNOTS, self.confidence)),
        )


class ModelCard(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    description: str = msgspec.field(default="", name="description")
    kind: str = msgspec.field(default="", name="kind")
    data: str = msgspec.field(default="", name="data")
    licence: str = msgspec.field(default="", name="licence")
    date: str = msgspec.field(default="", name="date")
    accuracy: _Accuracies = msgspec.field(default_factory=dict, name="accuracy")
    """Top-1 accuracy from 0 to 1, by the name of the split or data set."""

    @property
    def is_taught(self) -> bool:
        return self.kind.partition(" ")[0] == TAUGHT_KIND

    @property
    def encoder_kind(self) -> str:
        """`kind` without the prefix `taught`, which alone stands for an `accurate` encoder."""
        if self.kind == TAUGHT_KIND:
            return "accurate"
        return self.kind.removeprefix(f"{TAUGHT_KIND} ")


class ModelInfo(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    labels: _Labels = msgspec.field(name="labels")
    width_px: _SideLength = msgspec.field(name="width_px")
    height_px: _SideLength = msgspec.field(name="height_px")
    resize_mode: _StoredResizeMode = msgspec.field(default="stretch", name="fit")
    """An external model, whose info is never stored, may have another mode."""
    mode: _StoredMode = msgspec.field(default="items", name="mode")
    """Selects the station's event rules."""
    rejection_thresholds: RejectionThresholds = msgspec.field(
        default_factory=RejectionThresholds, name="unsure"
    )
    card: ModelCard = msgspec.field(default_factory=ModelCard, name="card")
    crop_policy: StoredCropPolicy = msgspec.field(default="never", name="crop_to_object")
    """When `classify` answers for a small main object in place of the whole image."""

    def to_json(self) -> str:
        """Write the lowest format that holds this info, so that earlier releases can open it."""
        fields = msgspec.to_builtins(self, enc_hook=lambda numpy_scalar: numpy_scalar.item())
        if self.crop_policy == "never" and self.mode != "scene":
            del fields["crop_to_object"]
            return json.dumps({"format": 1, **fields})
        return json.dumps({"format": FORMAT_VERSION, **fields})

    @classmethod
    def from_json(cls, text: str, file_name: str) -> Self:
        """Parse and validate `text`. `file_name` is used in the message of a ModelError."""
        return parse_metadata(
            text,
            file_name,
            FORMAT_VERSION,
            lambda fields: convert_to_struct(_prepare_fields(fields), cls),
        )


def parse_metadata[Info](
    text: str, file_name: str, max_version: int, convert: Callable[[dict[str, Any]], Info]
) -> Info:
    """Check the `format` of the JSON object `text`, and pass its other keys to `convert`."""
    try:
        fields = json.loads(text)
        version = convert_to_struct(fields, FormatHeader).version
        if version > max_version:
            raise ModelError(
                f"{file_name} has metadata format {version:g}, from a newer Sortsight. "
                "Upgrade to open it."
            )
        return convert({key: value for key, value in fields.items() if key != "format"})
    except ValueError as error:
        problem = str(error) if str(error).startswith("`") else f"is invalid: {error}"
        raise ModelError(f"{file_name}: metadata {problem}. Export the model again.") from error


class FormatHeader(msgspec.Struct):
    version: float = msgspec.field(name="format")


def _prepare_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Apply the two rules that the schema classes do not express."""
    # The defaults are for code. A file without thresholds would silently lose OOD rejection.
    for key in ("unsure", "card"):
        if not isinstance(fields.get(key), dict):
            raise SchemaError(f"`{key}` must be an object, got {fields.get(key)!r}")
    # A card's text fields may hold any JSON value, such as `"licence": null`.
    card = {
        key: value if key == "accuracy" else str(value or "")
        for key, value in fields["card"].items()
    }
    return fields | {"card": card}
