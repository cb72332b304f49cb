from copy import replace

import pytest

from desktop.engine.imaging.decoding import read_image
from desktop.engine.projects.snapshots import SnapshotRecord, read_snapshot_record
from desktop.live.outputs.snapshots import SnapshotsConfig
from tests.helpers.events import make_event


def test_snapshots_are_saved_by_label_without_overwriting(output_group, start_output, tmp_path):
    directory = tmp_path / "snapshots"
    output = start_output(SnapshotsConfig(directory=str(directory)))
    for label in ("red", "red", None, "../out"):
        output.send_event(make_event(label))
    output_group.close()
    paths = sorted(tmp_path.rglob("*.jpg"))
    expected_directories = [directory / name for name in ("_out", "red", "red", "unsure")]
    assert [path.parent for path in paths] == expected_directories
    assert read_image(paths[0])[72, 70] == pytest.approx((220, 30, 30), abs=8)


def test_snapshot_records_its_model_and_directory(output_group, start_output, tmp_path):
    output = start_output(SnapshotsConfig(directory=str(tmp_path)))
    output.send_event(replace(make_event(None), model_name="garbage"))
    output_group.close()
    assert read_snapshot_record(tmp_path / "unsure" / "2026-01-02_00-00-00.jpg") == SnapshotRecord(
        model_name="garbage", directory_name="unsure", top_labels=("red",)
    )


def test_colliding_labels_get_the_directories_of_a_sort(output_group, start_output, tmp_path):
    labels = ("M3:nut", "M3_nut", "unsure")
    output = start_output(SnapshotsConfig(directory=str(tmp_path)))
    for label in (*labels, None):
        output.send_event(replace(make_event(label), model_labels=labels))
    output_group.close()
    expected_names = {"M3_nut (00beb8)", "M3_nut", "unsure (f2584d)", "unsure"}
    assert {path.parent.name for path in tmp_path.rglob("*.jpg")} == expected_names
