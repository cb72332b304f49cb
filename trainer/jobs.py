"""What the `train` and `export` commands do, from the data directories to the output files."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from desktop.console import print_message
from desktop.engine import Classifier
from desktop.engine.common.errors import UsageError
from desktop.engine.common.file_system import write_atomically
from desktop.engine.data.archives import is_zip_file
from desktop.engine.data.split_names import Split
from desktop.engine.learning.class_balance import build_card_accuracy
from trainer.data.box_crops import has_box_labels
from trainer.data.downloads import download_task_data
from trainer.data.sources import load_dataset
from trainer.data.splits import make_splits
from trainer.export.checkpoints import Checkpoint, get_bundled_checkpoint_path
from trainer.export.exporter import ExportedClassifier, export_checkpoint, export_network
from trainer.export.graphs import validate_onnx_model
from trainer.reporting.classifier_report import TrainingSummary, write_classifier_report
from trainer.reporting.evaluation import Evaluation, evaluate_classifier
from trainer.tasks.catalog import Task
from trainer.tasks.recipes import Kind
from trainer.training.devices import has_native_bfloat16, select_device
from trainer.training.history import EpochMetrics, select_best_epoch
from trainer.training.kernel_refit import refit_kernel_head
from trainer.training.large import train_large_model
from trainer.training.loop import train_network
from trainer.training.run_directory import RunDirectory
from trainer.training.run_options import RunOptions
from trainer.training.runs import Run
from trainer.training.teacher import compute_teacher_outputs

HELD_OUT_SPLIT_NAMES: dict[Split, str] = {"val": "validation", "test": "test"}
"""The values are the keys of the model card's `accuracy`."""


def create_run(task: Task, kind: Kind, options: RunOptions) -> Run:
    """Without `options.data_directories`, the task's public data is downloaded."""
    recipe = options.override_recipe(task.recipes[kind])
    if recipe.is_ridge_only and (options.learning_rate or options.batch_size):
        raise UsageError(
            f"The {kind} kind of {task.name} is solved in closed form. "
            "Omit --learning-rate and --batch-size, or choose another --kind."
        )
    directories = tuple(options.data_directories) or download_task_data(task)
    splits = make_splits(
        directories,
        options.seed or 0,
        keep_near_duplicates_together=bool(task.keep_near_duplicates_together),
        validation_directories=options.validation_directories,
        negative_directories=options.negative_directories,
    )
    training_count = len(splits.get_examples("train"))
    if (options.batch_size or 0) > max(training_count, task.recipes[kind].batch_size):
        raise UsageError(
            f"--batch-size must be at most the {training_count:,} training images, "
            f"got {options.batch_size:,}."
        )
    for warning in splits.warnings:
        print_message(warning)
    return Run.create(
        task.name, recipe, copy.replace(options, data_directories=directories), splits
    )


def find_interrupted_run(task: Task, kind: Kind) -> Run:
    run = Run.find_latest(task.name, kind, finished=False)
    if run is None:
        raise UsageError(f"./runs has no unfinished {kind} run of {task.name}. Omit --resume.")
    for path in (*run.data_directories, *run.validation_directories):
        if is_zip_file(path) or has_box_labels(path):
            load_dataset(path)  # Restores the run's image paths if the cache was cleared.
    return run


@contextmanager
def lock_resumable_run(directory: RunDirectory, resume_command: str) -> Iterator[None]:
    try:
        with directory.acquire_lock():
            yield
    except KeyboardInterrupt:
        print_message(f"Interrupted. To resume: {resume_command}")
        raise


def complete_run(run: Run, task: Task, device: torch.device) -> None:
    """Train the remaining epochs, then write the run's checkpoint, report and model."""
    precision = "bfloat16" if has_native_bfloat16(device) else "float32"
    if run.recipe.kind is Kind.LARGE and device.type == "cpu":
        precision = "int8"
    split_sizes = ", ".join(
        f"{len(run.splits.get_examples(split)):,} {split}" for split in ("train", "val", "test")
    )
    print_message(
        f"{run.directory.path}: {len(run.splits.labels)} classes; {split_sizes}; "
        f"on {device} in {precision}"
    )
    with lock_resumable_run(run.directory, run.resume_command):
        evaluations = _train_and_export(run, task, device)
    for name, evaluation in evaluations.items():
        print_message(f"{name.capitalize()} accuracy of the exported model: {evaluation.summary}")
    for warning in evaluations.get("test", evaluations["validation"]).chance_warnings:
        print_message(warning)
    print_message(f"The report is {run.directory.report_path}")


