"""Checkpoints, formats 1 and 2."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from desktop.engine import Classifier, SortsightError
from tests.helpers.tensor_files import assert_keeps_keys, read_raw_tensor_file
from trainer.export.checkpoints import Checkpoint, get_bundled_checkpoint_path
from trainer.export.exporter import export_checkpoint
from trainer.tasks.catalog import load_task
from trainer.tasks.recipes import Kind
from trainer.training.run_directory import RunDirectory
from trainer.training.runs import Run

SAMPLE_DIRECTORY = Path(__file__).parent / "v1"
SAMPLE_RUN = RunDirectory(SAMPLE_DIRECTORY / "runs" / "colors-classic-1")
GARBAGE_CHECKPOINT = get_bundled_checkpoint_path("garbage", Kind.ACCURATE)
LARGE_CHECKPOINT = get_bundled_checkpoint_path("garbage", Kind.LARGE)


def dequantize_rows(arrays, key):
    return arrays[key] * arrays[f"{key}_steps"]


def test_every_value_of_linear_head_checkpoint_is_loaded():
    checkpoint = Checkpoint.load(SAMPLE_RUN.checkpoint_path)
    arrays, _ = read_raw_tensor_file(SAMPLE_RUN.checkpoint_path)
    assert checkpoint.recipe == Run.load(SAMPLE_RUN).recipe
    assert checkpoint.info == Classifier.open(SAMPLE_RUN.model_path).info
    assert (checkpoint.float_layer_indices, checkpoint.head.kernel) == ((), None)
    np.testing.assert_equal(checkpoint.head.weights, arrays["weights"])
    np.testing.assert_equal(checkpoint.head.bias, arrays["bias"])
    embedding_bank = checkpoint.embedding_bank
    assert embedding_bank.min_empty_similarity == 0.9085791063308716
    np.testing.assert_equal(embedding_bank.examples, dequantize_rows(arrays, "examples"))
    np.testing.assert_equal(embedding_bank.empty_scenes, dequantize_rows(arrays, "empties"))
    np.testing.assert_equal(
        {key: tensor.numpy() for key, tensor in checkpoint.encoder_state.items()},
        {key: arrays[f"encoder.{key}"] for key in ("1.weight", "1.bias", "6.weight", "6.bias")},
    )


def test_kernel_head_of_bundled_checkpoint_is_loaded():
    checkpoint = Checkpoint.load(GARBAGE_CHECKPOINT)
    arrays, _ = read_raw_tensor_file(GARBAGE_CHECKPOINT)
    assert checkpoint.recipe == load_task("garbage").recipes[Kind.ACCURATE]
    assert (checkpoint.float_layer_indices, checkpoint.encoder_state) == ((3,), {})
    kernel = checkpoint.head.kernel
    np.testing.assert_equal(kernel.columns, arrays["columns"])
    np.testing.assert_equal(kernel.mean, arrays["mean"])
    np.testing.assert_equal(kernel.scale, arrays["scale"])
    np.testing.assert_equal(kernel.landmarks, dequantize_rows(arrays, "centres"))


@pytest.mark.parametrize("path", [SAMPLE_RUN.checkpoint_path, GARBAGE_CHECKPOINT, LARGE_CHECKPOINT])
def test_checkpoint_is_written_with_same_keys_and_values(path, tmp_path):
    Checkpoint.load(path).save(tmp_path / "copy.safetensors")
    arrays, metadata = read_raw_tensor_file(tmp_path / "copy.safetensors")
    expected_arrays, expected_metadata = read_raw_tensor_file(path)
    assert_keeps_keys(metadata, expected_metadata)
    assert arrays.keys() == expected_arrays.keys()
    for key, expected in expected_arrays.items():
        np.testing.assert_allclose(arrays[key], expected, rtol=1e-6, strict=True)


def test_model_rebuilt_from_sample_matches_its_model_file(tmp_path):
    path = tmp_path / "rebuilt.onnx"
    path.write_bytes(export_checkpoint(SAMPLE_RUN.checkpoint_path).serialize_model())
    image_paths = sorted((SAMPLE_DIRECTORY / "colors").rglob("*.png"))
    actual_labels, expected_labels = (
        [result.top[0].label for result in Classifier.open(model).classify_paths(image_paths)]
        for model in (path, SAMPLE_RUN.model_path)
    )
    assert actual_labels == expected_labels == ["green"] * 8 + ["red"] * 8


def test_invalid_checkpoint_names_cause(tmp_path):
    path = tmp_path / "checkpoint.safetensors"
    arrays, metadata = read_raw_tensor_file(SAMPLE_RUN.checkpoint_path)
    fields = {key: json.dumps(value) for key, value in metadata.items()}
    incomplete_arrays = {key: array for key, array in arrays.items() if key != "bias"}
    for content, expected_message in (
        (safetensors.numpy.save(arrays, fields | {"format": "3"}), "newer Sortsight"),
        (safetensors.numpy.save(incomplete_arrays, fields), "damaged.*`bias`"),
        (safetensors.numpy.save(arrays), "damaged.*`recipe`"),
        (SAMPLE_RUN.checkpoint_path.read_bytes()[:100], "damaged"),
    ):
        path.write_bytes(content)
        with pytest.raises(SortsightError, match=expected_message):
            Checkpoint.load(path)
