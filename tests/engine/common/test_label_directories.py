from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.common.file_names import fold_name, make_directory_name
from desktop.engine.common.label_directories import LabelDirectories, make_qualified_name
from desktop.engine.data.ground_truth import GroundTruthResolver

LABELS = st.lists(
    st.text("aA:?_. ", min_size=1, max_size=2)
    | st.sampled_from(["unsure", "Unsure.", "é", "e\u0301", "x" * 130, "x" * 131])
    | st.just(make_qualified_name("A")),
    unique=True,
)


@given(LABELS, LABELS)
def test_distinct_labels_get_distinct_stable_portable_names(model_labels, corrected_labels):
    directories = LabelDirectories(model_labels, corrected_labels)
    labels = {None, *model_labels, *corrected_labels}
    names = list(map(directories.get_name, labels))
    assert len(set(map(fold_name, names))) == len(labels)
    assert list(map(make_directory_name, names)) == names
    other_run = LabelDirectories(reversed(model_labels))
    assert all(other_run.get_name(label) == directories.get_name(label) for label in model_labels)


def test_only_colliding_labels_are_qualified():
    labels = ["Apple Red", "paper/card", "a", "A", "M3:nut", "unsure"]
    assert list(map(LabelDirectories([*labels, "M3?nut"]).get_name, labels)) == [
        *("Apple Red", "paper_card", "a", "A (559aea)", "M3_nut (00beb8)", "unsure (f2584d)")
    ]


def test_ground_truth_matches_the_directories_of_a_sort(tmp_path):
    labels = ["M3:nut", "M3?nut", "M3_nut", "unsure", "a", "A", None]
    directories = LabelDirectories(labels[:-1])
    paths = [tmp_path / directories.get_name(label) / "1.png" for label in labels]
    for path in paths:
        path.parent.mkdir()
    assert list(map(GroundTruthResolver(tmp_path, labels[:-1]).resolve_label, paths)) == labels
