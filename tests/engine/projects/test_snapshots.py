import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine import Classifier
from desktop.engine.projects import snapshots as snapshots_module
from desktop.engine.projects.snapshots import (
    SnapshotRecord,
    encode_snapshot,
    group_snapshots,
    list_snapshots,
    read_snapshot_record,
)
from desktop.engine.review.corrections import CorrectionStore
from tests.helpers.samples import make_image, open_color_model, save_image
from tests.helpers.snapshots import move_snapshot, write_snapshot


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "snapshots"


@pytest.fixture
def classifier(color_model):
    return Classifier.open(color_model)


def read_listing(directory, classifier, **options):
    corrections = CorrectionStore.for_classifier(classifier)
    return list_snapshots(directory, classifier, corrections, **options)


def list_labels(listing):
    return [(item.path.stem, item.category, item.user_label) for item in listing.snapshots]


@given(st.text(st.characters()), st.lists(st.text(), max_size=5))
def test_record_holds_any_text(tmp_path_factory, name, labels):
    record = SnapshotRecord(model_name=name, directory_name=name, top_labels=tuple(labels))
    path = tmp_path_factory.getbasetemp() / "snapshot.jpg"
    path.write_bytes(encode_snapshot(make_image(size=(8, 8)), record))
    assert read_snapshot_record(path) == record


def test_only_moved_and_corrected_snapshots_are_labeled(directory, classifier):
    write_snapshot(directory / "red" / "1.jpg")
    write_snapshot(directory / "unsure" / "2.jpg")
    move_snapshot(write_snapshot(directory / "red" / "3.jpg"), "Blue")
    move_snapshot(write_snapshot(directory / "unsure" / "4.jpg"), "food waste")
    move_snapshot(write_snapshot(directory / "red" / "5.jpg"), "unsure")
    corrected_path = write_snapshot(directory / "red" / "6.jpg")
    CorrectionStore.for_classifier(classifier).set_label([corrected_path], "green")
    listing = read_listing(directory, classifier)
    assert list_labels(listing) == [
        ("6", "red", "green"),
        ("5", None, None),
        ("4", "food waste", "food waste"),
        ("3", "blue", "blue"),
        ("2", None, None),
        ("1", "red", None),
    ]
    groups = group_snapshots(listing.snapshots, classifier.info.labels)
    assert list(groups.items()) == [
        (None, [1, 4]),
        ("red", [0, 5]),
        ("blue", [3]),
        ("food waste", [2]),
    ]


def test_snapshots_belong_to_each_model_whose_labels_fit(directory, classifier):
    write_snapshot(directory / "red" / "base.jpg", ("red", "green"), "base")
    write_snapshot(directory / "gray" / "earlier.jpg", ("gray", "red"), "colors")
    write_snapshot(directory / "red" / "wine.jpg", ("red", "white"), "wines")
    write_snapshot(directory / "unsure" / "namesake.jpg", ("cat", "dog"), "colors")
    move_snapshot(write_snapshot(directory / "cat" / "moved.jpg", ("cat", "dog"), "pets"), "dog")
    listing = read_listing(directory, classifier)
    assert list_labels(listing) == [("earlier", "gray", None), ("base", "red", None)]
    assert listing.other_model_count == 3
    assert len(read_listing(directory, classifier, include_other_models=True).snapshots) == 5


def test_files_without_a_record_are_judged_by_their_directory(directory, classifier):
    for name in ("red/1.jpg", "unsure/2.png", "cat/3.jpg", "4.jpg", "red/nested/5.jpg"):
        save_image(make_image(), directory / name)
    (directory / "red" / "0.jpg").touch()
    listing = read_listing(directory, classifier)
    assert list_labels(listing) == [("2", None, None), ("1", "red", None), ("0", "red", None)]
    assert listing.other_model_count == 1


def test_snapshot_keeps_its_label_when_a_new_label_takes_its_directory(directory, tmp_path):
    write_snapshot(directory / "M3_nut" / "1.jpg", ("M3:nut", "bolt"))
    classifier = open_color_model(tmp_path / "parts.onnx", "M3:nut", "bolt", "M3_nut")
    assert list_labels(read_listing(directory, classifier)) == [("1", "M3:nut", None)]


def test_limit_omits_the_oldest_but_no_labeled_snapshot(directory, classifier, monkeypatch):
    monkeypatch.setattr(snapshots_module, "MAX_LISTED_COUNT", 2)
    assert read_listing(directory, classifier).snapshots == ()
    move_snapshot(write_snapshot(directory / "unsure" / "0.jpg"), "red")
    for index in range(1, 6):
        write_snapshot(directory / "red" / f"{index}.jpg")
    listing = read_listing(directory, classifier)
    assert [item.path.stem for item in listing.snapshots] == ["5", "4", "0"]
    assert listing.older_count == 3
