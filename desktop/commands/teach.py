"""`sortsight teach [DIR] --out FILE`"""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from desktop.console import EXIT_FAILURE, print_message, print_table, show_progress
from desktop.engine.common.errors import UsageError
from desktop.engine.common.formatting import format_names
from desktop.engine.data.layouts import MAX_LISTED_CLASSES
from desktop.engine.inference.catalog import find_model
from desktop.engine.inference.metadata import Mode
from desktop.engine.learning.class_names import parse_class_names
from desktop.engine.learning.kinds import Kind

if TYPE_CHECKING:
    from desktop.engine.learning.few_shot_scores import FewShotScores

BYTES_PER_MEGABYTE = 10**6


def teach_model(
    dataset_path: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DIR]", help="A folder per class, a folder with a label CSV, or a zip file."
        ),
    ] = None,
    *,
    output_path: Annotated[
        Path,
        typer.Option(
            "--out", metavar="FILE", help="The model to write. Only a taught one is replaced."
        ),
    ],
    base_model: Annotated[
        str | None,
        typer.Option("--base", metavar="MODEL", help="Add to this model, and keep what it knows."),
    ] = None,
    label_texts: Annotated[
        list[str] | None,
        typer.Option(
            "--labels", metavar="NAMES", help='Learn classes from their names: "cans,food waste".'
        ),
    ] = None,
    kind: Annotated[
        Kind | None,
        typer.Option("--kind", help="The encoder. Default: accurate, or large with --labels."),
    ] = None,
    mode: Annotated[
        Mode | None,
        typer.Option(
            "--mode",
            help="Whether the classes are items, hand gestures or states of the whole scene. "
            "Default: items, or scene if crops of the object do not separate the classes.",
        ),
    ] = None,
    is_gesture_model: Annotated[
        bool, typer.Option("--gestures", help="Short for --mode gestures.")
    ] = False,
    may_download: Annotated[
        bool, typer.Option("--download", help="Allow the one download that --labels needs.")
    ] = False,
    text_encoder_directory: Annotated[
        Path | None,
        typer.Option(
            "--text-encoder", metavar="DIR", help="Take that download from a folder instead."
        ),
    ] = None,
) -> None:
    """Learn your own classes in seconds, from their names or from ten images each."""
    if is_gesture_model and mode not in (None, "gestures"):
        raise UsageError(f"--gestures contradicts --mode {mode}. Omit one of them.")
    if label_texts and dataset_path and not dataset_path.exists():
        raise UsageError(
            f'{dataset_path} does not exist. If it is a name, quote the list: --labels "a, b c".'
        )
    # Imported here, since onnx would delay `sortsight --help`.
    from desktop.engine.learning.few_shot import FewShotResult, train_few_shot_model
    from desktop.engine.learning.text.files import TextEncoderMissingError

    def train_model() -> FewShotResult:
        with show_progress("Learning") as report_progress:
            return train_few_shot_model(
                dataset_path,
                output_path,
                mode="gestures" if is_gesture_model else mode,
                kind=kind,
                base_path=None if base_model is None else find_model(base_model),
                labels=parse_class_names(",".join(label_texts)) if label_texts else (),
                on_progress=report_progress,
            )

    try:
        result = train_model()
    except TextEncoderMissingError as error:  # Only now, so that other errors precede a download.
        _install_text_encoder(str(error), text_encoder_directory, may_download=may_download)
        result = train_model()
    _print_scores(result.scores)
    for warning in result.warnings:
        print_message(warning)
    result.model_file.commit()  # Last, so that Ctrl-C before the message leaves the old model.
    print_message(f"Wrote {result.path}")
    if result.skipped_count:
        raise typer.Exit(EXIT_FAILURE)


def _install_text_encoder(problem: str, directory: Path | None, *, may_download: bool) -> None:
    from desktop.engine.learning.text import files

    is_terminal = sys.stdin.isatty() and sys.stderr.isatty()
    question = f"{files.DOWNLOAD_DESCRIPTION}\nDownload it now?"
    if not (directory or may_download or (is_terminal and typer.confirm(question, err=True))):
        raise UsageError(
            f"{problem} {files.DOWNLOAD_DESCRIPTION} "
            "Pass --download to allow it, or --text-encoder DIR if you have its files."
        )
    install_files = (
        partial(files.import_text_encoder, directory) if directory else files.download_text_encoder
    )
    with show_progress("Installing the text encoder, in MB") as report_progress:
        install_files(
            lambda *byte_counts: report_progress(*(n // BYTES_PER_MEGABYTE for n in byte_counts))
        )


def _print_scores(scores: FewShotScores) -> None:
    rows = [
        (score.label, score.example_count, _format_accuracy(score.accuracy))
        for score in scores.classes
        if score.example_count
    ]
    if rows:
        accuracy = _format_accuracy(scores.balanced_accuracy)
        total_row = "(all, balanced)", scores.example_count, accuracy
        print_table(("Class", "Examples", "Cross-validated accuracy"), [*rows, total_row])
    if labels := [score.label for score in scores.classes if not score.example_count]:
        print_message(f"Classes without examples: {format_names(labels, MAX_LISTED_CLASSES)}.")


def _format_accuracy(accuracy: float | None) -> str:
    return "unknown" if accuracy is None else f"{accuracy:.1%}"
