from collections import Counter

import pytest

from desktop.engine.common.errors import DataError
from tests.helpers.detection import write_yolo_dataset
from trainer.data.yolo import read_label_file
from trainer.detection.datasets import select_evaluation_examples, split_examples
from trainer.training.run_options import RunOptions


def count_splits(*data_directories, **options):
    examples, _ = split_examples(RunOptions(data_directories, **options))
    return Counter(example.split for example in examples)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"0 0.5 0.5 0.5 0.25", id="box"),
        pytest.param(b"\xef\xbb\xbf3\t0.5 0.5 0.5 0.25\r\n\r\n", id="BOM, tab and CRLF"),
        pytest.param(b"0 0.5 0.5 0.5 0.25 0.93", id="confidence"),
        pytest.param(b"0 0.25 0.375 0.75 0.4 0.5 0.625", id="polygon"),
        pytest.param(b"0 0.5 0.5 0.5 0.25 0.1 0.1 2 0 0 0", id="keypoints"),
        pytest.param(b"0 .5 .5 .5 .25\n1 .5 .5 .5 .25\n0 .1 .1 0 .2", id="duplicate and empty box"),
    ],
)
def test_label_variants_give_same_box(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content)
    assert tuple(read_label_file(tmp_path / "a.txt")) == ((0.25, 0.375, 0.75, 0.625),)


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("0 120 80 40 30", "fractions"),
        ("0 0.5 0.5 nan 0.2", "fractions"),
        ("0 0,5 0,5 0,2 0,2", "numbers"),
        ("0.5 0.5 0.2 0.2", "class x y width height"),
        ("0 0.5 0.5 -0.1 0.2", "negative"),
    ],
)
def test_invalid_label_names_file_and_line(tmp_path, line, expected_message):
    (tmp_path / "a.txt").write_text(f"0 0.5 0.5 0.2 0.2\n{line}\n")
    with pytest.raises(DataError, match=rf"a\.txt, line 2: .*{expected_message}"):
        read_label_file(tmp_path / "a.txt")


@pytest.mark.parametrize("template", ["{split}/{kind}", "{kind}/{split}", "{split}"])
def test_split_layouts_are_read(tmp_path, template):
    for split, count in (("train", 4), ("valid", 3), ("test", 2)):
        paths = (template.format(split=split, kind=kind) for kind in ("images", "labels"))
        write_yolo_dataset(tmp_path / "set", count, *paths)
    assert count_splits(tmp_path / "set") == {"train": 4, "val": 3, "test": 2}
    assert len(select_evaluation_examples([tmp_path / "set"])[0]) == 2


def test_validation_is_held_out_unless_given(tmp_path):
    first, second = (write_yolo_dataset(tmp_path / "all" / name) for name in "ab")
    assert count_splits(first) == {"train": 6, "val": 2}
    assert count_splits(first, negative_directories=[second]) == {"train": 14, "val": 2}
    assert count_splits(tmp_path / "all", validation_directories=[second]) == {"train": 8, "val": 8}


def test_empty_and_missing_label_files_mean_no_object(tmp_path):
    directory = write_yolo_dataset(tmp_path / "set")
    (directory / "labels" / "0.txt").write_text("")
    (directory / "labels" / "1.txt").unlink()
    examples, (warning,) = split_examples(RunOptions([directory]))
    assert [len(example.boxes) for example in examples[:3]] == [0, 0, 1]
    assert "1 image without a label file, such as 1.png" in warning


def test_unusable_directories_name_cause(tmp_path, color_dataset):
    directory = write_yolo_dataset(tmp_path / "set", 1)
    with pytest.raises(DataError, match="left for training"):
        count_splits(directory)
    (directory / "labels" / "0.txt").rename(directory / "labels" / "0.png.txt")
    for path, expected_message in (
        (directory, r"must be labels/0\.txt"),
        (tmp_path / "missing", "not a directory"),
        (directory / "labels", "no images"),
        (color_dataset, "--data has no boxes"),
    ):
        with pytest.raises(DataError, match=expected_message):
            count_splits(path)
