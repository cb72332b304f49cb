"""The `sortsight` entry point.

Command, option and argument names are public, so each is spelled out rather than derived by typer
from a Python name. A command function's docstring is its `--help` text.
"""

import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from desktop.console import run_command
from desktop.engine.common.errors import UsageError

COMMANDS = {
    "window": "open_window",
    "classify": "classify_images",
    "detect": "detect_objects",
    "sort": "sort_images",
    "undo": "undo_last_sort",
    "teach": "teach_model",
    "watch": "watch_source",
    "models": "show_models",
}
"""Maps each command's name to its function in the module `desktop.commands.<name>`."""
DEFAULT_COMMAND = "window"
HELP_OPTIONS = ("-h", "--help")
VERSION_OPTION = "--version"


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"sortsight {version('sortsight')}")
        raise typer.Exit


def _declare_global_options(
    show_version: Annotated[
        bool,
        typer.Option(
            VERSION_OPTION, help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Say what each picture shows, or that it is not known. Offline.

    With no command, `sortsight [PATH | --camera SOURCE] [--model MODEL]` opens the window.
    """


def build_app(command_names: Iterable[str] = COMMANDS) -> typer.Typer:
    """Build a typer app, importing only the modules of `command_names`."""
    app = typer.Typer(
        callback=_declare_global_options,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": list(HELP_OPTIONS)},
    )
    for name in command_names:
        app.command(name)(getattr(import_module(f"desktop.commands.{name}"), COMMANDS[name]))
    return app


def _dispatch_command(arguments: list[str]) -> None:
    first_argument = arguments[0] if arguments else ""
    if first_argument in (*HELP_OPTIONS, VERSION_OPTION):
        app = build_app()
    elif first_argument in COMMANDS:
        app = build_app([first_argument])  # The other commands' imports would delay its start.
    elif not first_argument or first_argument.startswith("-") or Path(first_argument).exists():
        app, arguments = build_app([DEFAULT_COMMAND]), [DEFAULT_COMMAND, *arguments]
    else:
        raise UsageError(
            f"There is no command, file or directory named {first_argument}. "
            f"The commands are {', '.join(COMMANDS)}."
        )
    app(arguments)


def main() -> None:
    run_command(lambda: _dispatch_command(sys.argv[1:]))
