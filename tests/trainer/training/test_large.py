import copy
from pathlib import Path

import numpy as np
import pytest
from skimage import data

from desktop.engine import Classifier, Status
from desktop.engine.inference.catalog import find_model
from desktop.engine.learning.encoder import Encoder
from tests.helpers.samples import make_image, save_image
from tests.helpers.training import create_color_run
from trainer import jobs
from trainer.export import exporter
from trainer.export.checkpoints import Checkpoint
from trainer.tasks.catalog import Prompts
from trainer.tasks.recipes import Kind
from trainer.training import large
from trainer.training.runs import Run


@pytest.fixture(autouse=True)
def reuse_bundled_encoder(monkeypatch):
    """An export takes half a minute, and the test of `export garbage` covers it."""
    graph = find_model("garbage").read_bytes()
    for module in (large, exporter):
        monkeypatch.setattr(module, "export_dynamic_graph", lambda *_: graph)


def test_fast_model_is_distilled_from_a_new_large_one(tmp_path, monkeypatch, device, text_encoder):
    for color in ("red", "green"):
        for seed in range(7):
            save_image(make_image(color, seed=seed), tmp_path / "data" / color / f"{seed}.png")
    run, task = create_color_run(
        tmp_path / "data",
        Kind.FAST,
        input_size_px=64,
        epoch_count=1,
        batch_size=8,
        has_large_teacher=True,
        teacher_view_count=1,
        anchor_weight=0,
        refit_size_px=64,
    )
    task = copy.replace(
        task, prompts=Prompts(by_label={"Red": ("a red shape",)}, outside=("a cat",))
    )
    encoded_images, extract_features = [], Encoder.extract_features
    monkeypatch.setattr(
        Encoder,
        "extract_features",
        lambda encoder, image: encoded_images.append(image) or extract_features(encoder, image),
    )
    jobs.complete_run(run, task, device)

    teacher_run = Run.find_latest(task.name, Kind.LARGE, finished=True)
    teacher = Classifier.open(teacher_run.directory.model_path)
    for classifier in (teacher, Classifier.open(run.directory.model_path)):
        assert classifier.classify(make_image("red", seed=99)).top[0].label == "red"
        assert classifier.classify(np.full((90, 90, 3), 255, np.uint8)).status is Status.UNSURE
    assert teacher.classify(data.chelsea()).status is Status.UNSURE
    prior = Checkpoint.load(teacher_run.directory.checkpoint_path).head.prior
    assert (len(prior.class_prompts), len(prior.outside_prompts)) == (2, 1)
    html = teacher_run.directory.report_path.read_text(encoding="utf-8")
    assert "Block × " in html and "closed form" in html and "augmented" not in html

    Path("rebuilt.onnx").write_bytes(
        exporter.export_checkpoint(teacher_run.directory.checkpoint_path).serialize_model()
    )
    expected = teacher.run_inference(make_image()).probabilities
    actual = Classifier.open("rebuilt.onnx").run_inference(make_image()).probabilities
    assert actual == pytest.approx(expected, abs=1e-4)

    encoded_images.clear()
    outputs = jobs.compute_teacher_outputs(run, device)
    assert not encoded_images, "the teacher's features are cached"
    class_indices = run.splits.get_class_indices(run.splits.get_examples("train"))
    assert outputs.probabilities.argmax(axis=2).tolist() == [class_indices.tolist()] * 2
