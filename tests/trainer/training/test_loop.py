import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from desktop.engine.common.errors import SortsightError, UsageError
from tests.helpers.training import CPU, create_color_run, invoke_trainer
from trainer import jobs
from trainer.tasks.recipes import Kind
from trainer.training import loop
from trainer.training.runs import Run
from trainer.training.validation import ValidationMetrics


def test_resumed_run_equals_uninterrupted_run(color_dataset, device, monkeypatch):
    reference_run, _ = create_color_run(color_dataset, epoch_count=4)
    expected_network, expected_history = loop.train_network(reference_run, device)
    run, task = create_color_run(color_dataset, epoch_count=4)
    train_one_epoch = loop._train_one_epoch

    def interrupt_third_epoch(network, optimizer, criterion, loader, epoch, device):
        if epoch == 3:
            raise KeyboardInterrupt
        return train_one_epoch(network, optimizer, criterion, loader, epoch, device)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_train_one_epoch", interrupt_third_epoch)
        jobs.complete_run(run, task, device)
    assert run.directory.path.name == "colors-classic-2"
    with pytest.raises(UsageError, match=r"--epochs 9.*other options"):
        invoke_trainer("train", "colors", "--kind", "classic", "--resume", "--epochs", 9)
    network, history = loop.train_network(jobs.find_interrupted_run(task, Kind.CLASSIC), device)
    assert [metrics.val_loss for metrics in history] == [
        metrics.val_loss for metrics in expected_history
    ]
    assert torch.equal(network.classifier.weight, expected_network.classifier.weight)


def test_killed_run_resumes_after_last_saved_epoch(color_dataset):
    arguments = ["train", "colors", "--kind", "classic"]
    command = [sys.executable, "-m", "trainer", *arguments, "--data", color_dataset]
    with subprocess.Popen(
        [*command, "--epochs", "30"], stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if line.startswith("Epoch 2/"))
        process.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
    result = invoke_trainer(*arguments, "--resume")
    assert "Epoch 2/" not in result.stderr
    epochs = json.loads(Path("runs/colors-classic-1/history.json").read_text())["epochs"]
    assert [epoch["number"] for epoch in epochs] == list(range(1, 31))
    run = Run.find_latest("colors", Kind.CLASSIC, finished=True)
    assert run.directory.model_path.exists()
    assert not any(path.is_dir() for path in run.directory.path.iterdir())


def test_locked_run_is_not_trained_twice(color_dataset):
    run, task = create_color_run(color_dataset)
    with run.directory.acquire_lock(), pytest.raises(SortsightError, match="locked"):
        jobs.complete_run(run, task, CPU)


def test_best_epoch_is_returned_instead_of_last(color_dataset, monkeypatch):
    accuracies, weights_by_epoch = iter([0.5, 0.9, 0.7]), []

    def record_weights(network, run, device):
        weights_by_epoch.append(network.classifier.weight.detach().clone())
        return ValidationMetrics(loss=1.0, accuracy=next(accuracies), augmented_accuracy=None)

    monkeypatch.setattr(loop, "validate_network", record_weights)
    run, _ = create_color_run(color_dataset, epoch_count=3)
    network, _ = loop.train_network(run, CPU)
    matches = [torch.equal(network.classifier.weight, weights) for weights in weights_by_epoch]
    assert matches == [False, True, False]
