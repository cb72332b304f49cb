import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine import ModelError
from desktop.engine.inference.external.labels_file import parse_labels, read_labels_file
from tests.helpers.external_models import LABELS


@pytest.mark.parametrize(
    "text",
    [
        "2 green\n1 red\n3 blue",
        "1. red\n2. green\n3. blue",
        "0 - red\n1 - green\n2 - blue",
        "01)red\n02)green\n03)blue",
        'class_id,class_name\n"0","red"\n"1","green"\n"2","blue"\n,\n',
        "green,1\nred,0\nblue,2",
        "# My classes\nred\rgreen\rblue",
        "red, green, blue",
        "red,\ngreen,\nblue,",
        "'red',\n'green',\n'blue'",
        "0.0,red,\n1.0,green,\n2.0,blue,",
        '["red", "green", "blue"]',
        "{0: 'red',\n 1: 'green',\n 2: 'blue'}",
        '{"blue": 2, "green": 1, "red": 0}',
        '{"1": "red", "2": "green", "3": "blue"}',
    ],
)
def test_common_formats_give_the_same_labels(text):
    assert parse_labels(text).labels == LABELS


@pytest.mark.parametrize(
    "labels",
    [
        ("0.5 l", "1.0 l", "2.0 l"),
        ("0,5 l", "1,0 l", "2,0 l"),
        ("0.5", "1.25"),
        ("0", "1", "2"),
        ("1 star", "2 stars", "3 stars"),
        ("0 fingers", "1 finger"),
        ("10 cent", "20 cent"),
        ("0-9", "1-5"),
        ("1 - 2 mm", "2 - 4 mm"),
        ("1 x 2", "2 x 4"),
        ("1:1", "2:3"),
        ("Class 1", "Class 2"),
        ("#1 PET", "#2 HDPE"),
        ("[", ",", "]"),
        ("tench, Tinca tinca", "goldfish, Carassius auratus"),
    ],
)
def test_numbers_and_punctuation_in_labels_are_retained(labels):
    assert parse_labels("\n".join(labels)).labels == labels


@given(
    st.permutations(range(5)), st.integers(0, 1), st.sampled_from([" ", "\t", ": ", ";", ". ", ","])
)
def test_indices_set_the_order(indices, first_index, separator):
    labels = ("can", "0.5 l", "1 euro", "7", "crème brûlée")
    text = "\n".join(f"{index + first_index}{separator}{labels[index]}" for index in indices)
    assert parse_labels(text).labels == labels


@pytest.mark.parametrize("name", ["Labels.txt", "LABELS.TXT", "labels.txt.txt", "classes.txt"])
def test_file_name_matches_in_any_letter_case(tmp_path, name):
    (tmp_path / name).write_text("\n".join(LABELS))
    assert read_labels_file(tmp_path / "model.onnx").labels == LABELS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"0,5 l\n1,0 l", "'0,5 l' may be a decimal number"),
        ("red\ngreen".encode("utf-16"), "not UTF-8"),
        ("red\ngreen".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_ambiguous_or_undecodable_file_error_names_the_cause(tmp_path, content, message):
    (tmp_path / "labels.txt").write_bytes(content)
    with pytest.raises(ModelError, match=message):
        read_labels_file(tmp_path / "model.onnx")
