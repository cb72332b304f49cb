"""Option declarations that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from desktop.engine.inference.metadata import Mode


class OutputFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"


_IMAGE_PATHS = typer.Argument(
    metavar="paths", readable=False, help="Images, and folders to read recursively."
)
_FORMAT = typer.Option("--format", help="How to print.")
_MODEL = typer.Option(
    "--model", "-m", metavar="MODEL", help="A model's name (see `models`), or an .onnx file."
)
_STRICTNESS = typer.Option(
    "--strictness",
    min=0.0,
    max=1.0,
    metavar="0..1",
    help="From 0, which answers nearly always, to 1, which says unsure at any doubt.",
)
_NORMALIZATION = typer.Option(
    "--normalisation",
    "--normalization",
    metavar="NAME",
    help="For another tool's model whose files do not state it. Remembered for that model.",
)
_RESIZE = typer.Option(
    "--resize",
    metavar="MODE",
    help="Likewise: stretch, crop (the center) or imagenet (256 px, then the central 224).",
)
_MODE = typer.Option(
    "--mode", help="Count items, hand gestures or changes of the whole scene. Default: the model's."
)
_DETECTOR = typer.Option(
    "--detector", metavar="FILE", help="A detector's .onnx file, in place of the bundled one."
)

ImagePaths = Annotated[list[Path], _IMAGE_PATHS]
Format = Annotated[OutputFormat, _FORMAT]
Model = Annotated[str, _MODEL]
OptionalModel = Annotated[str | None, _MODEL]
Strictness = Annotated[float, _STRICTNESS]
OptionalStrictness = Annotated[float | None, _STRICTNESS]
Normalization = Annotated[str | None, _NORMALIZATION]
Resize = Annotated[str | None, _RESIZE]
OptionalMode = Annotated[Mode | None, _MODE]
OptionalDetector = Annotated[str | None, _DETECTOR]
