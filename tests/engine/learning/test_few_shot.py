import shutil
import subprocess
import sys
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from skimage import data

from benchmarks.teaching import measure_outcome, sample_examples, teach_model
from desktop.commands import teach
from desktop.engine import Classifier, Status
from desktop.engine.common.errors import DataError, UsageError
from desktop.engine.data.datasets import read_dataset
from desktop.engine.imaging.decoding import read_image
from desktop.engine.learning.encoder import Encoder
from desktop.engine.learning.few_shot import train_few_shot_model
from tests.helpers.samples import COLORS, sample_crops, save_image, write_color_model

PHOTOS = {"cat": data.chelsea(), "cup": data.coffee()}


ARROW_POINTS = np.array(
    [(-1, -0.2), (0.2, -0.2), (0.2, -0.6), (1, 0), (0.2, 0.6), (0.2, 0.2), (-1, 0.2)]
)


def draw_arrow(rng, color, direction):
    """`direction` is 1 for right and -1 for left. Size, position and brightness are random."""
    image = np.full((200, 200, 3), rng.integers(165, 235), np.uint8)
    points = ARROW_POINTS * direction * rng.uniform(32, 64) + rng.uniform(78, 122, 2)
    fill = (np.array(COLORS[color]) * rng.uniform(0.7, 1.1)).tolist()
    return cv2.fillPoly(image, [points.astype(np.int32)], fill, cv2.LINE_AA)


@pytest.fixture
def example_directory(tmp_path):
    for label, photo in PHOTOS.items():
        for index, crop in enumerate(sample_crops(photo, 10)):
            save_image(crop, tmp_path / "examples" / label / f"{index}.jpg")
    return tmp_path / "examples"


def test_model_rejects_ood_images_and_retraining_encodes_only_new_examples(
    example_directory, tmp_path, monkeypatch
):
    result = train_few_shot_model(example_directory, tmp_path / "objects.onnx")
    result.model_file.commit()
    classifier = Classifier.open(result.path)
    example_counts = [(score.label, score.example_count) for score in result.scores.classes]
    assert example_counts == [("cat", 10), ("cup", 10)]
    for label, photo in PHOTOS.items():
        assert classifier.classify(sample_crops(photo, 1, seed=1)[0]).label == label
    ood_result = classifier.classify(data.rocket())
    assert (ood_result.status, ood_result.empty) == (Status.UNSURE, False)
    assert classifier.classify(np.zeros((99, 99, 3), np.uint8)).empty

    encoded_images, extract_features = [], Encoder.extract_features

    def record_call(encoder, image):
        encoded_images.append(image)
        return extract_features(encoder, image)

    monkeypatch.setattr(Encoder, "extract_features", record_call)
    save_image(sample_crops(PHOTOS["cat"], 1, seed=2)[0], example_directory / "cat" / "new.jpg")
    (example_directory / "cup" / "empty.jpg").touch()
    retrained = train_few_shot_model(example_directory, result.path)
    assert len(encoded_images) == 1
    assert (retrained.scores.classes[0].example_count, retrained.skipped_count) == (11, 1)


def test_command_runs_without_torch_and_reports_no_accuracy_for_near_duplicates(tmp_path):
    for label, photo in PHOTOS.items():
        for shift in range(4):
            save_image(photo[shift : shift + 280, shift:], tmp_path / "in" / label / f"{shift}.jpg")
    script = "import sys; sys.modules['torch'] = None; import desktop.__main__"
    arguments = ["teach", tmp_path / "in", "--out", tmp_path / "out.onnx"]
    process = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    assert process.stdout.count("unknown") == 3
    assert "look nearly the same" in process.stderr
    assert Classifier.open(tmp_path / "out.onnx").classify(PHOTOS["cup"]).top[0].label == "cup"


def test_only_taught_model_is_overwritten(example_directory, color_model):
    with pytest.raises(UsageError, match="not a taught model"):
        train_few_shot_model(example_directory, color_model)