def export_model(task: Task, kind: Kind, options: RunOptions) -> bytes:
    """Return the content of a checked model file.

    With any `options`, it comes from a new run. Otherwise it comes from the latest finished
    run, else from the bundled checkpoint, else from a new run on the task's public data.
    """
    has_options = bool(options.format_arguments())
    run = None if has_options else Run.find_latest(task.name, kind, finished=True)
    checkpoint_path = get_bundled_checkpoint_path(task.name, kind)
    if run:
        print_message(f"Using the newest finished run, {run.directory.path}.")
    elif not has_options and checkpoint_path.exists():
        print_message(f"Using the bundled checkpoint {checkpoint_path.name}.")
        exported = export_checkpoint(checkpoint_path)
        return exported.replace_info(crop_policy=task.crop_policy).serialize_model()
    else:
        run = create_run(task, kind, options)
        print_message(f"Training first, on {', '.join(map(str, run.data_directories))}.")
        complete_run(run, task, select_device("auto"))
    Classifier.open(run.directory.model_path)  # Raises if the app cannot load the file.
    model = run.directory.model_path.read_bytes()
    validate_onnx_model(model)
    return model


def _train_classifier(
    run: Run, task: Task, device: torch.device
) -> tuple[ExportedClassifier, list[EpochMetrics]]:
    if run.recipe.kind is Kind.LARGE:
        return train_large_model(run, task, device)
    teacher_outputs = None
    if run.recipe.has_large_teacher:
        if not run.directory.teacher_path.exists():
            checkpoint_path = _find_or_train_teacher(run, task, device)
            print_message(f"Distilling {checkpoint_path}.")
            write_atomically(run.directory.teacher_path, checkpoint_path.read_bytes())
        teacher_outputs = compute_teacher_outputs(run, device)
    network, history = train_network(run, device, teacher_outputs)
    print_message(f"Keeping epoch {select_best_epoch(history).epoch}. Exporting and checking it.")
    if run.recipe.refit_size_px:
        network, run = refit_kernel_head(network, run, device, teacher_outputs)
    return export_network(network, run, task), history


def _find_or_train_teacher(run: Run, task: Task, device: torch.device) -> Path:
    """Return the checkpoint of a `large` model of `task` that has the labels of `run`."""
    latest_run = Run.find_latest(task.name, Kind.LARGE, finished=True)
    paths = [latest_run.directory.checkpoint_path] if latest_run else []
    for path in (*paths, get_bundled_checkpoint_path(task.name, Kind.LARGE)):
        if path.exists() and Checkpoint.load(path).info.labels == run.splits.labels:
            return path
    print_message("Training a large model first, as the teacher.")
    teacher_run = Run.create(task.name, task.recipes[Kind.LARGE], run.options, run.splits)
    complete_run(teacher_run, task, device)
    return teacher_run.directory.checkpoint_path


def _train_and_export(run: Run, task: Task, device: torch.device) -> dict[str, Evaluation]:
    directory = run.directory
    exported, history = _train_classifier(run, task, device)
    evaluations = _evaluate_held_out_splits(exported, run)
    card_accuracy: dict[str, float] = {}
    for name, evaluation in evaluations.items():
        card_accuracy |= build_card_accuracy(
            name, evaluation.accuracy, evaluation.balanced_accuracy
        )
    exported = exported.replace_accuracy(card_accuracy)
    exported.checkpoint.save(directory.checkpoint_path)
    split_name = "test" if "test" in evaluations else "validation"
    write_classifier_report(
        directory.report_path,
        f"{directory.path.name}, on its {split_name} split",
        evaluations[split_name],
        run.reproduce_command,
        exported.variants,
        TrainingSummary.from_run(run, history, exported.checkpoint.head),
    )
    write_atomically(directory.model_path, exported.serialize_model())
    directory.temporary_model_path.unlink()
    directory.state_path.unlink(missing_ok=True)
    return evaluations


def _evaluate_held_out_splits(exported: ExportedClassifier, run: Run) -> dict[str, Evaluation]:
    write_atomically(run.directory.temporary_model_path, exported.serialize_model())
    classifier = Classifier.open(run.directory.temporary_model_path)
    return {
        name: evaluate_classifier(classifier, examples)
        for split, name in HELD_OUT_SPLIT_NAMES.items()
        if (examples := run.splits.get_examples(split))
    }
