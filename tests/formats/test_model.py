"""Model files and their metadata."""

import json
import math
from pathlib import Path

import numpy as np
import onnx
import pytest

from desktop.engine import Classifier
from desktop.engine.inference.metadata import ModelCard, ModelInfo, RejectionThresholds
from tests.helpers.samples import UNKNOWN_COLOR, make_image

SAMPLE_DIRECTORY = Path(__file__).parent / "v1"
COLOR_MODEL = SAMPLE_DIRECTORY / "model.onnx"
TRAINED_MODEL = SAMPLE_DIRECTORY / "runs" / "colors-classic-1" / "model.onnx"


def read_metadata_json(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}["sortsight"]


def test_every_metadata_value_is_loaded():
    assert Classifier.open(TRAINED_MODEL).info == ModelInfo(
        labels=("green", "red"),
        width_px=16,
        height_px=16,
        resize_mode="stretch",
        mode="items",
        rejection_thresholds=RejectionThresholds(
            familiarity=(0.6885791063308716, 0.9085791063308716, 0.9547272503376008),
            confidence=(0.0, 0.625, 0.95),
        ),
        card=ModelCard(
            description="Trained on your own images",
            kind="classic",
            data="Your own images",
            licence="Yours; pretrained weights, if any, are Apache-2.0",
            date="2027-01-07",
            accuracy={"validation": 1.0, "test": 1.0},
        ),
    )


def test_stored_graph_mode_and_thresholds_are_applied():
    classifier = Classifier.open(COLOR_MODEL)
    assert classifier.info.mode == "gestures"
    results = [classifier.classify(make_image(color)) for color in ("green", UNKNOWN_COLOR, None)]
    assert [result.label for result in results] == ["green", None, None]
    assert [result.empty for result in results] == [False, False, True]


@pytest.mark.parametrize("path", [COLOR_MODEL, TRAINED_MODEL], ids=["color", "trained"])
def test_metadata_is_written_byte_for_byte(path):
    assert Classifier.open(path).info.to_json() == read_metadata_json(path)


def test_surrogates_nan_and_numpy_scalars_round_trip():
    card = ModelCard(description="caf\udce9", accuracy={"\udce9": math.nan, "test": np.float64(1)})
    written = ModelInfo((np.str_("cat"), "caf\udce9"), 8, 8, card=card)
    info = ModelInfo.from_json(written.to_json(), "pets.onnx")
    assert (info.labels, info.card.description) == (("cat", "caf\udce9"), "caf\udce9")
    assert math.isnan(info.card.accuracy["\udce9"])
    assert info.card.accuracy["test"] == 1


def test_optional_keys_integers_and_non_string_card_values_are_accepted():
    fields = {"format": 1, "labels": ["a", "b"], "width_px": 8, "height_px": 8}
    fields |= {"unsure": {"confidence": [0, 0, 1]}, "card": {"licence": None, "date": 2026}}
    assert ModelInfo.from_json(json.dumps(fields), "pets.onnx") == ModelInfo(
        ("a", "b"),
        8,
        8,
        rejection_thresholds=RejectionThresholds(confidence=(0.0, 0.0, 1.0)),
        card=ModelCard(date="2026"),
    )


def test_version_1_model_never_crops():
    assert Classifier.open(COLOR_MODEL).info.crop_policy == "never"


@pytest.mark.parametrize(
    ("mode", "crop_policy"), [("scene", "never"), ("items", "if_unsure"), ("gestures", "always")]
)
def test_scene_mode_and_cropping_are_stored_as_format_2(mode, crop_policy):
    info = ModelInfo(("a", "b"), 8, 8, mode=mode, crop_policy=crop_policy)
    fields = json.loads(info.to_json())
    assert (fields["format"], fields["mode"], fields["crop_to_object"]) == (2, mode, crop_policy)
    assert ModelInfo.from_json(info.to_json(), "pets.onnx") == info
