"""What the `train` and `export` commands do for a detector task."""

import copy
import datetime
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
import torch

from desktop.console import print_message
from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.errors import DataError, UsageError
from desktop.engine.common.file_system import write_atomically
from desktop.engine.common.formatting import format_count
from desktop.engine.inference.detector import Detector
from desktop.engine.inference.detector_metadata import DetectorInfo
from desktop.engine.inference.metadata import ModelCard
from desktop.engine.inference.runtime import open_session
from trainer.data.yolo import Corners
from trainer.detection.batches import SceneBatches
from trainer.detection.checkpoints import save_checkpoint
from trainer.detection.evaluation import evaluate_detector
from trainer.detection.export import export_detector_graph, serialize_detector
from trainer.detection.image_store import ImageStore
from trainer.detection.loop import train_detector
from trainer.detection.network import DetectorNetwork
from trainer.detection.photometric import augment_photometry
from trainer.detection.recipe import DetectorTask
from trainer.detection.report import write_detector_report
from trainer.detection.runs import DetectorEpochMetrics, DetectorRun
from trainer.detection.synthesis.library import Library
from trainer.export.graphs import validate_onnx_model
from trainer.jobs import HELD_OUT_SPLIT_NAMES, lock_resumable_run
from trainer.training.devices import select_device
from trainer.training.run_options import RunOptions

CALIBRATION_IMAGE_COUNT = 48


def train_task(
    task: DetectorTask, options: RunOptions, device: torch.device, *, resume: bool = False
) -> DetectorRun:
    """Train the remaining epochs of a new or resumed run, and write its files."""
    run = _find_interrupted_run(task, options) if resume else _create_run(task, options)
    split_sizes = (
        f"{len(run.get_examples(split)):,} {split}" for split in ("train", "val", "test")
    )
    print_message(f"{run.directory.path}: {', '.join(split_sizes)}; on {device}")
    info = _build_info(task, run)
    with lock_resumable_run(run.directory, run.resume_command):
        with open_scene_batches(run) as batches:
            network, history = train_detector(run, batches, info, device)
            scenes = sample_scenes(batches)
        print_message("Exporting and checking the detector.")
        write_run_outputs(run, network, info, history, scenes)
        run.directory.state_path.unlink()
    print_message(f"The report is {run.directory.report_path}")
    return run


def export_task(task: DetectorTask, options: RunOptions) -> bytes:
    """Return the model file of a new run or, without data directories, of the latest one."""
    run = None if options.format_arguments() else DetectorRun.find_latest(task.name, finished=True)
    if run:
        print_message(f"Using the newest finished run, {run.directory.path}.")
    else:
        run = train_task(task, options, select_device("auto"))
    Detector.open(run.directory.model_path)  # Raises if the app cannot load the file.
    model = run.directory.model_path.read_bytes()
    validate_onnx_model(model)
    return model


@contextmanager
def open_scene_batches(run: DetectorRun) -> Iterator[SceneBatches]:
    recipe = run.document.recipe
    with (
        run.directory.create_cache_directory() as cache_directory,
        closing(ImageStore(cache_directory / "images")) as store,
    ):
        library = Library(store, recipe.target)
        library.load_examples(run.get_examples("train"))
        if paths := library.skipped_paths:
            message = (
                f"Left out {format_count(len(paths), 'image')}, such as {paths[0]}: unreadable, or "
                "without a label file and without one clear object on a plain background."
            )
            if not library.has_targets:
                raise DataError(f"No image of --data is usable. {message}")
            print_message(message)
        yield SceneBatches(library, recipe, run.document.seed)


def sample_scenes(batches: SceneBatches) -> list[tuple[ImageArray, list[Corners]]]:
    """Return augmented training images of one size, each with its boxes."""
    recipe = copy.replace(batches.recipe, batch_size=CALIBRATION_IMAGE_COUNT)
    images, labels = copy.replace(batches, recipe=recipe)[0]
    torch.manual_seed(batches.seed)
    size = np.tile(images.shape[2:0:-1], 2)
    return [
        (image, [tuple(row[:4] / size) for row in rows if row[4] == 1])
        for image, rows in zip(
            augment_photometry(images).byte().numpy(), labels.numpy(), strict=True
        )
    ]


def write_run_outputs(
    run: DetectorRun,
    network: DetectorNetwork,
    info: DetectorInfo,
    history: Sequence[DetectorEpochMetrics],
    scenes: Sequence[tuple[ImageArray, Sequence[Corners]]],
) -> None:
    """Write the checkpoint, the report and, last, the model. `scenes` calibrate the int8 ranges."""
    directory, validation_examples = run.directory, run.get_examples("val")
    graph, variants = export_detector_graph(
        network,
        info,
        [image for image, _ in scenes],
        lambda detector: evaluate_detector(detector, validation_examples).metrics.average_precision,
    )
    detector = Detector(directory.model_path, open_session(graph), info)
    accuracy = {}
    for split, split_name in HELD_OUT_SPLIT_NAMES.items():
        if examples := run.get_examples(split):
            evaluation = evaluate_detector(detector, examples)
            accuracy[split_name] = evaluation.metrics.average_precision
            title = f"{directory.path.name}, on its {split_name} split"
            for message in (*evaluation.warnings, f"{title}: {evaluation.metrics.summary}"):
                print_message(message)
    save_checkpoint(network, directory.checkpoint_path)
    write_detector_report(
        directory.report_path,
        evaluation,
        variants,
        title=title,
        command=run.reproduce_command,
        warnings=run.document.warnings,
        history=history,
        scenes=scenes,
    )
    info = copy.replace(info, card=copy.replace(info.card, accuracy=accuracy))
    write_atomically(directory.model_path, serialize_detector(graph, info))


def _create_run(task: DetectorTask, options: RunOptions) -> DetectorRun:
    if not options.data_directories:
        raise UsageError(
            f"{task.name} needs --data DIR, with images/ and labels/ in the YOLO format."
        )
    run = DetectorRun.create(task, options)
    for warning in run.document.warnings:
        print_message(warning)
    return run


def _find_interrupted_run(task: DetectorTask, options: RunOptions) -> DetectorRun:
    run = DetectorRun.find_latest(task.name, finished=False)
    if run is None:
        raise UsageError(f"./runs has no unfinished run of {task.name}. Omit --resume.")
    options.validate_resume(run.options, run.directory.path, run.reproduce_command)
    return run


def _build_info(task: DetectorTask, run: DetectorRun) -> DetectorInfo:
    card = ModelCard(
        description=task.description,
        kind="detector",
        data=task.data_description,
        licence=task.license,
        date=datetime.date.today().isoformat(),
    )
    recipe = run.document.recipe
    return DetectorInfo(recipe.input_side_px, recipe.threshold, card, recipe.background_penalty)
