"""`python -m benchmarks.features`: each feature through each interface, on few and many images."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.image_directories import create_image_directory
from benchmarks.processes import run_process
from desktop.console import print_message, print_table, run_command
from desktop.engine.common.formatting import format_count
from desktop.engine.inference.catalog import find_model

DEFAULT_IMAGE_COUNTS = (10, 3000)

type Measurement = tuple[str, str]
"""A feature's name, and its formatted time or memory."""


class Interface(StrEnum):
    PYTHON = "python"
    COMMAND = "command"
    WINDOW = "window"


def _measure_interface(
    interface: Interface, model_path: Path, image_directory: Path
) -> Iterator[Measurement]:
    if interface is Interface.COMMAND:
        yield from _measure_commands(model_path, image_directory)
        return
    job = "measure_python_api" if interface is Interface.PYTHON else "measure_window"
    command = [sys.executable, "-m", "benchmarks.feature_jobs", job, model_path, image_directory]
    result = run_process(command, image_directory.parent)
    for feature, elapsed_s in result.metrics.items():
        yield feature, f"{elapsed_s:.3f} s"
    yield "peak memory", f"{result.peak_rss_mb:.0f} MB"


def _measure_commands(model_path: Path, image_directory: Path) -> Iterator[Measurement]:
    working_directory = image_directory.parent
    output_directory = working_directory / "sorted"
    arguments_by_feature = {
        "classify": ("classify", image_directory, "-m", model_path, "--format", "jsonl"),
        "sort, copying": ("sort", image_directory, "-m", model_path, "--into", output_directory),
        "undo": ("undo", output_directory),
    }
    for feature, arguments in arguments_by_feature.items():
        result = run_process([sys.executable, "-m", "desktop", *arguments], working_directory)
        if feature == "classify":
            yield "first result", f"{result.first_line_s:.3f} s"
        yield feature, f"{result.elapsed_s:.3f} s, {result.peak_rss_mb:.0f} MB"


def measure_features(
    image_source: Annotated[
        Path, typer.Argument(metavar="images", exists=True, help="Repeated to make up the counts.")
    ],
    model: Annotated[str, typer.Option("--model")] = "garbage-fast",
    image_counts: Annotated[
        list[int] | None,
        typer.Option("--count", min=1, help="May be repeated. [default: 10 and 3000]"),
    ] = None,
    interfaces: Annotated[
        list[Interface] | None, typer.Option("--interface", help="Only this.")
    ] = None,
) -> None:
    """Time the features through Python, the command and the window, with peak memory."""
    image_counts, model_path = image_counts or [*DEFAULT_IMAGE_COUNTS], find_model(model).resolve()
    cells: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for image_count in image_counts:
        with tempfile.TemporaryDirectory(prefix="sortsight-benchmark-") as working_directory:
            image_directory = Path(working_directory, "images")
            create_image_directory(image_directory, image_source, image_count)
            for interface in interfaces or Interface:
                for feature, value in _measure_interface(interface, model_path, image_directory):
                    print_message(f"{image_count:,} images | {interface} | {feature} | {value}")
                    cells[interface, feature].append(value)
    columns = ("interface", "feature", *(format_count(count, "image") for count in image_counts))
    print_table(columns, ((*key, *values) for key, values in cells.items()))


if __name__ == "__main__":
    run_command(lambda: typer.run(measure_features))
