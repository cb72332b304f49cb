"""`sortsight sort DIR --into DIR`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from desktop.commands import options
from desktop.console import EXIT_FAILURE, escape_control_characters, print_message, show_progress
from desktop.engine import Classifier
from desktop.engine.inference.catalog import DEFAULT_MODEL
from desktop.engine.inference.metadata import DEFAULT_STRICTNESS
from desktop.engine.sorting.results import FileOperationResult, OperationSummary, Outcome
from desktop.engine.sorting.sorter import sort_directory

REASON_PREFIXES = {
    Outcome.DONE: "Copied, not moved",
    Outcome.SKIPPED: "Skipped",
    Outcome.FAILED: "Not sorted",
}


def sort_images(
    source_directory: Annotated[
        Path,
        typer.Argument(
            metavar="folder", exists=True, file_okay=False, help="The folder to read recursively."
        ),
    ],
    output_directory: Annotated[
        Path,
        typer.Option("--into", metavar="DIR", file_okay=False, help="Where the label folders go."),
    ],
    model: options.Model = DEFAULT_MODEL,
    move: Annotated[
        bool, typer.Option("--move", help="Move the files instead of copying.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print where each file would go; change nothing.")
    ] = False,
    strictness: options.Strictness = DEFAULT_STRICTNESS,
    normalization: options.Normalization = None,
    resize: options.Resize = None,
) -> None:
    """Put each image in its label's folder, or in `unsure`. Nothing is overwritten."""
    classifier = Classifier.open(
        model, strictness=strictness, normalisation=normalization, resize=resize
    )
    summary = OperationSummary()
    with (
        show_progress("Sorting") as report_progress,
        closing(
            sort_directory(
                classifier, source_directory, output_directory, move=move, dry_run=dry_run
            )
        ) as operations,
    ):
        for operation in operations:
            summary.add_result(operation)
            report_progress(summary.total_count)
            _print_operation(operation, dry_run=dry_run)
    if not dry_run:
        for directory_name, file_count in sorted(summary.directory_counts.items()):
            print(escape_control_characters(f"{file_count:7}  {output_directory / directory_name}"))
    if summary.total_count:
        print_message(summary.format_sort_message(move=move, dry_run=dry_run))
    else:
        print_message(f"There are no images in {source_directory}.")
    if summary.failed_count:
        raise typer.Exit(EXIT_FAILURE)


def _print_operation(operation: FileOperationResult, *, dry_run: bool) -> None:
    if operation.reason:
        message = f"{REASON_PREFIXES[operation.outcome]}: {operation.source}: {operation.reason}"
        print_message(escape_control_characters(message))
    if dry_run and operation.outcome is Outcome.DONE:
        for source, target in ((operation.source, operation.target), *operation.companions):
            print(escape_control_characters(f"{source} -> {target}"))
