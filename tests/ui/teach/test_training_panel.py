from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop.engine.common.staged_file import StagedFile
from desktop.engine.data.layouts import NOTHING_DIRECTORY
from desktop.engine.inference.metadata import ModelInfo
from desktop.engine.learning.few_shot import FewShotResult
from desktop.engine.learning.few_shot_scores import ClassScore, FewShotScores
from desktop.engine.projects.config import ProjectConfig
from desktop.engine.projects.state import ProjectState
from desktop.ui.teach.training_panel import assess_readiness, describe_result

BASE_INFO = ModelInfo(("nuts", "pins"), 32, 32)
NAMES, BASE = {"uses_names": True}, {"base_key": "parts"}


def make_state(example_counts, **options):
    examples = {label: [Path(f"{label}.jpg")] * count for label, count in example_counts.items()}
    config = ProjectConfig(**options)
    return ProjectState(config, examples, BASE_INFO if config.base_key else None)


@pytest.mark.parametrize(
    ("example_counts", "options", "expected_can_train", "expected_hint"),
    [
        ({"nuts": 10, "bolts": 0}, {}, False, "Name two or more classes"),
        ({"nuts": 10, "bolts": 1}, {}, False, "Add to bolts:"),
        ({"nuts": 10, "bolts": 2}, {}, True, "More examples of bolts would"),
        ({"nuts": 10, "bolts": 12}, {}, True, "From 22 examples."),
        ({"nuts": 10, "bolts": 12, "pins": 1}, {}, True, "“pins” is left out"),
        ({"nuts": 0, "Class 2": 0}, NAMES, False, "Name two or more classes."),
        ({"nuts": 0, "bolts": 1}, NAMES, True, "From 2 class names and 1 example."),
        ({"bolts": 0}, BASE, False, "Add an example"),
        ({"nuts": 1}, BASE, True, "From 1 example, on top of “parts”."),
    ],
)
def test_readiness_hint_names_missing_input(
    example_counts, options, expected_can_train, expected_hint
):
    readiness = assess_readiness(make_state(example_counts, **options))

    assert readiness.can_train == expected_can_train
    assert readiness.hint.startswith(expected_hint)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.dictionaries(st.sampled_from("abcdef"), st.integers(0, 12)), st.integers(0, 12))
def test_empty_scene_and_empty_classes_do_not_affect_readiness(example_counts, empty_scene_count):
    extended_counts = example_counts | {NOTHING_DIRECTORY: empty_scene_count, "unused": 0}

    expected = assess_readiness(make_state(example_counts))

    assert assess_readiness(make_state(extended_counts)) == expected


@pytest.mark.parametrize(
    ("options", "second_accuracy", "chance_warnings", "expected_title", "expected_text"),
    [
        ({}, 0.5, (), "Taught: 60% right", "each class equally"),
        ({}, 0.5, ("Near chance.",), "Taught: near chance", "each class equally"),
        (NAMES, None, (), "Taught", "does not test the other classes"),
        (BASE, 0.5, (), "Taught", "does not test what “parts” knew"),
    ],
)
def test_title_has_accuracy_only_if_it_covers_whole_model(
    tmp_path, options, second_accuracy, chance_warnings, expected_title, expected_text
):
    classes = (ClassScore("nuts", 10, 0.7), ClassScore("pins", 2, second_accuracy))
    scores = FewShotScores(classes, 0.93, balanced_accuracy=0.6, chance_warnings=chance_warnings)
    result = FewShotResult(StagedFile(tmp_path / "a.onnx", b""), scores, ())

    title, text = describe_result(result, make_state({}, **options))

    assert title == expected_title
    assert expected_text in text
