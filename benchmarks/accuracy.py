"""`python -m benchmarks.accuracy`: the metrics in the model cards and of few-shot training."""

import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
import typer

from benchmarks.processes import run_process
from desktop.console import run_command
from desktop.engine import Classifier, Status
from desktop.engine.data.datasets import read_dataset
from desktop.engine.data.layouts import Example
from desktop.engine.imaging.discovery import find_images
from desktop.engine.inference.native_model import NativeModel
from desktop.engine.learning.sampling import sample_evenly
from trainer.data.splits import make_splits
from trainer.reporting.evaluation import Evaluation, evaluate_classifier, find_held_out_examples
from trainer.tasks.catalog import list_task_names

DOMAIN_SHIFT_DATASETS = {
    "garbage": ("garbage-web",),
    "gestures": ("gestures-webcam/varied", "gestures-webcam/one-room"),
}
"""By task: test sets from other cameras and people than the training set."""
FRAME_DATASETS = {"garbage": "garbage-floor", "gestures": "gestures-frames"}
"""By task: whole camera frames with one small object, in the YOLO layout."""
LANDFILL_DATASET = "garbage-landfill"
RECYCLABLE_LABELS = ("cardboard", "glass", "metal", "paper", "plastic")
OUTSIDE_LABELS = ("food", "textile", "vegetation")
SCENE_DATASETS = ("gestures-frames/images", "garbage-floor/images")
"""Hands and floors that no model has trained on, even as negatives."""
OOD_PHOTOS_PER_TASK = 100
FEW_SHOT_EXAMPLES_PER_CLASS = 20
INCREMENTAL_EXAMPLE_COUNT = 10
"""Added to one class before retraining, which measures the feature cache."""
SMALL_CLASS_SIZE, LARGE_CLASS_SIZE = 10, 100
TRIAL_COUNT = 3
"""Few-shot accuracy depends on the sample, so it is measured with several seeds."""
MODEL_FILE_NAME = "taught.onnx"

app = typer.Typer(add_completion=False, no_args_is_help=True)
DataDirectory = Annotated[
    Path, typer.Argument(metavar="data", exists=True, resolve_path=True, help="A folder per set.")
]


class LandfillScores(NamedTuple):
    accuracy: float
    ok_fraction: float
    ok_accuracy: float
    outside_recycled_fraction: float


def load_test_split(data_directory: Path, task: str) -> list[Example]:
    if task == "gestures":  # The photographed hands have no predefined split.
        directories = [data_directory / "gestures", data_directory / "gestures-cgi"]
        return make_splits(directories, seed=0).get_examples("test")
    return find_held_out_examples([data_directory / task])[0]


def load_frames(data_directory: Path, task: str) -> list[Example]:
    """Label each frame with the class of its first box."""
    directory = data_directory / FRAME_DATASETS[task]
    class_names = (directory / "classes.txt").read_text(encoding="utf-8").splitlines()

    def read_label(path: Path) -> str:
        text = (directory / "labels" / f"{path.stem}.txt").read_text(encoding="utf-8")
        return class_names[int(text.split()[0])]

    return [Example(path, read_label(path)) for path in find_images([directory / "images"])]


def compute_ok_fractions(evaluation: Evaluation) -> tuple[float, float]:
    """Return the fractions of images that are right and `ok`, and wrong and `ok`."""
    is_ok = np.array([result.status is Status.OK for result in evaluation.results])
    is_correct = evaluation.is_correct
    return float(np.mean(is_ok & is_correct)), float(np.mean(is_ok & ~is_correct))


def load_ood_photos(data_directory: Path, task: str) -> Iterator[Path]:
    """Yield out-of-distribution photos, sampled evenly from the other tasks' held-out sets."""
    for other_task in sorted(set(list_task_names()) - {task}):
        examples = find_held_out_examples([data_directory / other_task])[0]
        yield from (example.path for example in sample_evenly(examples, OOD_PHOTOS_PER_TASK))


def load_scene_photos(data_directory: Path, task: str) -> Iterator[Path]:
    """Yield photos of hands and of floors, except those that show `task`."""
    for name in SCENE_DATASETS:
        if not name.startswith(task):
            paths = list(find_images([data_directory / name]))
            yield from sample_evenly(paths, OOD_PHOTOS_PER_TASK)


