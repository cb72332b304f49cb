import json

import msgspec
import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from desktop.engine.common.errors import SortsightError
from desktop.ui.settings import (
    WindowSettings,
    edit_settings,
    get_settings_path,
    load_settings,
    prepend_recent,
    read_settings_file,
)

VERSION_1 = '{\n"format": 1,\n"theme": "dark",\n"strictness": 0.75,\n"recent": ["/photos/é"]\n}\n'
STORED_KEYS = [field.encode_name for field in msgspec.structs.fields(WindowSettings)]
ANY_TEXT = st.text(max_size=4) | st.just("\udce9")
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ANY_TEXT,
    lambda items: st.lists(items, max_size=3) | st.dictionaries(ANY_TEXT, items, max_size=3),
    max_leaves=4,
)


def write_settings_file(data):
    get_settings_path().parent.mkdir(parents=True, exist_ok=True)
    get_settings_path().write_bytes(data)


def write_document(values):
    write_settings_file(json.dumps({"format": 1} | values).encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_edit_preserves_other_values_in_any_json_encoding(encoding):
    write_settings_file(VERSION_1.replace("\n", "\r\n").encode(encoding))

    with edit_settings() as settings:
        settings.theme = "light"

    expected = WindowSettings(theme="light", strictness=0.75, recent_directories=["/photos/é"])
    assert load_settings() == expected


@pytest.mark.parametrize(
    "invalid_values",
    [
        {"strictness": "high"},
        {"strictness": float("nan")},
        {"theme": "sepia"},
        {"theme": "\udce9"},
        {"geometry": "\udce9"},
        {"recent": "/photos"},
        {"camera.mirrored": 1},
        {"camera.region.items": [0, 0, 1, 1]},
    ],
)
def test_invalid_value_falls_back_to_default_and_others_are_loaded(invalid_values):
    write_document({"model": "fruits", "place.video": "/videos"} | invalid_values)

    expected = WindowSettings(model="fruits", dialog_directories={"video": "/videos"})
    assert load_settings() == expected


def test_invalid_item_does_not_discard_its_collection():
    write_document({"recent": [3, "/photos"], "teach.folders": {"a": "/a", "b": None}})

    expected = WindowSettings(recent_directories=["/photos"], teach_directories={"a": "/a"})
    assert load_settings() == expected


@hypothesis_settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.sampled_from(STORED_KEYS) | ANY_TEXT, JSON_VALUES, max_size=6))
def test_edit_preserves_unknown_keys_and_invalid_values(values):
    write_document(values)

    with edit_settings() as settings:
        settings.sort_output_directory = "/sorted"

    expected = {"format": 1} | values | {"sort.into": "/sorted"}
    assert json.dumps(read_settings_file()) == json.dumps(expected)  # NaN != NaN as a float.
    assert load_settings().sort_output_directory == "/sorted"


def test_path_with_lone_surrogate_round_trips():
    path = "/photos/caf\udce9"

    with edit_settings() as settings:
        settings.model = settings.dialog_directories["video"] = path
        settings.recent_directories.append(path)
        settings.teach_directories[path] = path

    assert load_settings() == settings != WindowSettings()


@pytest.mark.parametrize(
    ("data", "expected_cause"),
    [
        (b'{"format": 2, "theme": "light"}', "newer"),
        (b'{"format": "1"}', "cannot be read"),
        (b'{"theme": "light"}', "cannot be read"),
        (b"{", "cannot be read"),
        (b"[]", "cannot be read"),
    ],
)
def test_refused_file_is_reported_and_never_overwritten(data, expected_cause):
    write_settings_file(data)

    with edit_settings() as settings:
        settings.theme = "dark"

    assert get_settings_path().read_bytes() == data
    assert load_settings() == WindowSettings()
    with pytest.raises(SortsightError, match=expected_cause):
        read_settings_file()


def test_recent_list_is_deduplicated_and_truncated():
    assert prepend_recent(["a", "b", "c", "d"], "b", max_count=3) == ["b", "a", "c"]
