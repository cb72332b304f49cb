"""The stored normalization of external models, format 1."""

from pathlib import Path

import pytest

from desktop.engine import Classifier
from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.common.jsonl import read_records
from desktop.engine.common.user_directories import get_config_directory
from desktop.engine.inference.external.choices import PreprocessingRecord
from desktop.engine.inference.external.preprocessing import NORMALIZATIONS

SAMPLE_PATH = Path(__file__).parent / "v1" / "normalisations.jsonl"
MODEL_PATH = SAMPLE_PATH.parent / "external" / "model.onnx"


@pytest.fixture
def store_path():
    get_config_directory().mkdir(parents=True)
    return get_config_directory() / SAMPLE_PATH.name


def test_every_record_is_loaded():
    digest = compute_file_digest(MODEL_PATH)
    assert list(read_records(SAMPLE_PATH, PreprocessingRecord)) == [
        PreprocessingRecord(digest, "unit"),
        PreprocessingRecord(digest, "signed"),
    ]


@pytest.mark.parametrize("extra_line", [b"", b'\n{"format": 1, "comment": "no digest"}'])
def test_last_record_for_the_model_applies(store_path, extra_line):
    store_path.write_bytes(SAMPLE_PATH.read_bytes() + extra_line)
    assert Classifier.open(MODEL_PATH).model.normalization == NORMALIZATIONS["signed"]


def test_records_are_written_byte_for_byte(store_path):
    for name in ("unit", "signed", "signed"):
        Classifier.open(MODEL_PATH, normalisation=name)
    assert store_path.read_bytes() == SAMPLE_PATH.read_bytes()


def test_record_without_a_resize_mode_still_stretches(store_path):
    store_path.write_bytes(SAMPLE_PATH.read_bytes())
    assert Classifier.open(MODEL_PATH).info.resize_mode == "stretch"


def test_resize_mode_is_added_to_the_stored_normalization(store_path):
    store_path.write_bytes(SAMPLE_PATH.read_bytes())
    Classifier.open(MODEL_PATH, resize="crop")
    assert store_path.read_text().endswith('"name": "signed", "resize": "crop"}')
