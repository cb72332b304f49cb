"""What Custom Vision, YOLOv5, Keras and Teachable Machine export, and the resize modes."""

import numpy as np
import pytest

from desktop.engine import Classifier, ModelError
from desktop.engine.common.errors import NormalizationRequiredError, UsageError
from tests.helpers.external_models import (
    COLOR,
    LABELS,
    UNIFORM_IMAGE,
    compute_softmax,
    make_channel_mean_graph,
    predict_probabilities,
    write_model,
)

IMAGENET_MEAN, IMAGENET_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
PADDED_IMAGE = np.pad(UNIFORM_IMAGE, ((0, 0), (60, 60), (0, 0)))
"""Its center crop is uniform. Stretching it gives a third of the mean color."""
BGR_METADATA = {"Image.BitmapPixelFormat": "Bgr8", "Image.NominalPixelRange": "NominalRange_0_255"}
YOLOV5_METADATA = {"stride": "32", "names": str(dict(enumerate(LABELS)))}
TEACHABLE_MACHINE_LABELS = "0 red\n1 green\n2 blue\n"


def make_score_map_graph(key_type, attribute):
    return f"""(float[N, 3, 8, 8] x) => (int64[N, 1] classLabel, seq(map({key_type}, float)) loss)
        <int64[2] axes = {{2, 3}}> {{
        means = ReduceMean<keepdims = 0>(x, axes)
        scores = Softmax(means)
        classLabel = ArgMax<axis = 1>(scores)
        loss = ai.onnx.ml.ZipMap<{attribute}>(scores) }}"""


@pytest.mark.parametrize(
    ("key_type", "attribute", "labels_text"),
    [
        ("string", 'classlabels_strings = ["z blue", "a green", "red"]', "stale\nlabels"),
        ("int64", "classlabels_int64s = [2, 0, 1]", "a green\nred\nz blue"),
    ],
)
def test_score_map_keys_select_the_labels(tmp_path, key_type, attribute, labels_text):
    metadata = BGR_METADATA | {"Image.NominalPixelRange": "Normalized_0_1"}
    graph = make_score_map_graph(key_type, attribute)
    path = write_model(tmp_path, graph, metadata, labels=labels_text)
    top = Classifier.open(path).classify(UNIFORM_IMAGE).top
    assert [guess.label for guess in top] == ["red", "a green", "z blue"]
    assert [guess.confidence for guess in top] == pytest.approx(
        compute_softmax(COLOR / 255), abs=1e-4
    )


@pytest.mark.parametrize(
    ("pixel_format", "pixel_range", "expected_input"),
    [
        ("Bgr8", "NominalRange_0_255", COLOR[::-1]),
        ("Rgb8", "Normalized_0_1", COLOR / 255),
        ("bgr8", "normalized_1_1", COLOR[::-1] / 127.5 - 1),
    ],
)
def test_image_metadata_sets_channel_order_and_range(
    tmp_path, pixel_format, pixel_range, expected_input
):
    metadata = {"Image.BitmapPixelFormat": pixel_format, "image.nominalpixelrange": pixel_range}
    path = write_model(tmp_path, make_channel_mean_graph(), metadata, labels="a\nb\nc")
    assert predict_probabilities(path) == pytest.approx(compute_softmax(expected_input), abs=1e-4)


def test_selected_normalization_retains_the_declared_channel_order(tmp_path):
    path = write_model(tmp_path, make_channel_mean_graph(), BGR_METADATA, labels="a\nb\nc")
    expected = compute_softmax((COLOR / 255 - IMAGENET_MEAN) / IMAGENET_STD)[::-1]
    assert predict_probabilities(path, normalisation="imagenet") == pytest.approx(
        expected, abs=1e-4
    )


def test_custom_vision_properties_file_sets_crop_and_range(tmp_path):
    properties = {
        "CustomVision.Preprocess.CropMethod": "FullImageShorterSide",
        "CustomVision.Preprocess.NormalizeMean": "[0.0, 0.0, 0.0]",
        "Image.NominalPixelRange": "Normalized_0_1",
    }
    graph = make_channel_mean_graph()
    path = write_model(tmp_path, graph, labels="a\nb\nc", metadata_properties=properties)
    expected = compute_softmax(COLOR / 255)
    assert predict_probabilities(path, PADDED_IMAGE) == pytest.approx(expected, abs=1e-4)
    properties["CustomVision.Preprocess.NormalizeMean"] = "[124.0, 117.0, 105.0]"
    with pytest.raises(NormalizationRequiredError) as raised:
        Classifier.open(write_model(tmp_path, graph, metadata_properties=properties))
    assert not raised.value.resize_choices


