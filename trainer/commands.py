"""The `sortsight-trainer` command line. torch is imported only by the commands that need it."""

from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from desktop import console
from desktop.engine import SortsightError
from desktop.engine.common.errors import UsageError
from desktop.engine.common.file_system import write_atomically
from desktop.engine.inference.catalog import DETECTOR_SUBDIRECTORY
from desktop.engine.inference.detector import is_detector
from desktop.engine.inference.detector_metadata import DETECTOR_METADATA_KEY
from desktop.engine.inference.metadata import METADATA_KEY
from trainer.command_lines import format_trainer_command
from trainer.detection.recipe import DETECTOR_TASK_NAMES, load_detector_task
from trainer.measurement import measure_classifier, measure_detector
from trainer.tasks.catalog import Task, list_task_names, load_task
from trainer.tasks.recipes import Kind
from trainer.training.run_options import RunOptions

REPORT_SIGNATURE = b'name="generator" content="Sortsight"'

app = typer.Typer(
    help="Train image classifiers and detectors, and export them for the Sortsight app.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class DeviceName(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


TaskArgument = Annotated[
    str, typer.Argument(metavar="TASK", help="One of `tasks`, or a new name with --data.")
]
DATA_OPTION = typer.Option(
    "--data",
    metavar="DIR",
    help="A data set: a folder, a zip file or a label CSV. May be repeated.",
)
NegativesOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--negatives", metavar="DIR", help="Images of things outside the task. May be repeated."
    ),
]
ValidationOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--validation", metavar="DIR", help="A data set to validate on, best from another camera."
    ),
]
KindOption = Annotated[Kind | None, typer.Option("--kind", help="By default, the task's own.")]


@app.command("train")
def train_model(
    task_name: TaskArgument,
    data_directories: Annotated[list[Path] | None, DATA_OPTION] = None,
    negative_directories: NegativesOption = None,
    validation_directories: ValidationOption = None,
    kind: KindOption = None,
    device_name: Annotated[DeviceName, typer.Option("--device")] = DeviceName.AUTO,
    epoch_count: Annotated[int | None, typer.Option("--epochs", min=1, metavar="N")] = None,
    learning_rate: Annotated[
        float | None,
        typer.Option(
            "--learning-rate",
            metavar="RATE",
            help="The backbone's peak rate. New layers may get a multiple.",
        ),
    ] = None,
    batch_size: Annotated[int | None, typer.Option("--batch-size", min=2, metavar="N")] = None,
    seed: Annotated[int | None, typer.Option("--seed", min=0, max=2**32, metavar="N")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the newest unfinished run.")
    ] = False,
) -> None:
    """Train a model into a new folder under ./runs, with a report."""
    options = RunOptions(
        data_directories or (),
        epoch_count,
        seed,
        negative_directories or (),
        validation_directories or (),
        learning_rate,
        batch_size,
    )
    _check_task_options(task_name, kind, options)
    if task_name in DETECTOR_TASK_NAMES:
        model_path, export_arguments = _train_detector(task_name, options, device_name, resume), []
    else:
        task = load_task(task_name)
        kind = kind or task.default_kind
        model_path = _train_classifier(task, kind, options, device_name, resume)
        export_arguments = ["--kind", kind.value]
    print(console.escape_control_characters(model_path))
    export_command = format_trainer_command("export", task_name, *export_arguments)
    console.print_message(f"To use it in the app by name: {export_command}")


