import json
from pathlib import Path

import pytest

from desktop.engine import SortsightError
from desktop.engine.common.file_system import write_atomically
from desktop.engine.projects.config import (
    ImportedCorrection,
    ProjectConfig,
    get_config_path,
    load_config,
    save_config,
)

SAMPLE_BYTES = (Path(__file__).parent / "v2" / "project.json").read_bytes()
GLASS_DIGEST, FOOD_DIGEST = json.loads(SAMPLE_BYTES)["corrections"]
SAMPLE_CONFIG = ProjectConfig(
    base_key="garbage",
    kind="large",
    uses_names=True,
    labels=("food waste", "café cups/lids"),
    spellings=("paper/card",),
    origin_key="/home/user/colors.onnx",
    corrections={
        GLASS_DIGEST: ImportedCorrection("glass", previous_label="plastic"),
        FOOD_DIGEST: ImportedCorrection("food waste"),
    },
)


def test_sample_loads_every_value():
    write_atomically(get_config_path("bin"), SAMPLE_BYTES)

    assert load_config("bin") == SAMPLE_CONFIG


def test_written_file_has_sample_keys_and_values():
    save_config("bin", SAMPLE_CONFIG)

    assert json.loads(get_config_path("bin").read_bytes()) == json.loads(SAMPLE_BYTES)


def test_first_release_project_has_no_file_and_is_taught_as_before():
    config = load_config("colors")

    assert (config.base_key, config.kind, config.uses_names) == ("", "accurate", False)


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        (b'{"format": 2, "new_key": 1}', "newer Sortsight"),
        (b'{"format": 1, "kind": "huge"}', "`kind`.*huge"),
        (b"[]", "corrupt"),
        (b'{"format"', "corrupt"),
    ],
)
def test_unusable_file_raises_error_with_cause(content, expected_text):
    write_atomically(get_config_path("bin"), content)

    with pytest.raises(SortsightError, match=expected_text):
        load_config("bin")
