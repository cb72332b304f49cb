import json
from pathlib import Path

import pytest

from desktop.engine import SortsightError
from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.common.jsonl import read_records
from desktop.engine.common.user_directories import get_data_directory
from desktop.engine.review.corrections import CorrectionRecord, CorrectionStore

SAMPLE_PATH = Path(__file__).parent / "v1" / "corrections.jsonl"
CORRECTED_IMAGE = SAMPLE_PATH.parent.absolute() / "photos" / "c.png"
REVERTED_IMAGE = CORRECTED_IMAGE.with_name("a.png")


@pytest.fixture
def corrections_path():
    get_data_directory().mkdir(parents=True, exist_ok=True)
    return get_data_directory() / "corrections.jsonl"


def test_sample_loads_every_value():
    expected = [
        CorrectionRecord(
            digest=compute_file_digest(image_path),
            size_bytes=size_bytes,
            path=f"/home/user/photos/{image_path.name}",
            model_name="colors",
            label=label,
        )
        for image_path, size_bytes, label in [
            (CORRECTED_IMAGE, 188, "café"),
            (REVERTED_IMAGE, 192, "blue"),
            (REVERTED_IMAGE, 192, None),
        ]
    ]
    assert list(read_records(SAMPLE_PATH, CorrectionRecord)) == expected


@pytest.mark.parametrize("truncated_line", ["", '\n{"format": 1, "digest": "ab8'])
def test_store_applies_latest_complete_record(corrections_path, truncated_line):
    corrections_path.write_text(SAMPLE_PATH.read_text() + truncated_line)
    store = CorrectionStore("colors")
    assert (store.get_label(CORRECTED_IMAGE), store.get_label(REVERTED_IMAGE)) == ("café", None)


def test_same_operations_reproduce_sample(corrections_path):
    store = CorrectionStore("colors")
    store.set_label([CORRECTED_IMAGE], "café")
    store.set_label([REVERTED_IMAGE], "blue")
    store.undo_correction()

    expected = SAMPLE_PATH.read_text()
    for path in (CORRECTED_IMAGE, REVERTED_IMAGE):
        expected = expected.replace(f'"/home/user/photos/{path.name}"', json.dumps(str(path)))
    assert corrections_path.read_text() == expected


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ('"format": 1', '"format": 2', "newer"),
        ("\n", "x\n", "line 1"),
        ('"size_bytes": 188', '"size_bytes": "large"', "line 2.*`size_bytes`.*large"),
    ],
)
def test_invalid_file_is_rejected(corrections_path, old_text, new_text, message):
    corrections_path.write_text(SAMPLE_PATH.read_text().replace(old_text, new_text))
    with pytest.raises(SortsightError, match=message):
        CorrectionStore("colors")


def test_path_with_lone_surrogate_is_loaded(corrections_path):
    corrections_path.write_text(SAMPLE_PATH.read_text().replace("/photos/", "/\\udce9/"))
    assert CorrectionStore("colors").get_label(CORRECTED_IMAGE) == "café"