def measure_landfill(classifier: Classifier, data_directory: Path, step: int = 1) -> LandfillScores:
    """Use every `step`-th photo."""
    examples = read_dataset([data_directory / LANDFILL_DATASET]).examples[::step]
    recyclables = [example for example in examples if example.label in RECYCLABLE_LABELS]
    evaluation = evaluate_classifier(classifier, recyclables)
    right_fraction, _ = compute_ok_fractions(evaluation)
    results = classifier.classify_paths(e.path for e in examples if e.label in OUTSIDE_LABELS)
    return LandfillScores(
        evaluation.accuracy,
        evaluation.ok_fraction,
        right_fraction / evaluation.ok_fraction,
        float(np.mean([result.label in RECYCLABLE_LABELS for result in results])),
    )


def compute_unsure_fraction(classifier: Classifier, paths: Iterable[Path]) -> float:
    results = classifier.classify_paths(paths)
    return float(np.mean([result.status is Status.UNSURE for result in results]))


@app.command("card")
def evaluate_model(data_directory: DataDirectory, task: str, model: str) -> None:
    """Accuracy, calibration and the unsure rule of one model."""
    classifier = Classifier.open(model)
    _print_metrics(classifier, data_directory, task)
    unsure_fraction = compute_unsure_fraction(classifier, load_scene_photos(data_directory, task))
    print(f"  hands and floors: unsure {unsure_fraction:.1%}", flush=True)
    if task == "garbage":
        scores = measure_landfill(classifier, data_directory)._asdict()
        print("  landfill:", ", ".join(f"{name} {value:.1%}" for name, value in scores.items()))


@app.command("objects")
def evaluate_cropping(data_directory: DataDirectory, task: str, model: str) -> None:
    """Small objects and other photos, without and with the model's cropping to the main object."""
    classifier = Classifier.open(model)
    info = msgspec.structs.replace(classifier.info, crop_policy="never")
    whole_image_classifier = replace(classifier, model=NativeModel(classifier.model.session, info))
    classifiers = {"whole": whole_image_classifier, classifier.info.crop_policy: classifier}
    datasets = {FRAME_DATASETS[task]: load_frames(data_directory, task)}
    for name in (task, *DOMAIN_SHIFT_DATASETS[task]):
        examples = read_dataset([data_directory / name]).examples
        if selected_examples := [item for item in examples if name != task or item.split == "val"]:
            datasets[name] = selected_examples
    for name, dataset_examples in datasets.items():
        for framing, variant in classifiers.items():
            evaluation = evaluate_classifier(variant, dataset_examples)
            right_fraction, wrong_fraction = compute_ok_fractions(evaluation)
            print(
                f"  {name}, {framing}: right {evaluation.accuracy:.1%}, "
                f"right and ok {right_fraction:.1%}, wrong and ok {wrong_fraction:.1%}",
                flush=True,
            )
    for framing, variant in classifiers.items():
        unsure_fraction = compute_unsure_fraction(variant, load_ood_photos(data_directory, task))
        print(f"  other tasks' photos, {framing}: unsure {unsure_fraction:.1%}", flush=True)


@app.command("teaching")
def evaluate_few_shot_training(data_directory: DataDirectory, task: str) -> None:
    """Teach from a few training images a class, several times, and then from all."""
    training_directory = data_directory / task / "train"
    paths_by_label = _group_paths_by_label(training_directory)
    with tempfile.TemporaryDirectory(prefix="sortsight-benchmark-") as temporary_directory:
        working_directory = Path(temporary_directory)
        model_path = working_directory / MODEL_FILE_NAME
        for seed in range(TRIAL_COUNT):
            rng, trial_directory = np.random.default_rng(seed), working_directory / str(seed)
            for label, paths in paths_by_label.items():
                shuffled_paths = _shuffle_paths(paths, rng)
                _copy_files(shuffled_paths[:FEW_SHOT_EXAMPLES_PER_CLASS], trial_directory / label)
            _time_training(trial_directory, model_path, f"{FEW_SHOT_EXAMPLES_PER_CLASS} a class")
            _print_metrics(Classifier.open(model_path), data_directory, task)
            # The last class receives the additional examples.
            extra_paths = shuffled_paths[FEW_SHOT_EXAMPLES_PER_CLASS:][:INCREMENTAL_EXAMPLE_COUNT]
            _copy_files(extra_paths, trial_directory / label)
            _time_training(trial_directory, model_path, f"again with {len(extra_paths)} more")
        _time_training(training_directory, model_path, "all")
        _print_metrics(Classifier.open(model_path), data_directory, task)