@app.command("export")
def export_model(
    task_name: TaskArgument,
    data_directories: Annotated[list[Path] | None, DATA_OPTION] = None,
    negative_directories: NegativesOption = None,
    validation_directories: ValidationOption = None,
    kind: KindOption = None,
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="By default, exported/TASK.onnx.")
    ] = None,
) -> None:
    """Write one self-contained ONNX file. With --data, train first."""
    options = RunOptions(
        data_directories or (), None, None, negative_directories or (), validation_directories or ()
    )
    _check_task_options(task_name, kind, options)
    if task_name in DETECTOR_TASK_NAMES:
        output_path = output_path or Path("exported", DETECTOR_SUBDIRECTORY, f"{task_name}.onnx")
        _check_replaceable(output_path, DETECTOR_METADATA_KEY.encode(), "detector", "--out")
        _require_package("torch")
        from trainer.detection.jobs import export_task

        model = export_task(load_detector_task(task_name), options)
    else:
        task = load_task(task_name)
        kind = kind or task.default_kind
        output_path = output_path or Path("exported", f"{task.get_model_name(kind)}.onnx")
        _check_replaceable(output_path, METADATA_KEY.encode(), "model", "--out")
        _require_package("torch")
        from trainer import jobs

        model = jobs.export_model(task, kind, options)
    write_atomically(output_path, model)
    print(console.escape_control_characters(output_path))


@app.command("evaluate")
def evaluate_model(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A name or an .onnx file.")],
    data_directories: Annotated[list[Path], DATA_OPTION],
    report_path: Annotated[
        Path | None, typer.Option("--report", metavar="FILE", help="Also write an HTML page.")
    ] = None,
) -> None:
    """Measure a classifier or a detector on labeled images, through the app's own code."""
    if report_path:
        _require_package("matplotlib")
        _check_replaceable(report_path, REPORT_SIGNATURE, "report", "--report")
    evaluate = measure_detector if is_detector(model) else measure_classifier
    unreadable_count = evaluate(model, data_directories, report_path)
    if report_path:
        console.print_message(f"The report is {report_path}")
    if unreadable_count:
        raise typer.Exit(1)


@app.command("tasks")
def list_tasks() -> None:
    """List the tasks that have recipes."""
    rows = []
    for task in map(load_task, list_task_names()):
        page_urls = "; ".join(source.page_url for source in task.sources)
        rows.append((task.name, task.default_kind.value, task.description, page_urls))
    for detector_task in map(load_detector_task, DETECTOR_TASK_NAMES):
        rows.append((detector_task.name, "detector", detector_task.description, ""))
    console.print_table(("Task", "Default kind", "Description", "Data"), rows)


def _check_task_options(task_name: str, kind: Kind | None, options: RunOptions) -> None:
    if task_name in DETECTOR_TASK_NAMES and kind:
        raise UsageError(f"{task_name} has one kind only. Omit --kind, got {kind}.")
    if options.learning_rate is not None and not 0 < options.learning_rate <= 1:
        raise UsageError(
            f"--learning-rate must be above 0 and at most 1, got {options.learning_rate}."
        )


def _train_classifier(
    task: Task, kind: Kind, options: RunOptions, device_name: str, resume: bool
) -> Path:
    _require_package("torch")
    from trainer import jobs
    from trainer.training.devices import select_device

    device = select_device(device_name)
    if resume:
        run = jobs.find_interrupted_run(task, kind)
        options.validate_resume(run.options, run.directory.path, run.reproduce_command)
    else:
        run = jobs.create_run(task, kind, options)
    jobs.complete_run(run, task, device)
    return run.directory.model_path


def _train_detector(task_name: str, options: RunOptions, device_name: str, resume: bool) -> Path:
    _require_package("torch")
    from trainer.detection.jobs import train_task
    from trainer.training.devices import select_device

    run = train_task(
        load_detector_task(task_name), options, select_device(device_name), resume=resume
    )
    return run.directory.model_path


def _require_package(name: str) -> None:
    if find_spec(name) is None:
        raise SortsightError(
            f"The package {name} is not installed. In the project directory, run: "
            'pip install ".[train]"'
        )


def _check_replaceable(path: Path, signature: bytes, file_type: str, option_name: str) -> None:
    """Allow overwriting only an earlier output, recognized by `signature` in its content."""
    if path.exists() and not (path.is_file() and signature in path.read_bytes()):
        raise UsageError(
            f"{path} exists and is not a Sortsight {file_type}. "
            f"Give another path with {option_name}."
        )


def main() -> None:
    console.run_command(app)
