import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.data.ground_truth import GroundTruthResolver
from desktop.engine.data.labels import match_class_names, normalize_label

LABEL_LISTS = st.lists(st.text("aA_ /", min_size=1, max_size=3), min_size=1, max_size=6)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("red_apple", "red apple"),
        ("Red Apple", "red_apple"),
        (unicodedata.normalize("NFD", "PÊCHE"), "pêche"),
        ("paper_card", "paper/card"),
    ],
)
def test_review_and_evaluation_match_the_same_names(name, label):
    labels = [label, "other"]
    assert match_class_names([name, "unknown"], labels) == {name: label}
    resolver = GroundTruthResolver(Path("root"), labels)
    assert resolver.resolve_label(Path("root", name, "1.png")) == label
    assert resolver.resolve_label(Path("root", "unknown", "1.png")) is None


def test_closest_of_two_distinct_classes_gets_the_label():
    matches = match_class_names(["red_apple", "Red Apple"], ["red apple"])
    assert matches == {"Red Apple": "red apple"}


@given(LABEL_LISTS)
def test_every_label_matches_itself(labels):
    assert match_class_names(labels, labels) == {label: label for label in labels}


@given(LABEL_LISTS, LABEL_LISTS)
def test_distinct_classes_never_share_a_label(class_names, labels):
    matches = match_class_names(class_names, labels)
    pairs = {(normalize_label(name), label) for name, label in matches.items()}
    assert len(pairs) == len(set(matches.values()))


def test_innermost_directory_below_the_root_is_the_ground_truth():
    resolver = GroundTruthResolver(Path("cat"), ["cat", "dog"])
    assert resolver.resolve_label(Path("cat/cat/dog/2024/1.png")) == "dog"
    assert resolver.resolve_label(Path("cat/1.png")) is None
