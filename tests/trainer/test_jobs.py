import copy
from pathlib import Path

import numpy as np
import pytest
import torch

from desktop.engine import Classifier, Status
from tests.helpers.samples import make_image, save_image
from tests.helpers.training import create_color_run, requires_cuda
from trainer import jobs
from trainer.export.checkpoints import Checkpoint
from trainer.export.exporter import export_checkpoint
from trainer.tasks.catalog import load_task
from trainer.tasks.recipes import Kind
from trainer.training.run_options import RunOptions

RIDGE_OVERRIDES = {"optimizer_name": "ridge", "feature_group_weights": (1, 1, 1)}


def make_stripes(seed):
    return (
        np.random.default_rng(seed)
        .integers(0, 256, (1, 12, 3), np.uint8)
        .repeat(8, 1)
        .repeat(96, 0)
    )


@pytest.mark.parametrize(
    ("kind", "recipe_overrides"),
    [
        (Kind.ACCURATE, {"input_size_px": 56, "epoch_count": 1, "trainable_block_count": 1}),
        (Kind.FAST, {"input_size_px": 64, "epoch_count": 2, "batch_size": 16}),
        (Kind.FAST, {"input_size_px": 64, "epoch_count": 1, **RIDGE_OVERRIDES}),
    ],
)
def test_pretrained_kinds_learn_new_task(color_dataset, kind, recipe_overrides, device):
    run, task = create_color_run(color_dataset, kind, **recipe_overrides)
    jobs.complete_run(run, task, device)
    classifier = Classifier.open(run.directory.model_path)
    assert classifier.classify(make_image("red", seed=99)).top[0].label == "red"
    assert classifier.classify(np.full((90, 90, 3), 255, np.uint8)).status is Status.UNSURE
    if kind is Kind.ACCURATE:
        rebuilt_model = export_checkpoint(run.directory.checkpoint_path).serialize_model()
        Path("rebuilt.onnx").write_bytes(rebuilt_model)
        expected = classifier.run_inference(make_image()).probabilities
        actual = Classifier.open("rebuilt.onnx").run_inference(make_image()).probabilities
        assert actual == pytest.approx(expected, abs=1e-4)


def test_negatives_are_unsure_after_kernel_refit(color_dataset, tmp_path, device):
    for seed in range(12):
        save_image(make_stripes(seed), tmp_path / "stripes" / f"{seed}.png")
    task = load_task("colors")
    overrides = {"input_size_px": 64, "refit_size_px": 96, "min_steps_per_epoch": 1}
    task.recipes[Kind.FAST] = copy.replace(task.recipes[Kind.FAST], **overrides)
    options = RunOptions(
        [color_dataset], epoch_count=1, negative_directories=[tmp_path / "stripes"]
    )
    run = jobs.create_run(task, Kind.FAST, options)
    jobs.complete_run(run, task, device)
    classifier = Classifier.open(run.directory.model_path)
    assert classifier.info.width_px == 96
    assert classifier.classify(make_image("red", seed=99)).top[0].label == "red"
    assert classifier.classify(make_stripes(99)).status is Status.UNSURE
    checkpoint = Checkpoint.load(run.directory.checkpoint_path)
    assert checkpoint.head.kernel and "late_stages.1.0.conv.weight" in checkpoint.encoder_state


@requires_cuda
@pytest.mark.parametrize("kind", [Kind.ACCURATE, Kind.FAST, Kind.CLASSIC])
def test_gradient_descent_runs_on_cuda(color_dataset, kind):
    run, task = create_color_run(color_dataset, kind, input_size_px=56, epoch_count=8)
    jobs.complete_run(run, task, torch.device("cuda"))
    classifier = Classifier.open(run.directory.model_path)
    assert classifier.classify(make_image("red", seed=99)).top[0].label == "red"