def test_error_names_class_with_too_few_examples(example_directory, tmp_path):
    save_image(data.rocket(), example_directory / "rocket" / "1.jpg")
    with pytest.raises(DataError, match="rocket has 1"):
        train_few_shot_model(example_directory, tmp_path / "objects.onnx")


def test_classes_that_combine_color_and_direction_are_learned(tmp_path):
    rng = np.random.default_rng(0)
    classes = [(color, direction) for color in ("red", "blue") for direction in (1, -1)]
    for class_index, attributes in enumerate(classes):
        for index in range(12):
            save_image(draw_arrow(rng, *attributes), tmp_path / f"in/{class_index}/{index}.png")
    teach.teach_model(tmp_path / "in", output_path=tmp_path / "arrows.onnx")
    classifier = Classifier.open(tmp_path / "arrows.onnx")
    is_correct = [
        classifier.classify(draw_arrow(rng, *attributes)).label == str(class_index)
        for class_index, attributes in enumerate(classes)
        for _ in range(10)
    ]
    assert np.mean(is_correct) >= 0.9


def test_command_reads_zip_and_reports_chance_accuracy_and_label_conflict(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for index in range(32):
        label = "large" if index % 4 else "small"
        save_image(draw_arrow(rng, "red", 1), tmp_path / "in" / label / f"{index}.png")
    shutil.copy(tmp_path / "in/small/0.png", tmp_path / "in/large/copy.png")
    shutil.make_archive(tmp_path / "arrows", "zip", tmp_path / "in")

    teach.teach_model(tmp_path / "arrows.zip", output_path=tmp_path / "arrows.onnx")

    output, messages = capsys.readouterr()
    rows = [line.rsplit(maxsplit=2) for line in output.splitlines()[2:]]
    assert [(name.strip(), count) for name, count, _ in rows] == [
        ("large", "25"),
        ("small", "8"),
        ("(all, balanced)", "33"),
    ]
    *recalls, balanced_accuracy = (float(row[2].rstrip("%")) for row in rows)
    assert balanced_accuracy == pytest.approx(np.mean(recalls), abs=0.1)
    assert "not clearly above chance (50% for 2 classes)" in messages
    assert "1 image in two classes" in messages and "copy.png" in messages


def test_interrupt_after_fit_leaves_model_unchanged(example_directory, tmp_path, monkeypatch):
    model_path = write_color_model(tmp_path / "objects.onnx", kind="taught")
    expected = model_path.read_bytes()
    monkeypatch.setattr(teach, "print_table", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        teach.teach_model(example_directory, output_path=model_path)
    assert model_path.read_bytes() == expected


def test_known_classes_from_another_camera_stay_ok(real_data):
    training = read_dataset([real_data / "garbage" / "train"]).examples
    web = read_dataset([real_data / "garbage-web"]).examples[::20]
    with teach_model(sample_examples(training, 8, seed=0)) as classifier:
        assert measure_outcome(classifier, web).ok >= 0.6


def test_unknown_object_on_the_same_background_is_unsure(real_data, tmp_path):
    """Each class is a burst of one photo, as a camera records it."""
    directory, photos = real_data / "garbage" / "train", {}
    for label in ("metal", "plastic"):
        photos[label] = read_image(min((directory / label).iterdir()))
        for shift in range(1, 6):
            save_image(photos[label][shift:, shift:], tmp_path / "in" / label / f"{shift}.jpg")
    train_few_shot_model(tmp_path / "in", tmp_path / "burst.onnx").model_file.commit()
    classifier = Classifier.open(tmp_path / "burst.onnx")
    assert [classifier.classify(photo[30:, ::-1]).label for photo in photos.values()] == [*photos]
    results = classifier.classify_paths(sorted((directory / "cardboard").iterdir())[:20])
    assert sum(result.status is Status.OK for result in results) <= 1