def test_yolov5_export_is_cropped_with_imagenet_normalization(tmp_path):
    path = write_model(tmp_path, make_channel_mean_graph(), YOLOV5_METADATA)
    assert Classifier.open(path).info.labels == LABELS
    expected = compute_softmax((COLOR / 255 - IMAGENET_MEAN) / IMAGENET_STD)
    assert predict_probabilities(path, PADDED_IMAGE) == pytest.approx(expected, abs=1e-4)
    expected = compute_softmax(COLOR / 255)
    assert predict_probabilities(path, normalisation="unit") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("text", "expected"), [("a\nb\nc", ("a", "b", "c")), ("a\nb", LABELS)])
def test_labels_file_of_matching_length_renames_yolov5_classes(tmp_path, text, expected):
    path = write_model(tmp_path, make_channel_mean_graph(), YOLOV5_METADATA, labels=text)
    assert Classifier.open(path).info.labels == expected


def make_global_mean_graph(shape):
    return f"""(float[{shape}] x) => (float[1, 1] y) <int64[2] s = {{1, 1}}>
        {{ mean = ReduceMean(x) y = Reshape(mean, s) }}"""


@pytest.mark.parametrize(
    ("shape", "expected_size"),
    [
        ("N, 28, 28", (28, 28)),
        ("1, 20, 30", (30, 20)),
        ("N, 784", (28, 28)),
        ("3, 20, 30", (30, 20)),
        ("20, 30, 3", (30, 20)),
    ],
)
def test_input_may_omit_the_channel_or_batch_axis(tmp_path, shape, expected_size):
    path = write_model(tmp_path, make_global_mean_graph(shape), labels="dark\nbright")
    classifier = Classifier.open(path, normalisation="signed")
    assert (classifier.info.width_px, classifier.info.height_px) == expected_size
    images = (np.full((9, 9, 3), value, np.uint8) for value in (0, 255))
    assert [classifier.classify(image).label for image in images] == ["dark", "bright"]


@pytest.mark.parametrize("shape", ["N, T, 80", "N, 100, 3", "1, 100, 3", "1, 1, 16000", "N, 1024"])
def test_sequence_or_feature_input_is_rejected(tmp_path, shape):
    with pytest.raises(ModelError, match="not an image classifier"):
        Classifier.open(write_model(tmp_path, make_global_mean_graph(shape), labels="a\nb"))


@pytest.mark.parametrize(
    ("labels_text", "options", "expected_input"),
    [
        (TEACHABLE_MACHINE_LABELS, {"normalisation": "signed"}, COLOR / 127.5 - 1),
        (
            TEACHABLE_MACHINE_LABELS,
            {"normalisation": "signed", "resize": "stretch"},
            COLOR / 3 / 127.5 - 1,
        ),
        (TEACHABLE_MACHINE_LABELS, {"normalisation": "unit"}, COLOR / 3 / 255),
        ("a\nb\nc", {"normalisation": "signed"}, COLOR / 3 / 127.5 - 1),
        ("a\nb\nc", {"normalisation": "unit", "resize": "crop"}, COLOR / 255),
    ],
)
def test_resize_mode_is_selected_or_inferred_and_then_stored(
    tmp_path, labels_text, options, expected_input
):
    path = write_model(tmp_path, make_channel_mean_graph("N, 30, 30, 3"), labels=labels_text)
    expected = pytest.approx(compute_softmax(expected_input), abs=2e-3)
    assert predict_probabilities(path, PADDED_IMAGE, **options) == expected
    assert predict_probabilities(path, PADDED_IMAGE) == expected


def test_imagenet_resize_mode_drops_the_border(tmp_path):
    path = write_model(tmp_path, make_channel_mean_graph(), labels="a\nb\nc")
    image = np.pad(np.tile(COLOR.astype(np.uint8), (224, 224, 1)), ((16, 16), (50, 50), (0, 0)))
    actual = predict_probabilities(path, image, normalisation="unit", resize="imagenet")
    assert actual == pytest.approx(compute_softmax(COLOR / 255), abs=1e-4)


def test_prompt_includes_the_resize_modes_and_invalid_modes_are_rejected(tmp_path, color_model):
    path = write_model(tmp_path, make_channel_mean_graph(), labels="a\nb\nc")
    with pytest.raises(NormalizationRequiredError, match="--normalisation NAME --resize MODE"):
        Classifier.open(path)
    with pytest.raises(
        UsageError, match="`resize` must be one of stretch, crop, imagenet, got 'x'"
    ):
        Classifier.open(path, normalisation="unit", resize="x")
    with pytest.raises(UsageError, match="Omit `resize`"):
        Classifier.open(color_model, resize="crop")


def test_labels_file_replaces_hugging_face_placeholder_labels(tmp_path):
    config = {"id2label": {index: f"LABEL_{index}" for index in range(3)}}
    path = write_model(tmp_path, make_channel_mean_graph(), config=config, labels="\n".join(LABELS))
    assert Classifier.open(path, normalisation="unit").info.labels == LABELS
