"""`sortsight detect PATH...`"""

import json
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from desktop.commands import options
from desktop.commands.image_output import (
    ResultTable,
    describe_model,
    find_input_images,
    open_csv_writer,
    print_records,
)
from desktop.commands.options import OutputFormat
from desktop.console import EXIT_FAILURE, print_message
from desktop.engine import Classifier, Detection, ImageError, Result, Status
from desktop.engine.common.concurrency import parallel_map
from desktop.engine.common.formatting import format_count
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.catalog import DEFAULT_MODEL
from desktop.engine.inference.metadata import DEFAULT_STRICTNESS
from desktop.engine.review.annotated_copies import AnnotatedCopyWriter, encode_annotated_copy
from desktop.engine.review.csv_export import CSV_COLUMNS, escape_csv_cell, format_csv_row

DETECTION_CSV_COLUMNS = (
    "path",
    "status",
    "label",
    "confidence",
    "best_guess",
    *Box._fields,
    "error",
)
NO_OBJECT_STATUS = "none"
"""Of the one table or CSV row that an image without objects gets."""
BOX_CELL_WIDTH = len("0.000,0.000,0.000,0.000")


@dataclass(frozen=True, slots=True)
class ImageRecord:
    path: Path
    detections: tuple[Detection, ...] = ()
    error: str | None = None
    annotated_copy: bytes | None = None

    @property
    def error_result(self) -> Result | None:
        return Result(Status.ERROR, path=self.path, error=self.error) if self.error else None


def detect_objects(
    paths: options.ImagePaths,
    model: options.Model = DEFAULT_MODEL,
    detector: options.OptionalDetector = None,
    output_format: options.Format = OutputFormat.TABLE,
    output_directory: Annotated[
        Path | None,
        typer.Option(
            "--save",
            metavar="DIR",
            file_okay=False,
            help="Write copies with the boxes drawn. Nothing is overwritten.",
        ),
    ] = None,
    strictness: options.Strictness = DEFAULT_STRICTNESS,
    normalization: options.Normalization = None,
    resize: options.Resize = None,
) -> None:
    """Print where each object in each image is, and what it is."""
    classifier = Classifier.open(
        model, strictness=strictness, normalisation=normalization, resize=resize, detector=detector
    )
    image_counts: Counter[bool] = Counter()  # By whether the image is readable.
    status_counts: Counter[Status] = Counter()

    def count_records() -> Generator[ImageRecord]:
        with closing(_generate_records(classifier, paths, output_directory)) as records:
            for record in records:
                image_counts[record.error is None] += 1
                status_counts.update(detection.result.status for detection in record.detections)
                yield record

    print_records("Detecting", count_records(), lambda: _open_writer(output_format, classifier))
    unreadable_clause = f"; {image_counts[False]:,} unreadable" if image_counts[False] else ""
    print_message(
        f"{format_count(status_counts.total(), 'object')} in "
        f"{format_count(image_counts[True], 'image')}: {status_counts[Status.OK]:,} ok, "
        f"{status_counts[Status.UNSURE]:,} unsure{unreadable_clause} ({describe_model(classifier)})"
    )
    if image_counts[False]:
        raise typer.Exit(EXIT_FAILURE)


def _generate_records(
    classifier: Classifier, paths: list[Path], output_directory: Path | None
) -> Generator[ImageRecord]:
    def create_record(path: Path) -> ImageRecord:
        try:
            detections = tuple(classifier.detect(path))
            copy = encode_annotated_copy(path, detections) if output_directory else None
        except ImageError as error:
            return ImageRecord(path, error=error.reason)
        return ImageRecord(path, detections, annotated_copy=copy)

    if output_directory is None:
        yield from parallel_map(create_record, find_input_images(paths))
        return
    writer = AnnotatedCopyWriter(output_directory, paths)
    # Listed before the first write, so that no new copy becomes an input.
    image_paths = list(find_input_images(paths, [output_directory]))
    with closing(parallel_map(create_record, image_paths)) as records:
        for record in records:
            if record.annotated_copy:
                writer.write_copy(record.path, record.annotated_copy)
            yield record


def _open_writer(
    output_format: OutputFormat, classifier: Classifier
) -> Callable[[ImageRecord], None]:
    match output_format:
        case OutputFormat.TABLE:
            table = ResultTable(classifier, "x,y,width,height".ljust(BOX_CELL_WIDTH))
            return lambda record: _print_table_rows(table, record)
        case OutputFormat.CSV:
            write_rows = open_csv_writer(DETECTION_CSV_COLUMNS)
            return lambda record: write_rows(_format_csv_rows(record))
        case OutputFormat.JSONL:
            return _print_json_line


def _print_table_rows(table: ResultTable, record: ImageRecord) -> None:
    if record.error_result:
        table.print_result(record.error_result)
    elif not record.detections:
        table.print_row("", "", "", f"{record.path}  (no object found)")
    for detection in record.detections:
        table.print_result(detection.result, ",".join(f"{value:.3f}" for value in detection.box))


def _format_csv_rows(record: ImageRecord) -> list[list[str]]:
    def map_cells(result: Result) -> dict[str, str]:
        return dict(zip(CSV_COLUMNS, format_csv_row(result), strict=True))

    rows = [
        map_cells(detection.result)
        | {name: f"{value:.4f}" for name, value in detection.box._asdict().items()}
        for detection in record.detections
    ]
    if record.error_result:
        rows = [map_cells(record.error_result)]
    elif not rows:
        rows = [{"path": escape_csv_cell(str(record.path)), "status": NO_OBJECT_STATUS}]
    return [[row.get(column, "") for column in DETECTION_CSV_COLUMNS] for row in rows]


def _print_json_line(record: ImageRecord) -> None:
    objects = [detection.to_dict() for detection in record.detections]
    print(json.dumps({"path": str(record.path), "objects": objects, "error": record.error}))
