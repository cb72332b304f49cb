from pathlib import Path

import numpy as np
import onnx
import pytest
import typer.main

from desktop.engine import Classifier, SortsightError
from desktop.engine.common.errors import UsageError
from tests.helpers.samples import make_image
from tests.helpers.training import MARKUP_LABEL, create_color_run, invoke_trainer
from trainer.commands import app
from trainer.export.graphs import generate_probe_images

RELEASED_PARAMETERS = {
    "train": ["TASK", "--data", "--kind", "--device", "--epochs", "--seed", "--resume"],
    "export": ["TASK", "--data", "--kind", "--out"],
    "evaluate": ["MODEL", "--data", "--report"],
    "tasks": [],
}


def test_command_and_option_names_are_as_released():
    parameter_names = {
        name: [
            "/".join(parameter.opts + parameter.secondary_opts)
            if parameter.param_type_name == "option"
            else parameter.metavar
            for parameter in command.params
        ]
        for name, command in typer.main.get_command(app).commands.items()
    }
    assert parameter_names.keys() == RELEASED_PARAMETERS.keys()
    for command_name, released_names in RELEASED_PARAMETERS.items():
        assert set(released_names) <= set(parameter_names[command_name])


def test_option_choices_are_as_released():
    help_text = invoke_trainer("train", "-h").stdout
    assert "accurate|fast|classic|large" in help_text and "auto|cpu|cuda|mps" in help_text


def test_model_is_trained_exported_evaluated_and_used(color_dataset):
    result = invoke_trainer("export", "colors", "--kind", "classic", "--data", color_dataset)
    assert "Training first" in result.stderr
    classifier = Classifier.open("colors-classic")
    green_images = [make_image("green", seed=seed) for seed in range(95, 105)]
    assert {classifier.classify(image).label for image in green_images} == {"green"}
    assert classifier.classify(np.zeros((90, 90, 3), np.uint8)).empty
    assert classifier.info.card.accuracy == {"validation": 1, "test": 1}
    model = onnx.load(classifier.path)
    assert (model.ir_version, model.opset_import[0].version) == (10, 20)
    assert "QuantizeLinear" in {node.op_type for node in model.graph.node}
    assert b".py" not in b"".join(node.SerializeToString() for node in model.graph.node)

    html = Path("runs/colors-classic-1/report.html").read_text(encoding="utf-8")
    options = "--epochs 20 --learning-rate 0.001 --batch-size 32 --seed 0"
    for expected in ("Confusion matrix", "One augmented batch", "int8", "64 × 64 px", options):
        assert expected in html
    assert MARKUP_LABEL not in html and 'src="http' not in html

    for _ in range(2):  # The second report replaces the first.
        result = invoke_trainer(
            "evaluate", "colors-classic", "--data", color_dataset, "--report", "report.html"
        )
    assert "100.0% (72 of 72; 95% interval 94.9% to 100.0%)" in result.stdout
    assert "Calibration" in Path("report.html").read_text(encoding="utf-8")

    result = invoke_trainer("export", "colors", "--kind", "classic", "--out", "copy.onnx")
    assert "newest finished run" in result.stderr
    assert Path("copy.onnx").read_bytes() == classifier.path.read_bytes()


def test_options_override_recipe_and_report_claims_no_augmentation(color_dataset):
    options = ["--kind", "classic", "--epochs", 2, "--learning-rate", 0.02, "--batch-size", 8]
    invoke_trainer("train", "gestures", "--data", color_dataset, *options)
    html = Path("runs/gestures-classic-1/report.html").read_text(encoding="utf-8")
    assert "SGD, learning rate 0.02, batch size 8" in html and "18,755" in html
    assert " kB" in html and "0.0 MB" not in html and "augmented" not in html


def test_closed_form_kind_rejects_learning_rate():
    with pytest.raises(UsageError, match="closed form"):
        invoke_trainer("train", "garbage", "--learning-rate", 0.01)


def test_failed_export_keeps_existing_file(color_dataset, color_model):
    run, _ = create_color_run(color_dataset)
    run.directory.model_path.write_bytes(b"corrupt")
    Path("existing.onnx").write_bytes(color_model.read_bytes())
    with pytest.raises(SortsightError):
        invoke_trainer("export", "colors", "--kind", "classic", "--out", "existing.onnx")
    assert Path("existing.onnx").read_bytes() == color_model.read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [("export", "garbage", "--out"), ("evaluate", "garbage", "--data", ".", "--report")],
)
def test_unrelated_file_is_never_overwritten(arguments):
    Path("notes.txt").write_text("my notes")
    with pytest.raises(UsageError, match="exists"):
        invoke_trainer(*arguments, "notes.txt")
    assert Path("notes.txt").read_text() == "my notes"


def test_garbage_is_exported_from_bundled_checkpoint_without_data():
    bundled = Classifier.open("garbage")
    assert "bundled checkpoint" in invoke_trainer("export", "garbage").stderr
    rebuilt = Classifier.open("garbage")
    assert rebuilt.path.resolve() == Path("exported/garbage.onnx").resolve()
    assert rebuilt.info == bundled.info
    for image in generate_probe_images(200)[:4]:
        expected = bundled.run_inference(image).probabilities
        assert rebuilt.run_inference(image).probabilities == pytest.approx(expected, abs=0.05)


def test_accurate_garbage_is_exported_from_its_bundled_checkpoint():
    assert "bundled checkpoint" in invoke_trainer("export", "garbage", "--kind", "accurate").stderr
    classifier = Classifier.open("garbage-accurate")
    assert classifier.info.card.accuracy["test"] == pytest.approx(418 / 431)
    assert classifier.classify(np.zeros((90, 90, 3), np.uint8)).empty
