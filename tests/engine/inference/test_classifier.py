import json
import re
import threading

import numpy as np
import onnx
import pytest
from PIL import Image

from desktop.engine import Classifier, ImageError, ModelError, SortsightError, Status
from desktop.engine.inference.catalog import find_model, get_taught_directory
from desktop.engine.inference.loading import read_model_info
from tests.helpers.samples import UNKNOWN_COLOR, make_image, save_image, write_color_model


@pytest.fixture(scope="module")
def classifier(color_model):
    return Classifier.open(color_model)


def test_paths_arrays_and_pil_images_give_the_same_result(classifier, tmp_path):
    array = make_image("red")
    path = save_image(array, tmp_path / "a.png")
    expected = classifier.classify(array).top
    assert expected[0].label == "red"
    for image in (path, str(path), Image.open(path), Image.fromarray(array).convert("RGBA")):
        assert classifier.classify(image).top == expected
    assert classifier.classify(array[..., ::-1], bgr=True).top == expected


def test_empty_scene_is_distinguished_from_unknown_object(classifier):
    empty, unknown = map(classifier.classify, (make_image(), make_image(UNKNOWN_COLOR)))
    assert (empty.status, empty.label, empty.empty) == (Status.UNSURE, None, True)
    assert (unknown.status, unknown.label, unknown.empty) == (Status.UNSURE, None, False)
    assert classifier.with_strictness(0).classify(make_image(UNKNOWN_COLOR)).status is Status.OK


@pytest.mark.parametrize(
    "image",
    [
        None,
        b"bytes",
        np.zeros((8, 8), np.uint8),
        np.zeros((8, 8, 4), np.uint8),
        np.zeros((3, 8, 8), np.uint8),
        np.zeros((0, 8, 3), np.uint8),
        np.zeros((8, 8, 3), np.float32),
    ],
)
def test_invalid_image_argument_raises_image_error(classifier, image):
    with pytest.raises(ImageError, match=r"`image` must be (a path|uint8)"):
        classifier.classify(image)


@pytest.mark.parametrize("strictness", [-0.1, 50, float("nan")])
def test_strictness_out_of_range_is_rejected(classifier, strictness):
    with pytest.raises(SortsightError, match=f"`strictness` must be from 0 to 1, got {strictness}"):
        classifier.with_strictness(strictness)


def test_closing_the_generator_joins_its_threads(classifier, tmp_path):
    initial_threads = set(threading.enumerate())
    results = classifier.classify_paths([save_image(make_image("red"), tmp_path / "a.jpg")] * 200)
    assert next(results).label == "red"
    results.close()
    assert set(threading.enumerate()) <= initial_threads


def test_exported_directory_shadows_taught_and_bundled_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for directory in (get_taught_directory(), tmp_path / "exported"):
        directory.mkdir(parents=True)
        path = write_color_model(directory / "garbage.onnx")
        assert find_model("garbage").samefile(path)
    with pytest.raises(ModelError, match=r"no model named garbadge.*garbage"):
        find_model("garbadge")


@pytest.mark.parametrize("retained_fraction", [0, 0.1, 0.5])
def test_truncated_model_error_names_the_file(color_model, tmp_path, retained_fraction):
    content = color_model.read_bytes()
    (tmp_path / "truncated.onnx").write_bytes(content[: int(len(content) * retained_fraction)])
    for load in (Classifier.open, read_model_info):
        with pytest.raises(ModelError, match=r"truncated\.onnx is corrupt"):
            load(tmp_path / "truncated.onnx")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"labels": ["a", "b"]}, "3 outputs but 2 labels"),
        ({"labels": [1, 2, 3]}, "`labels` must be a non-empty list of non-empty strings, got [1, "),
        ({"labels": []}, "`labels` must be a non-empty list of non-empty strings, got []"),
        ({"width_px": 64}, "does not match its metadata"),
        ({"width_px": 0}, "metadata `width_px` must be an integer from 1 to 4096, got 0. Export"),
        ({"width_px": "wide"}, "`width_px` must be an integer from 1 to 4096, got 'wide'"),
        ({"fit": "crop"}, "`fit` must be 'stretch', got 'crop'"),
        ({"mode": "faces"}, "got 'faces'"),
        ({"unsure": {"confidence": [0.5]}}, "`unsure.confidence` must be a list of three numbers"),
        ({"crop_to_object": True}, "`crop_to_object` must be 'never', 'if_unsure' or 'always'"),
        ({"unsure": None}, "`unsure` must be an object, got None"),
        ({"card": {"accuracy": {"test": "high"}}}, "`card.accuracy` must be an object whose"),
        ({"width": 32}, "unknown field `width`"),
        ({"format": "one"}, "`format` must be"),
        ({"format": 99}, "newer Sortsight"),
    ],
)
def test_invalid_metadata_error_names_the_key_and_value(color_model, tmp_path, overrides, message):
    model = onnx.load(color_model)
    model.metadata_props[0].value = json.dumps(
        json.loads(model.metadata_props[0].value) | overrides
    )
    onnx.save(model, tmp_path / "pets.onnx")
    with pytest.raises(ModelError, match=f"^pets.onnx.*{re.escape(message)}"):
        Classifier.open(tmp_path / "pets.onnx")


def test_read_model_info_equals_classifier_info(classifier):
    assert read_model_info(classifier.path) == classifier.info
