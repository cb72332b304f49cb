import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.inference.metadata import ModelCard, ModelInfo
from desktop.engine.projects import planning
from desktop.engine.projects.config import ProjectConfig
from desktop.engine.projects.planning import LabelAssessment, assess_labels
from desktop.engine.projects.state import ProjectState

MODEL_LABELS = ("cardboard", "glass", "metal", "paper", "plastic", "trash")


@pytest.mark.parametrize(
    ("labels", "is_own_set", "is_ambiguous"),
    [
        ("glass metal", False, False),
        ("food", False, False),
        ("food Food glass", False, False),
        ("food textile Glass metal paper", False, False),
        ("food textile glass", False, True),
        ("cat dog", True, True),
        ("cans cartons foil jars bags paper", True, True),
        ("cans cartons foil jars bags cups", True, False),
    ],
)
def test_labels_extend_model_unless_they_are_own_set(labels, is_own_set, is_ambiguous):
    assert assess_labels(labels.split(), MODEL_LABELS) == LabelAssessment(is_own_set, is_ambiguous)


@given(st.lists(st.sampled_from(MODEL_LABELS)), st.text(min_size=1))
def test_one_new_label_is_always_an_added_class(known_labels, new_label):
    assert assess_labels([*known_labels, new_label], MODEL_LABELS) == LabelAssessment(False, False)


@pytest.mark.parametrize(
    ("model_kind", "labels", "has_text_encoder", "expected"),
    [
        ("fast", "aabb", True, ("fast", False)),
        ("fast", "aab", True, ("large", True)),
        ("fast", "aab", False, ("fast", False)),
        ("large", "aabb", True, ("large", True)),
        ("", "aabb", False, ("accurate", False)),
    ],
)
def test_new_model_keeps_encoder_unless_small_class_needs_its_name(
    monkeypatch, model_kind, labels, has_text_encoder, expected
):
    monkeypatch.setattr(planning, "is_text_encoder_available", lambda: has_text_encoder)
    info = ModelInfo(MODEL_LABELS, 224, 224, card=ModelCard(kind=model_kind))

    config = planning.configure_independent_project("garbage", info, labels)

    assert (config.kind, config.uses_names, config.base_key) == (*expected, "")


def test_selections_never_combine_names_with_another_encoder():
    config = planning.select_name_learning(ProjectConfig(), is_enabled=True)

    assert (config.kind, config.uses_names) == ("large", True)
    assert not planning.select_kind(config, "fast").uses_names
    assert not planning.select_base(config, "mine", "garbage-fast").uses_names


def test_unrelated_names_do_not_replace_classes_with_examples(tmp_path):
    examples = {"cans": [tmp_path / "a.jpg"], "jars": []}
    state = ProjectState(planning.configure_names_project(), examples)

    assert planning.can_replace_names(state, ["Cans", "foil"])
    assert not planning.can_replace_names(state, ["cats", "dogs"])
    assert not planning.can_replace_names(ProjectState(examples=examples), ["cans", "foil"])
