"""The schema of a detector's metadata, as documented in docs/detectors.md."""

import json
from typing import Annotated, Self

import msgspec
from msgspec import Meta

from desktop.engine.common.schemas import convert_to_struct
from desktop.engine.inference.metadata import ModelCard, parse_metadata

FORMAT_VERSION = 1
DETECTOR_METADATA_KEY = "sortsight_detector"

InputSide = Annotated[int, Meta(ge=32, le=2048, description="an integer from 32 to 2048")]
Fraction = Annotated[float, Meta(ge=0, le=1, description="a number from 0 to 1")]
Threshold = Annotated[float, Meta(gt=0, lt=1, description="a number between 0 and 1")]


class DetectorInfo(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    input_side_px: InputSide = msgspec.field(name="size_px")
    """The input's side for a square image. Other aspect ratios get about the same area."""
    threshold: Threshold = msgspec.field(name="threshold")
    """The default minimum score of a box."""
    card: ModelCard = msgspec.field(default_factory=ModelCard, name="card")
    """Its `accuracy` is the average precision at an IoU of 0.5."""
    background_penalty: Fraction = msgspec.field(default=0.0, name="background_penalty")
    """The fraction of its score that a large box at the image's border loses."""

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **msgspec.to_builtins(self)})

    @classmethod
    def from_json(cls, text: str, file_name: str) -> Self:
        """Parse and validate `text`. `file_name` is used in the message of a ModelError."""
        return parse_metadata(
            text, file_name, FORMAT_VERSION, lambda fields: convert_to_struct(fields, cls)
        )
