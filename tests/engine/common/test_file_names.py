import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.common.file_names import generate_numbered_names, make_directory_name


@given(st.text() | st.text("./\\ :CONnul1") | st.text(min_size=130))
def test_any_label_maps_to_one_visible_portable_directory(tmp_path_factory, label):
    root, name = tmp_path_factory.mktemp("labels"), make_directory_name(label)
    (root / name).mkdir()
    assert [path.name for path in root.iterdir()] == [name] == [make_directory_name(name)]
    assert not name.startswith(".")
    assert not set(name) & set('<>:"\\|?*')


@pytest.mark.parametrize(
    ("label", "expected"), [("Apple Red 1", "Apple Red 1"), ("..", "_"), ("aux", "_aux")]
)
def test_only_unsafe_labels_are_changed(label, expected):
    assert make_directory_name(label) == expected


def test_numbered_name_is_truncated_to_file_name_limit():
    _, second_name = itertools.islice(generate_numbered_names("é" * 125 + "a.jpg"), 2)
    assert second_name == "é" * 124 + "-2.jpg"
