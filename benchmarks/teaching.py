"""`python -m benchmarks.teaching`: teaching on top of a model, from names, and its unsure rule."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer

from benchmarks.accuracy import (
    LANDFILL_DATASET,
    RECYCLABLE_LABELS,
    TRIAL_COUNT,
    DataDirectory,
    load_ood_photos,
)
from desktop.console import run_command
from desktop.engine import Classifier, Status
from desktop.engine.data.datasets import read_dataset
from desktop.engine.data.layouts import Example
from desktop.engine.inference.catalog import find_model
from desktop.engine.learning.few_shot import train_few_shot_model
from desktop.engine.learning.kinds import Kind
from desktop.engine.review.cached_classifier import CachedClassifier

BASE_LABELS = (*RECYCLABLE_LABELS, "food")
BASE_EXAMPLES_PER_CLASS = 10
TAUGHT_CLASS_COUNT, TAUGHT_EXAMPLES_PER_CLASS = 3, 20
UNRELATED_PHOTO_STEP = 4

app = typer.Typer(add_completion=False, no_args_is_help=True)


class Outcome(NamedTuple):
    """Fractions of the images."""

    right: float
    ok: float


def sample_examples(examples: Sequence[Example], class_size: int, seed: int) -> list[Example]:
    rng, sample = np.random.default_rng(seed), []
    for label in sorted({example.label for example in examples}):
        members = [example for example in examples if example.label == label]
        sample += [members[index] for index in rng.permutation(len(members))[:class_size]]
    return sample


@contextmanager
def teach_model(examples: Sequence[Example], **options: Any) -> Iterator[Classifier]:
    with tempfile.TemporaryDirectory(prefix="sortsight-benchmark-") as temporary_directory:
        directory = Path(temporary_directory, "examples")
        for example in examples:
            (directory / example.label).mkdir(parents=True, exist_ok=True)
            shutil.copy(example.path, directory / example.label)
        model_path = directory.with_suffix(".onnx")
        result = train_few_shot_model(directory if examples else None, model_path, **options)
        result.model_file.commit()
        yield Classifier.open(model_path)


def measure_outcome(classifier: Classifier, examples: Sequence[Example]) -> Outcome:
    """Classify as the Folder page does, so that each image is encoded once for all trials."""
    results = list(CachedClassifier(classifier).classify_files(item.path for item in examples))
    is_right = [r.top[0].label == item.label for r, item in zip(results, examples, strict=True)]
    is_ok = [result.status is Status.OK for result in results]
    return Outcome(float(np.mean(is_right)), float(np.mean(is_ok)))


@app.command("base")
def evaluate_base(data_directory: DataDirectory) -> None:
    """Add landfill photos and the class food to `garbage`."""
    landfill = _read_examples(data_directory / LANDFILL_DATASET)
    known = [example for example in landfill if example.label in BASE_LABELS]
    unknown = [example for example in landfill if example.label in ("textile", "vegetation")]
    trashnet = _read_examples(data_directory / "garbage" / "test")
    _print_outcomes("garbage, TrashNet", [measure_outcome(Classifier.open("garbage"), trashnet)])
    trials = []
    for seed in range(TRIAL_COUNT):
        sample = sample_examples(known, BASE_EXAMPLES_PER_CLASS, seed)
        others = [example for example in known if example not in sample]
        with teach_model(sample, base_path=find_model("garbage")) as classifier:
            trials.append([measure_outcome(classifier, s) for s in (others, trashnet, unknown)])
    titles = "the other images", "TrashNet", "textile and vegetation"
    for title, outcomes in zip(titles, zip(*trials, strict=True), strict=True):
        _print_outcomes(title, outcomes)


@app.command("names")
def evaluate_names(data_directory: DataDirectory, dataset: str, class_sizes: list[int]) -> None:
    """Teach from the class names and a few training images a class, which may be 0."""
    training, test = (_read_examples(data_directory / dataset / s) for s in ("train", "test"))
    labels = sorted({example.label for example in training})
    unrelated_paths = list(load_ood_photos(data_directory, dataset.partition("-")[0]))
    unrelated = [Example(path, "") for path in unrelated_paths[::UNRELATED_PHOTO_STEP]]
    for class_size in class_sizes:
        trials = []
        for seed in range(TRIAL_COUNT if class_size else 1):
            sample = sample_examples(training, class_size, seed)
            with teach_model(sample, labels=labels) as classifier:
                trials.append([measure_outcome(classifier, s) for s in (test, unrelated)])
        for title, outcomes in zip(("test", "unrelated"), zip(*trials, strict=True), strict=True):
            _print_outcomes(f"{class_size} a class, {title}", outcomes)


@app.command("unknown")
def evaluate_unknown_objects(data_directory: DataDirectory, kind: Kind, step: int = 1) -> None:
    """Teach every `step`-th triple of TrashNet's classes, and show it the other three."""
    training, test = (_read_examples(data_directory / "garbage" / s) for s in ("train", "test"))
    triples = list(combinations(sorted({item.label for item in test}), TAUGHT_CLASS_COUNT))
    own_outcomes, other_outcomes = [], []
    for seed, labels in enumerate(triples[::step]):
        candidates = [example for example in training if example.label in labels]
        sample = sample_examples(candidates, TAUGHT_EXAMPLES_PER_CLASS, seed)
        with teach_model(sample, kind=kind) as classifier:
            own_outcomes.append(measure_outcome(classifier, [e for e in test if e.label in labels]))
            others = [example for example in test if example.label not in labels]
            other_outcomes.append(measure_outcome(classifier, others))
    _print_outcomes("its own classes", own_outcomes)
    _print_outcomes("the other classes", other_outcomes)


def _read_examples(directory: Path) -> list[Example]:
    return list(read_dataset([directory]).examples)


def _print_outcomes(title: str, outcomes: Sequence[Outcome]) -> None:
    parts = (
        f"{name} {np.mean(values):.1%} ({min(values):.1%} to {max(values):.1%})"
        for name, values in zip(Outcome._fields, zip(*outcomes, strict=True), strict=True)
    )
    print(f"{title}: {', '.join(parts)}", flush=True)


if __name__ == "__main__":
    run_command(app)
