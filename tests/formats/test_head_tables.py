"""The tables of a model's head, which teaching reads back from a base model."""

from pathlib import Path

import pytest

from desktop.engine import Classifier
from desktop.engine.learning.base_model import load_base_model
from tests.helpers.samples import COLORS, make_image

SAMPLE_DIRECTORY = Path(__file__).parent


@pytest.mark.parametrize("name", ["v1/runs/colors-classic-1/model.onnx", "v2/head.onnx"])
def test_released_model_is_reassembled_whole(name, tmp_path):
    path = tmp_path / "copy.onnx"
    path.write_bytes(load_base_model(SAMPLE_DIRECTORY / name).serialize())
    original, copy = Classifier.open(SAMPLE_DIRECTORY / name), Classifier.open(path)
    assert copy.info == original.info
    for image in map(make_image, [*COLORS, None]):
        expected, output = original.run_inference(image), copy.run_inference(image)
        assert output.probabilities == pytest.approx(expected.probabilities, abs=1e-5)
        assert output.familiarity == pytest.approx(expected.familiarity, abs=1e-5)
        assert output.empty_score == pytest.approx(expected.empty_score, abs=1e-4)
