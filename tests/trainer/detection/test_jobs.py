import copy
from pathlib import Path

import pytest
import torch

from desktop.engine.common.errors import UsageError
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.catalog import list_named_models
from desktop.engine.inference.detector import Detector
from tests.helpers.detection import compute_best_ious, draw_boxes_on_belt, write_yolo_dataset
from tests.helpers.training import invoke_trainer
from trainer import commands
from trainer.detection import jobs, loop
from trainer.detection.loss import compute_loss
from trainer.detection.recipe import load_detector_task
from trainer.training.run_options import RunOptions


def load_short_task(name):
    task = load_detector_task(name)
    changes = {"epoch_count": 2, "steps_per_epoch": 3, "batch_size": 4, "input_side_px": 128}
    return copy.replace(task, recipe=copy.replace(task.recipe, **changes))


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "load_detector_task", load_short_task)
    return write_yolo_dataset(tmp_path / "boxes")


def test_detector_is_trained_exported_evaluated_and_used(dataset):
    (dataset / "images" / "0.png").write_bytes(b"damaged")
    result = invoke_trainer("export", "item-detector", "--data", dataset)
    assert "Left out 1 image" in result.stderr
    detector = Detector.open("item-detector")
    assert detector.path == Path("exported/detectors/item-detector.onnx").resolve()
    assert "item-detector" not in list_named_models()
    assert detector.info.card.accuracy == {"validation": 1}
    box = Box(0.2, 0.3, 0.3, 0.4)
    assert compute_best_ious([box], detector.detect(draw_boxes_on_belt([box])))[0] > 0.7
    run_path = Path("runs/item-detector-1")
    html = (run_path / "report.html").read_text(encoding="utf-8")
    assert all(text in html for text in ("One training batch", "int8", "--batch-size 4 --seed 0"))
    assert not any(path.is_dir() for path in run_path.iterdir())

    assert (
        "newest finished run" in invoke_trainer("export", "item-detector", "--out", "a.onnx").stderr
    )
    result = invoke_trainer("evaluate", "a.onnx", "--data", dataset, "--report", "a.html")
    assert "On 7 images: average precision 100.0%" in result.stdout
    assert result.exit_code == 1 and "0.png" in Path("a.html").read_text(encoding="utf-8")


def test_resumed_run_equals_uninterrupted_run(dataset, device, monkeypatch):
    trained_weights, train_one_epoch = [], loop._train_one_epoch
    monkeypatch.setattr(
        jobs,
        "write_run_outputs",
        lambda _, network, *__: trained_weights.append(network.head.weight),
    )

    def interrupt_second_epoch(steps, step_count, title):
        if title.startswith("Epoch 2"):
            raise KeyboardInterrupt
        return train_one_epoch(steps, step_count, title)

    task = load_short_task("hand-detector")
    jobs.train_task(task, RunOptions([dataset]), device)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_train_one_epoch", interrupt_second_epoch)
        jobs.train_task(task, RunOptions([dataset]), device)
    with pytest.raises(UsageError, match=r"--negatives .*other options"):
        invoke_trainer("train", "hand-detector", "--resume", "--negatives", dataset)
    result = invoke_trainer("train", "hand-detector", "--resume", "--device", device.type)
    assert "Epoch 1/" not in result.stderr and "Epoch 2/" in result.stderr
    torch.testing.assert_close(*trained_weights)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["export", "item-detector"], "needs --data"),
        (["train", "item-detector", "--kind", "fast"], "Omit --kind"),
        (["train", "item-detector", "--resume"], "no unfinished run"),
        (["train", "item-detector", "--learning-rate", "nan"], "--learning-rate must be"),
    ],
)
def test_invalid_options_name_cause(arguments, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        invoke_trainer(*arguments)


def test_descent_on_loss_finds_target_and_leaves_ignored_area_alone():
    labels = torch.tensor([[[8, 8, 40, 24, 1], [40, 40, 64, 64, 0], [-1] * 5]], dtype=torch.float32)
    parameters = torch.zeros(1, 5, 8, 8, requires_grad=True)
    optimizer = torch.optim.Adam([parameters], lr=0.05)
    for _ in range(200):
        predictions = torch.cat([parameters[:, :1], 8 * parameters[:, 1:].exp()], dim=1)
        optimizer.zero_grad()
        compute_loss(predictions, labels).backward()
        optimizer.step()
    scores = predictions[0, 0].sigmoid()
    assert scores[1, 2] > 0.75 and scores[7, 0] < 0.2 and scores[6, 6] == 0.5
    assert predictions[0, 1:, 1, 2].tolist() == pytest.approx([12, 4, 20, 12], abs=1)
