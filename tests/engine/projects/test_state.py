from pathlib import Path

from desktop.engine.inference.metadata import ModelCard, ModelInfo
from desktop.engine.projects.config import ProjectConfig
from desktop.engine.projects.state import ProjectState

LARGE_BASE = ModelInfo(("glass", "metal"), 224, 224, card=ModelCard(kind="large"))


def test_named_labels_keep_typed_order_and_spelling_and_omit_default_names():
    config = ProjectConfig(uses_names=True, labels=("jars", "cups/lids", "removed"))
    state = ProjectState(config, {name: [] for name in ("Class 1", "bags", "cups_lids", "jars")})

    assert state.named_labels == ["jars", "cups/lids", "bags"]


def test_base_classes_are_not_learned_from_their_names():
    examples = {"Glass": [Path("a.jpg")], "food waste": []}
    state = ProjectState(ProjectConfig(base_key="bin", uses_names=True), examples, LARGE_BASE)

    assert (state.inherited_classes, state.named_labels) == ({"Glass": "glass"}, ["food waste"])
    assert not state.omitted_classes
