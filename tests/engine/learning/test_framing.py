import numpy as np
import pytest

from desktop.commands import teach
from desktop.engine import Classifier
from desktop.engine.inference.boxes import Box
from desktop.engine.learning.encoder import Encoder
from tests.helpers.color_detector import make_scene
from tests.helpers.samples import save_image

pytestmark = pytest.mark.usefixtures("color_detectors")

X_RANGES = {"left": (0.05, 0.2), "right": (0.65, 0.8)}


def draw_example(label, seed, side=0.15):
    """`label` is a color, for a square at any position, or a position, for a green square."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(*X_RANGES.get(label, (0, 1 - side))), rng.uniform(0.05, 0.95 - side)
    color = "green" if label in X_RANGES else label
    return make_scene({Box(x, y, side, side): color}, size=(400, 300), seed=seed)


@pytest.fixture
def teach_classifier(tmp_path):
    def teach_labels(labels, example_count=4, side=0.15, **options):
        for seed, label in enumerate(labels * example_count):
            save_image(draw_example(label, seed, side), tmp_path / "in" / label / f"{seed}.png")
        teach.teach_model(tmp_path / "in", output_path=tmp_path / "out.onnx", **options)
        return Classifier.open(tmp_path / "out.onnx")

    return teach_labels


def test_small_objects_are_cropped_and_cached_except_in_scene_mode(
    teach_classifier, tmp_path, monkeypatch
):
    save_image(make_scene({}), tmp_path / "in" / "red" / "no-object.png")
    classifier = teach_classifier(["red", "blue"], example_count=6)

    assert (classifier.info.mode, classifier.info.crop_policy) == ("items", "always")
    for label in ("red", "blue"):
        image = draw_example(label, seed=99, side=0.2)
        assert classifier.classify(image).label == label
        assert [detection.result.label for detection in classifier.detect(image)] == [label]
    with monkeypatch.context() as patch:
        patch.delattr(Encoder, "extract_features")
        assert teach_classifier(["red", "blue"], example_count=6).info == classifier.info

    info = teach_classifier(["red", "blue"], example_count=6, mode="scene").info
    assert (info.mode, info.crop_policy) == ("scene", "never")


def test_position_classes_are_learned_from_whole_images(teach_classifier, capsys):
    classifier = teach_classifier(["left", "right"], example_count=8)

    assert (classifier.info.mode, classifier.info.crop_policy) == ("scene", "never")
    assert "Its mode is scene" in capsys.readouterr().err
    for seed, label in enumerate(["left", "right"] * 2, 100):
        assert classifier.classify(draw_example(label, seed)).label == label

    info = teach_classifier(["left", "right"], example_count=8, mode="items").info
    assert (info.mode, info.crop_policy) == ("items", "never")


def test_model_from_close_ups_finds_a_small_object(teach_classifier):
    classifier = teach_classifier(["red", "blue"], side=0.8, mode="items")
    assert (classifier.info.mode, classifier.info.crop_policy) == ("items", "if_unsure")
    assert classifier.classify(draw_example("blue", seed=99)).top[0].label == "blue"
