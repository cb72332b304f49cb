import json

import cv2
import numpy as np
import onnx
import pytest
from skimage import data

from desktop.engine import Classifier, ImageError, ModelError
from desktop.engine.common.errors import UsageError
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.catalog import list_named_detectors, list_named_models
from desktop.engine.inference.detector import Detector, decode_predictions
from desktop.engine.inference.detector_metadata import DETECTOR_METADATA_KEY
from tests.helpers.detection import compute_best_ious, draw_boxes_on_belt
from trainer.detection.datasets import select_evaluation_examples
from trainer.detection.evaluation import evaluate_detector
from trainer.detection.recipe import DETECTOR_TASK_NAMES, load_detector_task


@pytest.fixture(scope="module")
def item_detector():
    return Detector.open("item-detector")


@pytest.mark.parametrize("name", DETECTOR_TASK_NAMES)
def test_bundled_detector_is_small_valid_and_matches_its_task(name):
    detector, task = Detector.open(name), load_detector_task(name)
    content = detector.path.read_bytes()
    model = onnx.load_from_string(content)
    onnx.checker.check_model(model)
    assert (model.ir_version, model.opset_import[0].version) == (10, 20)
    assert len(content) < 3e6 and b"site-packages" not in content
    info = detector.info
    assert (info.card.data, info.card.licence) == (task.data_description, task.license)
    assert (info.threshold, info.input_side_px) == (
        task.recipe.threshold,
        task.recipe.input_side_px,
    )


@pytest.mark.parametrize(
    ("size", "min_exact_fraction"),
    [((640, 360), 0.95), ((360, 640), 0.7), ((400, 400), 0.8), ((600, 150), 0.8)],
    ids=["landscape", "portrait", "square", "strip"],
)
def test_flat_boxes_are_found_in_most_frames(item_detector, size, min_exact_fraction):
    rng, outcomes = np.random.default_rng(0), []
    for color in [(200, 30, 30), (140, 140, 140), (15, 15, 15), (245, 245, 245)] * 10:
        x, y, width = rng.uniform((0.03, 0.05, 0.1), (0.25, 0.6, 0.2))
        expected = [Box(x, y, width, 1.5 * width), Box(x + 0.5, 0.65 - y, width, 1.5 * width)]
        detections = item_detector.detect(draw_boxes_on_belt(expected, size, color))
        best_ious = compute_best_ious(expected, detections)
        outcomes.append(len(detections) == 2 and best_ious.min() > 0.5)
    assert np.mean(outcomes) >= min_exact_fraction


def test_box_cut_by_frame_edge_is_clipped(item_detector):
    expected = Box(0.85, 0.3, 0.15, 0.4)
    (detection,) = item_detector.detect(draw_boxes_on_belt([expected]))
    assert detection.box == pytest.approx(expected, abs=0.03)
    assert 0.98 < detection.box.corners[2] <= 1 + 1e-6


@pytest.mark.parametrize("name", DETECTOR_TASK_NAMES)
def test_empty_scenes_have_no_box(name):
    belt = draw_boxes_on_belt([], (640, 360), belt_level=130)
    shadow = cv2.blur(cv2.circle(np.ones((360, 640)), (300, 180), 70, 0.55, -1), (41, 41))
    frames = {
        "belt": belt,
        "black": np.zeros_like(belt),
        "noise": np.random.default_rng(0).integers(0, 256, belt.shape, np.uint8),
        "seam": draw_boxes_on_belt([Box(0.4, 0, 0.015, 1)], color=(20, 20, 20)),
        "rails": draw_boxes_on_belt([Box(0, 0.1, 1, 0.05), Box(0, 0.85, 1, 0.05)]),
        "letterbox": np.pad(belt, ((80, 80), (0, 0), (0, 0))),
        "shadow": (belt * shadow[..., None]).astype(np.uint8),
    }
    detector = Detector.open(name)
    assert [key for key, frame in frames.items() if detector.detect(frame)] == []


def test_face_and_item_are_no_hands():
    detector = Detector.open("hand-detector")
    assert detector.detect(data.astronaut()[:260, 100:360]) == []
    assert detector.detect(draw_boxes_on_belt([Box(0.3, 0.3, 0.2, 0.4)])) == []


def test_bgr_frame_gives_same_boxes(item_detector):
    image = draw_boxes_on_belt([Box(0.3, 0.3, 0.2, 0.4)])
    assert item_detector.detect(image[..., ::-1], bgr=True) == item_detector.detect(image) != []


def test_invalid_arguments_are_named(item_detector):
    with pytest.raises(ImageError, match="`image` must be uint8"):
        item_detector.detect(np.zeros((9, 9), np.uint8))
    with pytest.raises(UsageError, match=r"`min_score`.*got 50"):
        item_detector.detect(np.zeros((9, 9, 3), np.uint8), min_score=50)


def test_detectors_and_classifiers_are_not_interchangeable(item_detector, color_model):
    assert list_named_detectors().keys().isdisjoint(list_named_models())
    for detector in ("item-detector", item_detector.path):
        with pytest.raises(ModelError, match="is a detector, not a classifier"):
            Classifier.open(detector)
    for classifier in ("garbage", color_model):
        with pytest.raises(ModelError, match="is a classifier, not a detector"):
            Detector.open(classifier)
    with pytest.raises(ModelError, match=r"no detector named nuts.*item-detector"):
        Detector.open("nuts")


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [({"format": 2}, "newer Sortsight"), ({"threshold": 50}, "`threshold` must be .* got 50")],
)
def test_invalid_metadata_names_cause(item_detector, tmp_path, changes, expected_message):
    model = onnx.load(item_detector.path)
    fields = json.loads(item_detector.info.to_json()) | changes
    onnx.helper.set_model_props(model, {DETECTOR_METADATA_KEY: json.dumps(fields)})
    onnx.save(model, tmp_path / "changed.onnx")
    with pytest.raises(ModelError, match=expected_message):
        Detector.open(tmp_path / "changed.onnx")


@pytest.mark.parametrize(
    ("name", "directory"),
    [("item-detector", "garbage-floor"), ("hand-detector", "gestures-frames")],
)
def test_bundled_detector_is_exact_on_most_real_frames(real_data, name, directory):
    examples, _ = select_evaluation_examples([real_data / directory])
    assert evaluate_detector(Detector.open(name), examples).metrics.exact_fraction >= 0.85


@pytest.mark.parametrize(
    ("distance_cells", "expected_score"), [(1, 0.8), (3.2, 0.8), (9, 0.6)], ids=str
)
def test_only_large_box_at_border_is_penalized(distance_cells, expected_score):
    predictions = np.zeros((5, 9, 9), np.float32)
    predictions[:, 4, 4] = (0.8, *[distance_cells] * 4)
    (detection,) = decode_predictions(predictions, 0.1, background_penalty=0.25)
    assert detection.score == pytest.approx(expected_score)
