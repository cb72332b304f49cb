"""The stored metadata of a classifier that crops, and of a detector."""

import json
from pathlib import Path

import onnx

from desktop.engine import Classifier
from desktop.engine.inference.detector import Detector

SAMPLE_DIRECTORY = Path(__file__).parent / "v2"


def read_stored_metadata(path):
    (entry,) = onnx.load(path).metadata_props
    return json.loads(entry.value)


def test_version_2_model_opens_and_is_written_with_the_same_keys():
    path = SAMPLE_DIRECTORY / "model.onnx"
    info = Classifier.open(path).info
    assert (info.mode, info.crop_policy) == ("scene", "if_unsure")
    assert json.loads(info.to_json()) == read_stored_metadata(path)


def test_detector_opens_and_is_written_with_the_same_keys():
    path = SAMPLE_DIRECTORY / "detector.onnx"
    info = Detector.open(path).info
    assert (info.input_side_px, info.threshold, info.background_penalty) == (256, 0.5, 0)
    assert json.loads(info.to_json()) == read_stored_metadata(path)
