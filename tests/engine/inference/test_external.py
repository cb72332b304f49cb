import numpy as np
import onnx
import pytest
from PIL import Image
from skimage import data

from desktop.engine import Classifier, ModelError
from desktop.engine.common.errors import NormalizationRequiredError, UsageError
from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.common.user_directories import get_config_directory
from desktop.engine.inference.external.preprocessing import ResizeCropTransform
from tests.helpers.external_models import (
    COLOR,
    LABELS,
    UNIFORM_IMAGE,
    compute_softmax,
    make_channel_mean_graph,
    predict_probabilities,
    write_model,
)
from tests.helpers.samples import make_image

ULTRALYTICS_METADATA = {
    "task": "classify",
    "imgsz": "[32, 32]",
    "names": str(dict(enumerate(LABELS))),
}


@pytest.mark.parametrize("final_operator", ["Identity", "Softmax", "LogSoftmax"])
@pytest.mark.parametrize(
    "shape", ["N, 3, 32, 32", "1, 32, 24, 3", "4, 3, 32, 32", "N, 3, H, W", "N, H, W, 3"]
)
def test_any_layout_batch_size_and_activation_gives_the_same_probabilities(
    tmp_path, shape, final_operator
):
    path = write_model(
        tmp_path, make_channel_mean_graph(shape, final_operator), labels="\n".join(LABELS)
    )
    expected = compute_softmax(COLOR / 255)
    assert predict_probabilities(path, normalisation="unit") == pytest.approx(expected, abs=1e-3)
    output = Classifier.open(path).run_inference(UNIFORM_IMAGE[..., ::-1], bgr=True)
    assert output.probabilities == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("final_operator", ["Identity", "Sigmoid"])
@pytest.mark.parametrize(("text", "labels"), [("a\nb", ("a", "b")), ("b", ("not b", "b"))])
def test_single_output_is_the_probability_of_the_second_label(
    tmp_path, final_operator, text, labels
):
    graph = f"""(float[1, 1, 8, 8] x) => (float[1, 1, 1, 1] y)
        {{ mean = ReduceMean(x) y = {final_operator}(mean) }}"""
    classifier = Classifier.open(write_model(tmp_path, graph, labels=text), normalisation="unit")
    assert classifier.info.labels == labels
    white = np.full((8, 8, 3), 255, np.uint8)
    assert classifier.run_inference(white).probabilities == pytest.approx(
        [0.2689, 0.7311], abs=1e-4
    )


def test_normalization_is_required_once_per_model_digest(tmp_path):
    path = write_model(tmp_path, make_channel_mean_graph(), labels="a\nb\nc")
    with pytest.raises(NormalizationRequiredError) as raised:
        Classifier.open(path)
    assert {"imagenet", "unit", "signed", "raw"} <= raised.value.choices.keys()
    with pytest.raises(UsageError, match=r"must be one of .*, got 'usual'"):
        Classifier.open(path, normalisation="usual")
    Classifier.open(path, normalisation="unit")
    Classifier.open(path, normalisation="signed")
    renamed_path = path.rename(tmp_path / "renamed.onnx")
    assert predict_probabilities(renamed_path) == pytest.approx(
        compute_softmax(COLOR / 127.5 - 1), abs=1e-4
    )
    with pytest.raises(NormalizationRequiredError):
        Classifier.open(write_model(tmp_path, make_channel_mean_graph(final_operator="Softmax")))


def test_version_1_normalization_record_is_applied(tmp_path):
    path = write_model(tmp_path, make_channel_mean_graph(), labels="a\nb\nc")
    get_config_directory().mkdir(parents=True)
    line = f'{{"format": 1, "digest": "{compute_file_digest(path)}", "name": "unit"}}'
    (get_config_directory() / "normalisations.jsonl").write_text(line)
    assert predict_probabilities(path) == pytest.approx(compute_softmax(COLOR / 255), abs=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffred\r\ngreen \r\n\r\nblue\r\n\r\n",
        "0 red\n1 green\n2 blue\n",
        "2: blue\n0: red\n1: green",
    ],
)
def test_labels_file_accepts_bom_crlf_and_index_prefixes(tmp_path, text):
    path = write_model(tmp_path, make_channel_mean_graph(dtype="uint8"), labels=text)
    assert Classifier.open(path).info.labels == LABELS


def test_ultralytics_export_is_center_cropped(tmp_path):
    path = write_model(
        tmp_path, make_channel_mean_graph("1, 3, 32, 32", "Softmax"), ULTRALYTICS_METADATA
    )
    padded_image = np.pad(UNIFORM_IMAGE, ((0, 0), (30, 30), (0, 0)))
    assert predict_probabilities(path, padded_image) == pytest.approx(
        compute_softmax(COLOR / 255), abs=1e-4
    )
    assert Classifier.open(path).classify(make_image("blue")).top[0].label == "blue"


