import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop.engine import Classifier
from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.common.staged_file import StagedFile
from desktop.engine.projects.config import ProjectConfig, get_config_path, load_config, save_config
from desktop.engine.projects.folder_corrections import list_folder_corrections
from desktop.engine.projects.planning import record_class_names
from desktop.engine.projects.project import Project
from desktop.engine.projects.transaction import ProjectTransaction
from desktop.engine.review.corrections import CorrectionStore
from desktop.engine.review.prediction_table import PredictionTable
from tests.helpers.samples import make_image

LABELED_INDICES = st.lists(st.tuples(st.integers(0, 3), st.sampled_from("abc")), max_size=6)


@pytest.fixture
def project(store):
    save_config("mine", ProjectConfig(origin_key="colors"))
    return Project("mine", store.directory)


@pytest.fixture
def sync_corrections(project, source_paths, color_model):
    """Imports the corrections that a folder of `source_paths` shows with the model `colors`."""
    classifier = Classifier.open(color_model)

    def list_and_sync():
        table = PredictionTable(classifier, source_paths[0].parents[1])
        for result in classifier.classify_paths(source_paths):
            table.add_result(result)
        corrections = list_folder_corrections(table, "colors", load_config("mine"))
        ProjectTransaction(project).sync_corrections(corrections)
        return corrections

    return list_and_sync


def list_digests(project):
    examples = project.store.list_examples()
    return {label: sorted(map(compute_file_digest, paths)) for label, paths in examples.items()}


def count_examples(project):
    return {label: len(paths) for label, paths in project.store.list_examples().items()}


@settings(max_examples=15)
@given(initial=LABELED_INDICES, edits=st.lists(LABELED_INDICES, max_size=3))
def test_revert_restores_every_class_and_example(source_paths, initial, edits):
    with tempfile.TemporaryDirectory() as directory:
        project = Project("mine", Path(directory))
        ProjectTransaction(project).add_examples((source_paths[i], label) for i, label in initial)
        expected, transaction = list_digests(project), ProjectTransaction(project)

        for edit in edits:
            transaction.add_examples((source_paths[index], label) for index, label in edit)
        transaction.revert()

        assert list_digests(project) == expected


def test_last_label_of_same_crop_holds_and_mistyped_class_disappears(project):
    for label in ("fod", "food"):
        ProjectTransaction(project).add_image(make_image("red"), label)

    assert count_examples(project) == {"food": 1}


def test_class_named_on_teach_page_stays_when_emptied(project):
    project.store.add_class("food")
    save_config("mine", record_class_names(load_config("mine"), project))

    for label in ("food", "glass"):
        ProjectTransaction(project).add_image(make_image("red"), label)

    assert count_examples(project) == {"food": 0, "glass": 1}


def test_changed_and_removed_corrections_leave_their_class(project, source_paths, sync_corrections):
    CorrectionStore("colors").set_label(source_paths[:3], "red")
    sync_corrections()
    later_corrections = CorrectionStore("mine")
    later_corrections.set_label(source_paths[:1], "blue")
    later_corrections.set_label(source_paths[1:2], None)

    ProjectTransaction(project).sync_corrections()

    assert count_examples(project) == {"blue": 1, "red": 1}


def test_removed_correction_returns_example_to_its_first_class(
    project, source_paths, sync_corrections
):
    ProjectTransaction(project).add_examples([(source_paths[0], "green")])
    for label, expected in [("red", "red"), ("blue", "blue"), (None, "green")]:
        CorrectionStore("colors").set_label(source_paths[:1], label)
        sync_corrections()
        assert count_examples(project) == {expected: 1}


def test_unchanged_correction_does_not_revert_later_move(project, source_paths, sync_corrections):
    CorrectionStore("colors").set_label(source_paths[:1], "red")
    sync_corrections()
    project.store.move_examples(project.store.list_examples()["red"], "blue")

    sync_corrections()

    assert count_examples(project) == {"blue": 1, "red": 0}


def test_correction_for_unrelated_model_is_marked(source_paths, sync_corrections):
    CorrectionStore("colors").set_label(source_paths[:1], "red")
    CorrectionStore("wines").set_label(source_paths[1:2], "red")
    CorrectionStore("wines").set_label(source_paths[2:3], "white")

    assert [item.foreign_model_name for item in sync_corrections()] == [None, "wines"]


def test_new_names_replace_classes_and_revert_restores_them(project, source_paths):
    ProjectTransaction(project).set_names(["jars", "cans"])
    ProjectTransaction(project).add_examples([(source_paths[0], "jars"), (source_paths[1], "cans")])
    transaction = ProjectTransaction(project)

    transaction.set_names(["cups/lids", "Cans"])
    assert (count_examples(project), transaction.removed_count) == ({"cans": 1, "cups_lids": 0}, 1)

    transaction.revert()
    assert count_examples(project) == {"cans": 1, "jars": 1}
    assert load_config("mine").labels == ("jars", "cans")


def test_revert_restores_model_from_before_first_commit(project):
    ProjectTransaction(project).commit_model(StagedFile(project.model_path, b"first"))
    transaction = ProjectTransaction(project)
    for content in (b"second", b"third"):
        transaction.commit_model(StagedFile(project.model_path, content))

    transaction.revert()

    assert [path.read_bytes() for path in project.model_path.parent.iterdir()] == [b"first"]


@pytest.mark.parametrize("has_other_example", [False, True])
def test_revert_deletes_new_project_unless_it_has_other_examples(project, has_other_example):
    transaction = ProjectTransaction(project, is_new_project=True)
    transaction.add_image(make_image("red"), "red")
    transaction.commit_model(StagedFile(project.model_path, b"model"))
    if has_other_example:
        project.store.add_image("red", make_image("red", seed=1))

    transaction.revert()

    assert not project.model_path.exists()
    assert project.directory.exists() == get_config_path("mine").exists() == has_other_example
