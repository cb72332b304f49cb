"""Run directories, format 1: run.json, history.json and state.safetensors."""

import copy
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from desktop.engine import SortsightError
from tests.helpers.tensor_files import assert_keeps_keys, read_raw_tensor_file
from tests.helpers.training import CPU, invoke_trainer
from trainer.tasks.recipes import AugmentationConfig, Kind, Recipe
from trainer.training.history import EpochMetrics
from trainer.training.loop import train_network
from trainer.training.run_directory import RunDirectory
from trainer.training.runs import Run
from trainer.training.state import TrainingState, load_training_state, save_training_state

SAMPLE_DIRECTORY = Path(__file__).parent / "v1"
FINISHED_SAMPLE = RunDirectory(SAMPLE_DIRECTORY / "runs" / "colors-classic-1")
INTERRUPTED_SAMPLE = RunDirectory(SAMPLE_DIRECTORY / "runs" / "colors-classic-2")
STORED_DATA_DIRECTORY = "/home/user/colors"


def read_json(path):
    return json.loads(path.read_bytes())


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def interrupted_run():
    """Copy both samples to ./runs, and point the interrupted one to the sample images."""
    shutil.copytree(SAMPLE_DIRECTORY / "runs", "runs")
    directory = RunDirectory(Path("runs", INTERRUPTED_SAMPLE.path.name))
    escaped_path = json.dumps((SAMPLE_DIRECTORY / "colors").as_posix())[1:-1]
    text = directory.config_path.read_text()
    directory.config_path.write_text(text.replace(STORED_DATA_DIRECTORY, escaped_path))
    return Run.load(directory)


def test_every_run_value_is_loaded():
    run = Run.load(FINISHED_SAMPLE)
    assert (run.task_name, run.seed) == ("colors", 0)
    assert run.data_directories == (Path(STORED_DATA_DIRECTORY),)
    assert run.recipe == Recipe(
        kind=Kind.CLASSIC,
        input_size_px=16,
        epoch_count=3,
        batch_size=4,
        learning_rate=0.02,
        layers=("conv 4 3 same", "relu", "pool", "pool", "dense 8", "relu"),
        head_lr_multiplier=2,
        label_smoothing=0.05,
        oversample_minority_classes=True,
        embedding_bank_size=8,
        augmentation=AugmentationConfig(
            horizontal_flip=True,
            scale_jitter=0.1,
            translation_jitter=0.04,
            aspect_jitter=0.1,
            brightness_jitter=0.05,
            color_jitter=0.02,
            degradation_probability=0.1,
        ),
    )
    assert (run.splits.labels, run.splits.warnings) == (("green", "red"), ())
    assert [
        [example.path.as_posix(), example.label, example.split] for example in run.splits.examples
    ] == read_json(FINISHED_SAMPLE.config_path)["examples"]


def test_run_is_written_with_same_keys_and_values():
    run = Run.load(FINISHED_SAMPLE)
    new_run = Run.create(run.task_name, run.recipe, run.options, run.splits)
    stored_text = new_run.directory.config_path.read_text().replace("\\\\", "/")  # For Windows.
    assert_keeps_keys(json.loads(stored_text), read_json(FINISHED_SAMPLE.config_path))


def test_state_and_history_are_loaded_and_written_with_same_keys_and_values():
    state = load_training_state(INTERRUPTED_SAMPLE, EpochMetrics)
    assert state.history[1] == EpochMetrics(
        epoch=2,
        train_loss=0.32382036248842877,
        train_accuracy=11 / 12,
        val_loss=0.048607584089040756,
        val_accuracy=1,
        augmented_val_accuracy=None,
        elapsed_s=0.03892070500000955,
    )
    directory = RunDirectory.create("copy")
    save_training_state(directory, state)
    assert_keeps_keys(read_json(directory.history_path), read_json(INTERRUPTED_SAMPLE.history_path))
    arrays, metadata = read_raw_tensor_file(directory.state_path)
    expected_arrays, expected_metadata = read_raw_tensor_file(INTERRUPTED_SAMPLE.state_path)
    np.testing.assert_equal(arrays, expected_arrays)
    assert_keeps_keys(metadata, expected_metadata)


def test_finished_sample_is_exported(interrupted_run):
    result = invoke_trainer("export", "colors", "--kind", "classic", "--out", "colors.onnx")
    assert FINISHED_SAMPLE.path.name in result.stderr
    assert Path("colors.onnx").read_bytes() == FINISHED_SAMPLE.model_path.read_bytes()


def test_interrupted_sample_continues_with_its_weights_and_optimizer_state(interrupted_run):
    _, history = train_network(interrupted_run, CPU)
    expected = read_json(FINISHED_SAMPLE.history_path)["epochs"][2]
    # The tolerance covers bfloat16 against float32. An untrained network has a loss of 0.69.
    assert history[2].train_loss == pytest.approx(expected["train_loss"], abs=0.03)
    assert history[2].val_loss == pytest.approx(expected["val_loss"], abs=0.01)
    arrays, _ = read_raw_tensor_file(interrupted_run.directory.state_path)
    assert arrays.keys() == read_raw_tensor_file(INTERRUPTED_SAMPLE.state_path)[0].keys()
    assert arrays["optimiser.0.step"] == 9


def test_interrupted_sample_is_completed_by_resume_option(interrupted_run):
    result = invoke_trainer("train", "colors", "--kind", "classic", "--resume")
    assert "Epoch 3/3" in result.stderr and "Epoch 2/3" not in result.stderr
    epochs = read_json(interrupted_run.directory.history_path)["epochs"]
    assert epochs[:2] == read_json(INTERRUPTED_SAMPLE.history_path)["epochs"]
    assert interrupted_run.directory.model_path.exists()


def test_undecodable_file_name_and_nan_loss_round_trip():
    run = Run.load(FINISHED_SAMPLE)
    example = copy.replace(run.splits.examples[0], path=Path("caf\udce9.png"))
    splits = copy.replace(run.splits, examples=(example,))
    new_run = Run.create(run.task_name, run.recipe, run.options, splits)
    assert Run.load(new_run.directory) == new_run
    metrics = load_training_state(INTERRUPTED_SAMPLE, EpochMetrics).history[0]
    save_training_state(
        new_run.directory, TrainingState([copy.replace(metrics, val_loss=math.nan)])
    )
    assert math.isnan(load_training_state(new_run.directory, EpochMetrics).history[0].val_loss)


@pytest.mark.parametrize(
    ("original", "replacement", "expected_message"),
    [
        ('"format": 1, "task"', '"format": 3, "renamed"', "newer Sortsight.*got 3"),
        ('"batch": 4', '"batch": 0', "damaged.*`recipe.batch`.*got 0"),
        ('"seed": 0,', "", "damaged.*`seed`"),
        ("]]}", "", "damaged"),
    ],
)
def test_invalid_run_file_names_cause(interrupted_run, original, replacement, expected_message):
    path = interrupted_run.directory.config_path
    path.write_text(path.read_text().replace(original, replacement))
    with pytest.raises(SortsightError, match=rf"run\.json.*{expected_message}"):
        Run.load(interrupted_run.directory)