@app.command("uneven")
def evaluate_uneven_classes(
    data_directory: DataDirectory, task: str, small_label: str, large_label: str
) -> None:
    """Teach two classes from equally few images, and again with many more of the second."""
    paths_by_label = _group_paths_by_label(data_directory / task / "train")
    test_examples = load_test_split(data_directory, task)
    for seed in range(TRIAL_COUNT):
        rng = np.random.default_rng(seed)
        small_paths = _shuffle_paths(paths_by_label[small_label], rng)[:SMALL_CLASS_SIZE]
        large_paths = _shuffle_paths(paths_by_label[large_label], rng)
        with tempfile.TemporaryDirectory(prefix="sortsight-benchmark-") as temporary_directory:
            example_directory = Path(temporary_directory, "examples")
            model_path = Path(temporary_directory, MODEL_FILE_NAME)
            _copy_files(small_paths, example_directory / small_label)
            for size in (SMALL_CLASS_SIZE, LARGE_CLASS_SIZE):
                _copy_files(large_paths[:size], example_directory / large_label)
                _time_training(example_directory, model_path, f"{SMALL_CLASS_SIZE} and {size}")
                _print_class_outcomes(Classifier.open(model_path), test_examples)


def _print_class_outcomes(classifier: Classifier, examples: Sequence[Example]) -> None:
    for label in classifier.info.labels:
        evaluation = evaluate_classifier(classifier, [e for e in examples if e.label == label])
        accepted_errors = [result.label not in (None, label) for result in evaluation.results]
        print(
            f"  {label}: right {evaluation.accuracy:.1%}, ok {evaluation.ok_fraction:.1%}, "
            f"ok but wrong {np.mean(accepted_errors):.1%}",
            flush=True,
        )


def _group_paths_by_label(directory: Path) -> dict[str, list[Path]]:
    paths_by_label: defaultdict[str, list[Path]] = defaultdict(list)
    for example in read_dataset([directory]).examples:
        paths_by_label[example.label].append(example.path)
    return dict(paths_by_label)


def _shuffle_paths(paths: Sequence[Path], rng: np.random.Generator) -> list[Path]:
    return [paths[index] for index in rng.permutation(len(paths)).tolist()]


def _copy_files(paths: Iterable[Path], output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    for path in paths:
        shutil.copy(path, output_directory)


def _time_training(example_directory: Path, model_path: Path, description: str) -> None:
    command = [sys.executable, "-m", "desktop", "teach", example_directory, "--out", model_path]
    elapsed_s = run_process(command, model_path.parent).elapsed_s
    print(f"Teaching {description}: {elapsed_s:.1f} s", flush=True)


def _print_metrics(classifier: Classifier, data_directory: Path, task: str) -> None:
    datasets = {"test": load_test_split(data_directory, task)}
    for name in DOMAIN_SHIFT_DATASETS.get(task, ()):
        datasets[name] = list(read_dataset([data_directory / name]).examples)
    labels = classifier.info.labels
    for name, examples in datasets.items():
        evaluation = evaluate_classifier(classifier, examples)
        print(
            f"  {name}: {evaluation.summary}, ok {evaluation.ok_fraction:.1%}, "
            f"wrong and ok {compute_ok_fractions(evaluation)[1]:.1%}, "
            f"calibration error {evaluation.expected_calibration_error:.3f}"
        )
        if unknown_paths := [example.path for example in examples if example.label not in labels]:
            unsure_fraction = compute_unsure_fraction(classifier, unknown_paths)
            print(f"  {name}, of no class: unsure {unsure_fraction:.1%}")
    unsure_fraction = compute_unsure_fraction(classifier, load_ood_photos(data_directory, task))
    print(f"  other tasks' photos: unsure {unsure_fraction:.1%}", flush=True)


if __name__ == "__main__":
    run_command(app)
