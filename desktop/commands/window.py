"""`sortsight [PATH | --camera SOURCE]`"""

from pathlib import Path
from typing import Annotated

import typer

from desktop.commands import options
from desktop.engine.common.errors import UsageError


def open_window(
    path: Annotated[
        Path | None,
        typer.Argument(metavar="path", exists=True, help="A folder or an image to open."),
    ] = None,
    camera_address: Annotated[
        str | None,
        typer.Option(
            "--camera", metavar="SOURCE", help="A camera index, a video file or a stream URL."
        ),
    ] = None,
    model: options.OptionalModel = None,
    strictness: options.OptionalStrictness = None,
) -> None:
    """Open the window. The word `window` may be left out."""
    if path is not None and camera_address is not None:
        # The address is omitted, since it may contain a password.
        raise UsageError(f"PATH and --camera are mutually exclusive, got both (PATH is {path}).")

    from desktop.ui.app import run_application

    raise typer.Exit(run_application(path, camera_address, model, strictness))
