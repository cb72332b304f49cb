"""Console output and exit codes, shared by the app's and the trainer's commands."""

import glob
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn, TextIO

from desktop.engine.common.errors import SortsightError, UsageError
from desktop.engine.common.process import configure_process

EXIT_SUCCESS = 0
EXIT_FAILURE = 1
EXIT_USAGE_ERROR = 2
EXIT_INTERRUPTED = 130
"""128 + SIGINT, as a shell reports it."""
REDIRECTED_TABLE_WIDTH = 400
"""In characters; wide enough that a row in a file or pipe stays on one line."""

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""C0 and C1 controls, line separators, bidirectional overrides and lone surrogates."""


def escape_control_characters(text: object) -> str:
    """Return `str(text)` as one line that cannot inject terminal escape sequences."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def print_message(message: object) -> None:
    """Print to standard error. Control characters other than newlines are escaped."""
    lines = map(escape_control_characters, str(message).split("\n"))
    try:
        print("\n".join(lines), file=sys.stderr, flush=True)
    except OSError:  # A closed pipe must not abort the work that the message is about.
        _redirect_to_null_device(sys.stderr)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table to standard output. Cells are plain text, never rich markup."""
    # rich is imported on demand, since it would delay the start of every command.
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    headers = (Column(name, overflow="fold") for name in columns)
    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else REDIRECTED_TABLE_WIDTH).print(table)


@contextmanager
def show_progress(description: str, *, enabled: bool = True) -> Iterator[Callable[..., None]]:
    """Display a progress bar on standard error, if that is a terminal.

    Yields `report_progress(completed, total=None, description=None)`. None leaves a value as it is.
    """
    if not (enabled and sys.stderr.isatty()):
        yield lambda completed, total=None, description=None: None
        return

    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as progress_bar:
        task_id = progress_bar.add_task(escape_control_characters(description), total=None)

        def report_progress(
            completed: int, total: int | None = None, description: str | None = None
        ) -> None:
            progress_bar.update(task_id, completed=completed, total=total, description=description)

        yield report_progress


def run_command(app: Callable[[], object]) -> NoReturn:
    """Configure the process, run a typer app and exit. All commands' errors are caught here."""
    _open_missing_streams()
    if sys.platform == "win32":  # Its shells leave wildcards to the program.
        sys.argv[1:] = expand_wildcards(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    exit_code = EXIT_SUCCESS
    try:
        try:
            configure_process()
            app()
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        exit_code = EXIT_INTERRUPTED
    except BrokenPipeError:
        discard_stdout()
        exit_code = EXIT_FAILURE
    except (SortsightError, OSError) as error:
        print_message(f"Error: {error}")
        discard_stdout()
        exit_code = EXIT_USAGE_ERROR if isinstance(error, UsageError) else EXIT_FAILURE
    sys.exit(exit_code)


def discard_stdout() -> None:
    """Redirect an unwritable stdout to the null device, so that the flush at exit cannot fail."""
    try:
        sys.stdout.flush()
    except OSError:
        _redirect_to_null_device(sys.stdout)


def expand_wildcards(arguments: Iterable[str]) -> list[str]:
    """Expand `~`, `*`, `?` and `**` like a Unix shell. An argument without a match is retained.

    Brackets are literal, as elsewhere on Windows, where `photo[1].jpg` is a common name.
    """
    expanded_arguments = []
    for argument in map(os.path.expanduser, arguments):
        is_pattern = ("*" in argument or "?" in argument) and "://" not in argument
        pattern = argument.replace("[", "[[]")
        matches = glob.glob(pattern, recursive=True) if is_pattern else []  # noqa: PTH207
        expanded_arguments += sorted(matches) or [argument]
    return expanded_arguments


def _open_missing_streams() -> None:
    """Python sets a standard stream to None if it was closed at start-up, or under `pythonw`.

    Opening them in this order also reserves descriptors 0 to 2, so that a native library's
    message cannot end up in a file that the command opens.
    """
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115


def _redirect_to_null_device(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
