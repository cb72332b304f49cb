"""`Classifier.detect`, and `classify` on a small main object."""

from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from desktop.engine import Classifier, Detection, ImageError, Status
from desktop.engine.imaging.decoding import read_image
from desktop.engine.inference.boxes import Box, ScoredBox
from desktop.engine.inference.detector import Detector
from desktop.engine.inference.input_image import MAX_ENLARGEMENT, InputImage
from desktop.engine.inference.main_object import select_main_object
from desktop.engine.inference.saliency import render_saliency
from tests.helpers.color_detector import make_scene, write_color_detector
from tests.helpers.samples import UNKNOWN_COLOR, save_image, write_color_model

pytestmark = pytest.mark.usefixtures("color_detectors")

LEFT_BOX, RIGHT_BOX = Box(0.1, 0.1, 0.2, 0.3), Box(0.6, 0.6, 0.25, 0.25)
SMALL_BOX = Box(0.7, 0.2, 0.11, 0.15)
"""The color model takes a whole image with this object for an empty scene."""


@pytest.fixture
def open_classifier(tmp_path):
    return lambda **fields: Classifier.open(write_color_model(tmp_path / "model.onnx", **fields))


@pytest.mark.parametrize("input_type", ["path", "string", "pil", "rgb", "bgr"])
def test_each_object_gets_a_box_and_a_result(color_model, tmp_path, input_type):
    image = make_scene({LEFT_BOX: "red", RIGHT_BOX: "blue"})
    path = save_image(image, tmp_path / "scene.png")
    sources = {"path": path, "string": str(path), "pil": Image.fromarray(image), "rgb": image}
    source = sources.get(input_type, image[..., ::-1])

    detections = Classifier.open(color_model).detect(source, bgr=input_type != "rgb")

    assert all(isinstance(detection, Detection) for detection in detections)
    assert {detection.result.label: detection.box for detection in detections} == {
        "red": pytest.approx(LEFT_BOX, abs=0.01),
        "blue": pytest.approx(RIGHT_BOX, abs=0.01),
    }


def test_empty_scene_has_no_detection_and_unknown_object_is_unsure(color_model):
    classifier = Classifier.open(color_model)
    assert classifier.detect(make_scene({})) == []
    (detection,) = classifier.detect(make_scene({LEFT_BOX: UNKNOWN_COLOR}))
    assert detection.result.status is Status.UNSURE


@pytest.mark.parametrize("source", ["missing.jpg", np.zeros((8, 8), np.uint8), None])
def test_invalid_input_raises(color_model, source):
    with pytest.raises(ImageError):
        Classifier.open(color_model).detect(source)


def test_detector_follows_the_mode_unless_one_is_given(open_classifier, color_model, tmp_path):
    assert open_classifier(mode="gestures").detector.path.stem == "hand-detector"
    assert open_classifier(mode="scene").detector.path.stem == "item-detector"
    path = write_color_detector(tmp_path / "own.onnx")
    assert Classifier.open(color_model, detector=path).with_strictness(1).detector.path == path


@pytest.fixture(scope="module")
def striped_photo(tmp_path_factory):
    """Its 4 px stripes vanish at a reduced decode size."""
    stripes = np.tile(np.repeat(np.array([0, 255], np.uint8), 4), (1600, 300))
    return save_image(np.dstack([stripes] * 3), tmp_path_factory.mktemp("photo") / "stripes.jpg")


def test_small_object_in_large_photo_is_cropped_at_full_resolution(striped_photo):
    image = InputImage(striped_photo, 128, "items")
    assert image.array.std() < 10
    assert image.crop_object(Box(0.5, 0.5, 0.05, 0.075)).std() > 120


def test_detector_gets_more_resolution_than_a_small_classifier(tmp_path):
    path = save_image(make_scene({LEFT_BOX: "red"}, size=(640, 480)), tmp_path / "scene.jpg")
    detector = Mock(wraps=Detector.open(), info=Detector.open().info)
    InputImage(path, 32, "items").find_objects(detector)
    assert min(detector.detect.call_args.args[0].shape[:2]) >= detector.info.input_side_px


@given(side=st.floats(0.1, 1), min_side_px=st.integers(32, 160))
def test_crop_has_the_requested_resolution(striped_photo, side, min_side_px):
    crop = InputImage(striped_photo, min_side_px, "items").crop_object(Box(0, 0, side, side))
    assert min(crop.shape[:2]) >= min_side_px / MAX_ENLARGEMENT


@pytest.mark.parametrize(
    ("crop_policy", "expected"), [("never", None), ("if_unsure", "blue"), ("always", "blue")]
)
def test_small_object_is_classified_only_if_metadata_asks(open_classifier, crop_policy, expected):
    classifier, image = open_classifier(crop_policy=crop_policy), make_scene({SMALL_BOX: "blue"})
    assert classifier.classify(image).label == expected
    assert classifier.classify(image[..., ::-1], bgr=True).label == expected
    assert classifier.classify(make_scene({})).empty


@pytest.mark.parametrize("crop_policy", ["if_unsure", "always"])
def test_object_that_fills_the_image_keeps_its_result(open_classifier, crop_policy):
    image = make_scene({Box(0.1, 0.1, 0.7, 0.7): UNKNOWN_COLOR})
    expected = open_classifier().classify(image)
    assert open_classifier(crop_policy=crop_policy).classify(image) == expected


def test_conclusive_image_skips_the_detector(open_classifier, monkeypatch):
    monkeypatch.setattr(Detector, "detect", Mock(side_effect=AssertionError))
    image = make_scene({LEFT_BOX: "red"})
    assert open_classifier(crop_policy="if_unsure").classify(image).label == "red"


def test_unknown_small_object_is_unsure_but_not_empty(open_classifier):
    image = make_scene({SMALL_BOX: UNKNOWN_COLOR})
    result = open_classifier(crop_policy="if_unsure").classify(image)
    assert (result.status, result.empty) == (Status.UNSURE, False)


def test_object_of_too_few_pixels_is_not_the_main_object(open_classifier):
    classifier, objects = open_classifier(crop_policy="always"), {Box(0.5, 0.5, 0.06, 0.08): "red"}
    assert classifier.classify(make_scene(objects)).empty
    assert classifier.classify(make_scene(objects, size=(1280, 960))).label == "red"


def test_main_object_is_the_larger_one_unless_its_score_is_much_lower():
    assert select_main_object([ScoredBox(SMALL_BOX, 0.8), ScoredBox(LEFT_BOX, 0.7)]) == LEFT_BOX
    assert select_main_object([ScoredBox(SMALL_BOX, 0.9), ScoredBox(LEFT_BOX, 0.3)]) == SMALL_BOX


def test_saliency_explains_only_the_crop_that_gave_the_answer(open_classifier, tmp_path):
    path = save_image(make_scene({SMALL_BOX: "blue"}), tmp_path / "scene.png")
    display_image = np.zeros_like(read_image(path)).repeat(2, axis=0).repeat(2, axis=1)

    rendered = render_saliency(open_classifier(crop_policy="if_unsure"), path, display_image)

    assert SMALL_BOX.crop_image(rendered).max() > 100
    Box(0.67, 0.16, 0.17, 0.23).crop_image(rendered)[:] = 0
    assert rendered.max() < 5
