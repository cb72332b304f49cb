from pathlib import Path

from desktop.engine import Classifier
from desktop.engine.projects.snapshots import list_snapshots
from desktop.engine.review.corrections import CorrectionStore

SAMPLE_DIRECTORY = Path(__file__).with_name("v2") / "snapshots"


def test_released_records_tell_a_moved_snapshot_from_an_unreviewed_one(color_model):
    listing = list_snapshots(SAMPLE_DIRECTORY, Classifier.open(color_model), CorrectionStore("a"))
    assert [(item.category, item.user_label) for item in listing.snapshots] == [
        ("green", "green"),
        ("red", None),
    ]
    assert listing.snapshots[0].top_labels == ("red", "green", "blue")
