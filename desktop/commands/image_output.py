"""Streaming output with one record per image, which `classify` and `detect` share."""

import csv
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import typer

from desktop.console import discard_stdout, escape_control_characters, print_message, show_progress
from desktop.engine import Classifier, Result, SortsightError, Status
from desktop.engine.imaging.discovery import find_images
from desktop.engine.imaging.managed_directories import ManagedKind

MAX_LABEL_COLUMN_WIDTH = 32
"""In characters. A longer label shifts its own row instead of widening every row."""


def find_input_images(
    paths: Sequence[Path], excluded_directories: Iterable[Path] = ()
) -> Iterator[Path]:
    """Like `find_images`, but name the skipped directories, and raise if there is no image."""
    image_paths = find_images(paths, excluded_directories, _print_skipped_directory)
    if (first_path := next(image_paths, None)) is None:
        raise SortsightError(f"There are no images in {', '.join(map(str, paths))}.")
    yield first_path
    yield from image_paths


def print_records[Record](
    description: str,
    records: Generator[Record],
    open_writer: Callable[[], Callable[[Record], object]],
) -> None:
    """Print each record as it arrives. `open_writer` prints the header, before the first one."""
    try:
        with (
            show_progress(description, enabled=not sys.stdout.isatty()) as report_progress,
            closing(records),
        ):
            for record_count, record in enumerate(records, 1):
                if record_count == 1:
                    write_record = open_writer()
                write_record(record)
                sys.stdout.flush()
                report_progress(record_count)
    except BrokenPipeError:  # The reader, such as `head`, closed the pipe: not an error.
        discard_stdout()
        raise typer.Exit from None


def open_csv_writer(columns: Sequence[str]) -> Callable[[Iterable[Sequence[str]]], None]:
    """Print the header, and return the function that prints rows."""
    # Excel needs a BOM to read a file as UTF-8. A pipe gets none, since most parsers reject it.
    if sys.stdout.seekable() and not sys.stdout.isatty() and sys.stdout.tell() == 0:
        sys.stdout.write("\ufeff")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    return writer.writerows


class ResultTable:
    """Prints its header when it is created. An `extra_cell` goes before the path."""

    def __init__(self, classifier: Classifier, extra_header: str = "") -> None:
        longest_width = max(map(len, ("unsure", *classifier.info.labels)))
        self._label_width = min(MAX_LABEL_COLUMN_WIDTH, longest_width)
        self._extra_width = len(extra_header) + 2 if extra_header else 0
        self.print_row("label", "confidence", extra_header, "path")

    def print_row(self, label: str, confidence: str, extra_cell: str, path: str) -> None:
        cells = f"{label:{self._label_width}}  {confidence:>10}  {extra_cell:{self._extra_width}}"
        print(escape_control_characters(cells + path))

    def print_result(self, result: Result, extra_cell: str = "") -> None:
        confidence, detail = "", ""
        if result.correction:
            detail = "corrected"
        elif result.status is Status.OK:
            confidence = f"{result.confidence:.1%}"
        elif result.status is Status.ERROR:
            detail = result.error or ""
        else:
            best_guess = f"best guess {result.top[0].label} {result.top[0].confidence:.0%}"
            detail = "nothing there" if result.empty else best_guess
        path = f"{result.path}  ({detail})" if detail else str(result.path)
        self.print_row(result.final_label or result.status, confidence, extra_cell, path)


def describe_model(classifier: Classifier) -> str:
    return f"{classifier.path.stem} on {classifier.provider}"


def _print_skipped_directory(directory: Path, kind: ManagedKind) -> None:
    print_message(f"Skipped: {escape_control_characters(directory)}: It is {kind}.")