@pytest.mark.parametrize(
    ("processor_config", "transform"),
    [
        (
            {"image_processor_type": "ViTImageProcessor", "size": 32},
            ResizeCropTransform(32, 32, (32, 32)),
        ),
        ({"size": {"height": 16, "width": 32}}, ResizeCropTransform(32, 16, (32, 16))),
        (
            {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224, "resample": 3},
            ResizeCropTransform(224, 224, 256, Image.Resampling.BICUBIC),
        ),
        (
            {"size": {"shortest_edge": 40}, "do_center_crop": True, "crop_size": 32},
            ResizeCropTransform(32, 32, 40),
        ),
    ],
)
def test_hugging_face_config_sets_labels_transform_and_normalization(
    tmp_path, processor_config, transform
):
    path = write_model(
        tmp_path,
        make_channel_mean_graph("N, C, H, W"),
        config={"id2label": {"2": "blue", "0": "red", "1": "green"}},
        preprocessor_config=processor_config | {"image_mean": [0.1, 0.2, 0.3], "image_std": 0.5},
    )
    classifier = Classifier.open(path)
    assert (classifier.info.labels, classifier.model.input_spec.transform) == (LABELS, transform)
    expected = compute_softmax((COLOR / 255 - [0.1, 0.2, 0.3]) / 0.5)
    assert predict_probabilities(path) == pytest.approx(expected, abs=1e-3)


def test_hugging_face_config_without_mean_requires_normalization(tmp_path):
    config = {"id2label": dict(enumerate(LABELS))}
    path = write_model(
        tmp_path, make_channel_mean_graph(), config=config, preprocessor_config={"size": 32}
    )
    with pytest.raises(NormalizationRequiredError):
        Classifier.open(path)


def test_thin_strip_crop_matches_full_resize():
    strip = data.coffee()[:20]
    expected = np.asarray(Image.fromarray(strip).resize((960, 32), 2))[:, 464:496]
    assert np.abs(ResizeCropTransform(32, 32, 32)(strip).astype(int) - expected).max() <= 1


RESHAPE_GRAPH = (
    "(float[1, 3, 8, 8] x) => (float[1, A, B] y) <int64[3] s = {{{}}}> {{ y = Reshape(x, s) }}"
)


@pytest.mark.parametrize(
    ("graph", "sidecar_files", "message"),
    [
        (
            make_channel_mean_graph(),
            {"metadata": ULTRALYTICS_METADATA | {"task": "detect"}},
            "an object detector",
        ),
        (
            make_channel_mean_graph(),
            {"config": {"architectures": ["DetrForObjectDetection"]}},
            "detector",
        ),
        (RESHAPE_GRAPH.format("1, 6, 32"), {"labels": "a\nb"}, "detector"),
        (RESHAPE_GRAPH.format("1, 48, 4"), {}, "detector"),
        ("(int64[1, 8] x) => (int64[1, 8] y) { y = Identity(x) }", {}, "not an image classifier"),
        (make_channel_mean_graph(), {}, "no labels. Put a labels.txt with 3 lines"),
        (make_channel_mean_graph(), {"labels": "a\nb"}, "3 outputs but 2 labels"),
        (make_channel_mean_graph(), {"config": {"id2label": {"5": "a"}}}, "config.json is invalid"),
        (
            make_channel_mean_graph(),
            {"preprocessor_config": {"size": 64}},
            "config specifies 64 x 64",
        ),
        (make_channel_mean_graph("1, 3, 9000, 9000"), {}, "exceeds the limits"),
        (
            make_channel_mean_graph(),
            {"metadata": ULTRALYTICS_METADATA | {"names": "dict(a=1)"}},
            "is invalid",
        ),
    ],
)
def test_unusable_model_error_names_the_cause(tmp_path, graph, sidecar_files, message):
    with pytest.raises(ModelError, match=message):
        Classifier.open(write_model(tmp_path, graph, **sidecar_files))


@pytest.mark.parametrize("weights_location", ["sibling", "parent", "absolute", "link"])
def test_external_data_is_read_only_from_the_model_directory(tmp_path, weights_location):
    directory = tmp_path / "model"
    directory.mkdir()
    graph = """(uint8[1, 3, 8, 8] x) => (float[1, 3] y) <float[1, 3] w = {0, 0, 0}>
        { y = Softmax(w) }"""
    path = write_model(directory, graph, labels="a\nb\nc")
    for parent in (directory, tmp_path):
        (parent / "w.bin").write_bytes(np.float32([0, 1, 2]).tobytes())
    (directory / "link.bin").symlink_to(tmp_path / "w.bin")
    relative_locations = {"sibling": "w.bin", "parent": "../w.bin", "link": "link.bin"}
    model = onnx.load(path)
    weights = model.graph.initializer[0]
    weights.ClearField("float_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(
        key="location", value=relative_locations.get(weights_location, str(tmp_path / "w.bin"))
    )
    path.write_bytes(model.SerializeToString())
    if weights_location == "sibling":
        assert predict_probabilities(path) == pytest.approx(compute_softmax([0, 1, 2]), abs=1e-5)
    else:
        with pytest.raises(ModelError, match="outside its directory"):
            Classifier.open(path)
