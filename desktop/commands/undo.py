"""`sortsight undo DIR`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from desktop.console import EXIT_FAILURE, escape_control_characters, print_message, show_progress
from desktop.engine.common.formatting import format_count
from desktop.engine.sorting.results import OperationSummary
from desktop.engine.sorting.undo import list_undoable_sorts, undo_sort


def undo_last_sort(
    output_directory: Annotated[
        Path,
        typer.Argument(
            metavar="folder", exists=True, file_okay=False, help="What `sort --into` was given."
        ),
    ],
    source_directory: Annotated[
        Path | None,
        typer.Option(
            "--source",
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Where the folder that the files came from is now, if it cannot be found.",
        ),
    ] = None,
    forget: Annotated[
        bool,
        typer.Option("--forget", help="Take back what is possible, and give up on the rest."),
    ] = False,
) -> None:
    """Take back the newest sort into a folder. Files changed since are left alone."""
    summary = OperationSummary()
    with (
        show_progress("Undoing") as report_progress,
        closing(
            undo_sort(output_directory, source_directory=source_directory, forget=forget)
        ) as operations,
    ):
        for operation in operations:
            summary.add_result(operation)
            report_progress(summary.total_count)
            if operation.reason:
                message = f"Left alone: {operation.target}: {operation.reason}"
                print_message(escape_control_characters(message))
    print(summary.format_undo_message())
    if summary.unprocessed_count and not forget:
        print_message(
            "The journal keeps the rest. Fix the causes above and run undo again. Add --source DIR "
            "if the source folder has moved, or --forget to leave these files as they are."
        )
        raise typer.Exit(EXIT_FAILURE)
    if remaining_sorts := list_undoable_sorts(output_directory):
        remaining = format_count(len(remaining_sorts), "earlier sort")
        print_message(f"Run undo again to go further back: {remaining}.")
