import numpy as np
import onnx
import pytest
from skimage import data

from benchmarks.accuracy import (
    compute_ok_fractions,
    compute_unsure_fraction,
    load_frames,
    load_ood_photos,
    load_scene_photos,
    load_test_split,
    measure_landfill,
)
from desktop.engine import Classifier, Status
from desktop.engine.data.datasets import read_dataset
from desktop.engine.inference.catalog import get_bundled_directory
from trainer.reporting.evaluation import evaluate_classifier
from trainer.tasks.catalog import list_task_names, load_task
from trainer.tasks.recipes import Kind

MODEL_NAMES = [*list_task_names(), "garbage-fast"]
INT8_TOLERANCE = 0.008
"""int8 rounds a little differently on each kind of processor."""


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_bundled_model_is_valid_and_its_card_matches_its_task(name):
    path = get_bundled_directory() / f"{name}.onnx"
    onnx.checker.check_model(path)
    info, task = Classifier.open(path).info, load_task(name.partition("-")[0])
    assert task.get_model_name(Kind(info.card.kind)) == name
    assert (info.mode, info.card.data, info.card.licence) == (
        task.mode,
        task.data_description,
        task.license,
    )
    assert info.crop_policy == task.crop_policy
    assert set(info.card.accuracy) >= {"validation", "test"}
    assert b"site-packages" not in path.read_bytes()
    assert path.stat().st_size < (4e6 if info.card.kind == "fast" else 100e6)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_blank_black_and_noise_frames_are_unsure(name):
    rng, shape = np.random.default_rng(0), (480, 640, 3)
    frames = [np.full(shape, level) for level in (0, 40, 128, 200, 255, (190, 170, 140))]
    frames += [rng.integers(0, max_level, shape) for max_level in (16, 256)]
    classifier = Classifier.open(name)
    assert {classifier.classify(frame.astype(np.uint8)).status for frame in frames} == {
        Status.UNSURE
    }


def test_cat_photo_is_labeled_by_pets_and_rejected_by_garbage():
    assert Classifier.open("pets").classify(data.chelsea()).label == "cat"
    result = Classifier.open("garbage").classify(data.chelsea())
    assert (result.status, result.empty) == (Status.UNSURE, False)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_card_accuracy_matches_the_test_split(real_data, name):
    classifier = Classifier.open(name)
    evaluation = evaluate_classifier(classifier, load_test_split(real_data, name.partition("-")[0]))
    expected_accuracy = classifier.info.card.accuracy["test"]
    assert evaluation.accuracy == pytest.approx(expected_accuracy, abs=INT8_TOLERANCE)
    assert evaluation.ok_fraction >= (0.9 if name == "garbage-fast" else 0.95)


@pytest.mark.parametrize(
    ("name", "directory"),
    [
        ("gestures", "gestures-webcam/varied"),
        ("gestures", "gestures-webcam/one-room"),
    ],
)
def test_photos_from_other_cameras_are_classified(real_data, name, directory):
    evaluation = evaluate_classifier(
        Classifier.open(name), read_dataset([real_data / directory]).examples
    )
    assert evaluation.accuracy >= 0.9 and evaluation.ok_fraction >= 0.8


def test_web_photos_of_garbage_are_classified(real_data):
    examples = read_dataset([real_data / "garbage-web"]).examples[::10]
    evaluation = evaluate_classifier(Classifier.open("garbage"), examples)
    assert evaluation.accuracy >= 0.95 and evaluation.ok_fraction >= 0.8


def test_landfill_items_are_classified_and_other_waste_is_not_recycled(real_data):
    scores = measure_landfill(Classifier.open("garbage"), real_data, step=4)
    assert scores.accuracy >= 0.8 and scores.ok_fraction >= 0.7 and scores.ok_accuracy >= 0.88
    assert scores.outside_recycled_fraction <= 0.05


def test_small_item_on_the_floor_is_classified(real_data):
    frames = load_frames(real_data, "garbage")[::5]
    assert evaluate_classifier(Classifier.open("garbage"), frames).accuracy >= 0.85


def test_hand_anywhere_in_a_webcam_frame_is_classified(real_data):
    frames = load_frames(real_data, "gestures")
    evaluation = evaluate_classifier(Classifier.open("gestures"), frames)
    right_fraction, wrong_fraction = compute_ok_fractions(evaluation)
    assert right_fraction >= 0.9 and wrong_fraction <= 0.03 + INT8_TOLERANCE


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_unrelated_photos_are_unsure(real_data, name):
    task, classifier = name.partition("-")[0], Classifier.open(name)
    paths = [*load_ood_photos(real_data, task), *load_scene_photos(real_data, task)]
    step = {"large": 10, "accurate": 4, "fast": 1}[classifier.info.card.kind]
    assert compute_unsure_fraction(classifier, paths[::step]) >= 0.95


def test_room_without_a_hand_is_unsure(real_data):
    directories = [real_data / "gestures-webcam" / "one-room" / "none"]
    assert compute_unsure_fraction(Classifier.open("gestures"), directories) >= 0.9
