"""The kinds of taught model, each with the bundled file that holds its encoder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from desktop.engine.inference.catalog import get_bundled_directory
from desktop.engine.inference.metadata import ModelInfo
from desktop.engine.learning.encoder_spec import (
    DINOV2_SMALL,
    MOBILENET_SMALL,
    SIGLIP_BASE,
    EncoderSpec,
)

Kind = Literal["accurate", "large", "fast"]
DEFAULT_KIND: Kind = "accurate"
TEXT_KIND: Kind = "large"
"""The only kind whose embeddings are comparable with those of texts."""


@dataclass(frozen=True)
class EncoderKind:
    title: str
    purpose: str
    encoder_name: str
    spec: EncoderSpec
    bundled_model_name: str
    size_mb: int
    """Of a model taught from a few dozen examples."""
    images_per_s: int
    """On two x86-64 cores without VNNI, for small JPEG files."""

    @property
    def encoder_path(self) -> Path:
        return get_bundled_directory() / f"{self.bundled_model_name}.onnx"


ENCODER_KINDS: dict[Kind, EncoderKind] = {
    "accurate": EncoderKind(
        title="Accurate",
        purpose="objects, hands, position and direction",
        encoder_name="DINOv2",
        spec=DINOV2_SMALL,
        bundled_model_name="pets",
        size_mb=25,
        images_per_s=23,
    ),
    "large": EncoderKind(
        title="Large",
        purpose="varied real-world photos, and classes from names",
        encoder_name="SigLIP",
        spec=SIGLIP_BASE,
        bundled_model_name="garbage",
        size_mb=94,
        images_per_s=7,
    ),
    "fast": EncoderKind(
        title="Fast",
        purpose="small boards and huge folders",
        encoder_name="MobileNetV4",
        spec=MOBILENET_SMALL,
        bundled_model_name="garbage-fast",
        size_mb=2,
        images_per_s=260,
    ),
}


def get_model_kind(info: ModelInfo) -> Kind | None:
    """The kind of a bundled, trained or taught model's encoder. None for any other."""
    return next((kind for kind in ENCODER_KINDS if kind == info.card.encoder_kind), None)
