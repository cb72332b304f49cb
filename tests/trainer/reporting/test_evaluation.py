import pytest

from desktop.engine import Classifier
from desktop.engine.common.errors import DataError
from desktop.engine.data.datasets import read_dataset
from tests.helpers.samples import make_image, save_image, write_color_model
from trainer.reporting.evaluation import evaluate_classifier


@pytest.fixture
def classifier(tmp_path):
    labels = ("red apple", "green pear", "blueberry")
    return Classifier.open(write_color_model(tmp_path / "fruit.onnx", labels))


def write_examples(directory, colors_by_class_name):
    for class_name, colors in colors_by_class_name.items():
        for index, color in enumerate(colors):
            save_image(make_image(color, seed=index), directory / class_name / f"{index}.png")
    return read_dataset([directory]).examples


def test_directory_names_match_labels_despite_underscores_and_case(classifier, tmp_path):
    examples = write_examples(tmp_path / "data", {"red_apple": ["red"], "Green_Pear": ["green"]})
    evaluation = evaluate_classifier(classifier, examples)
    assert sorted(evaluation.true_labels) == ["green pear", "red apple"]
    assert (evaluation.accuracy, evaluation.warnings) == (1, ())


def test_metrics_count_misclassified_image(classifier, tmp_path):
    colors = {"red apple": ["red", "red", "blue"], "blueberry": ["blue"]}
    evaluation = evaluate_classifier(classifier, write_examples(tmp_path / "data", colors))
    assert evaluation.confusion_matrix.tolist() == [[2, 0, 1], [0, 0, 0], [0, 0, 1]]
    assert evaluation.accuracy == 0.75
    assert evaluation.expected_calibration_error == pytest.approx(0.25, abs=1e-3)


def test_unknown_class_and_unreadable_image_are_excluded_with_warnings(classifier, tmp_path):
    examples = write_examples(tmp_path / "data", {"blueberry": ["blue", "blue"], "plum": ["red"]})
    (tmp_path / "data/blueberry/0.png").write_bytes(b"not an image")
    evaluation = evaluate_classifier(classifier, examples)
    assert (evaluation.true_labels, evaluation.unreadable_count) == (("blueberry",), 1)
    class_warning, image_warning = evaluation.warnings
    assert "plum" in class_warning and "0.png" in image_warning


def test_data_without_matching_class_is_rejected(classifier, tmp_path):
    examples = write_examples(tmp_path / "data", {"plum": ["red"], "fig": ["blue"]})
    with pytest.raises(DataError, match="fig, plum; the labels are red apple"):
        evaluate_classifier(classifier, examples)


def test_always_predicting_the_large_class_is_reported_as_chance(classifier, tmp_path):
    colors = {"red apple": ["red"] * 18, "green pear": ["red"], "blueberry": ["red"]}
    evaluation = evaluate_classifier(classifier, write_examples(tmp_path / "data", colors))
    assert evaluation.summary.startswith("90.0%") and evaluation.summary.endswith("balanced 33.3%")
    assert "chance (33% for 3 classes)" in evaluation.chance_warnings[0]
