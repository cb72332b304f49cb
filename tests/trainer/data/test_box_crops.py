import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from desktop.engine.common.errors import DataError
from desktop.engine.imaging.decoding import read_image
from tests.helpers.samples import make_image, save_image
from trainer.data import sources
from trainer.data.box_crops import has_box_labels, read_box_crops
from trainer.data.splits import make_splits


def write_scenes(directory, names_file="classes.txt", names_text="Red\nweed\n", image_count=2):
    """Each scene has a red object of class 0, a green one of class 1, and a speck."""
    for index in range(image_count):
        image = np.full((200, 400, 3), 120 + index, np.uint8)
        image[50:150, 50:150], image[50:150, 250:350] = (255, 0, 0), (0, 255, 0)
        save_image(image, directory / "images" / f"{index}.png")
        (directory / "labels").mkdir(exist_ok=True)
        lines = "0 0.25 0.5 0.25 0.5\n1 0.75 0.5 0.25 0.5\n0 0.5 0.1 0.02 0.02\n"
        (directory / "labels" / f"{index}.txt").write_text(lines)
    (directory / names_file).write_text(names_text, encoding="utf-8", newline="")
    return directory


@pytest.mark.parametrize(
    ("names_file", "names_text"),
    [
        ("classes.txt", "007\nno\n"),
        ("labels/classes.txt", "\ufeff007 \r\nno\r\n\r\n"),
        ("data.yaml", "nc: 2\nnames: [007, no]\n"),
        ("data.yaml", "names:\n  1: no\n  0: '007'\n"),
    ],
)
def test_each_box_becomes_a_crop_of_its_class(tmp_path, names_file, names_text):
    examples = read_box_crops(write_scenes(tmp_path, names_file, names_text)).examples
    assert [example.label for example in examples] == ["007", "no"] * 2
    crops = [read_image(example.path) for example in examples]
    assert {crop.shape for crop in crops} == {(120, 120, 3)}
    assert [crop[60, 60].argmax() for crop in crops] == [0, 1] * 2


@pytest.mark.parametrize(
    ("names_file", "names_text", "expected_message"),
    [
        ("classes.txt", "red\n", "has the class 1"),
        ("classes.txt", "red\n\ngreen\n", "a name for each class"),
        ("data.yaml", "nc: 2\n", "the key `names`"),
        ("data.yaml", "names: red\n", "a name for each class"),
    ],
)
def test_invalid_class_names_name_cause(tmp_path, names_file, names_text, expected_message):
    with pytest.raises(DataError, match=expected_message):
        read_box_crops(write_scenes(tmp_path, names_file, names_text))


def test_class_directories_with_a_names_file_have_no_boxes(tmp_path):
    save_image(make_image(), tmp_path / "red" / "0.png")
    (tmp_path / "classes.txt").write_text("red\n")
    (tmp_path / "red" / "0.txt").write_text("a red shape\n")
    assert not has_box_labels(tmp_path)


def test_scenes_add_a_bounded_number_of_training_images(tmp_path, color_dataset, monkeypatch):
    monkeypatch.setattr(sources, "MIN_SUPPLEMENT_CLASS_SIZE", 1)
    result = make_splits([color_dataset, write_scenes(tmp_path / "scenes", image_count=30)], seed=0)
    crops = [item for item in result.examples if not item.path.is_relative_to(color_dataset)]
    assert Counter(example.label for example in crops) == {"red": 24}
    assert {example.split for example in crops} == {"train"}
    assert "no such class: weed" in "".join(result.warnings)


def test_validation_and_negatives_stay_out_of_the_classes(tmp_path, color_dataset):
    scenes, negative_path = write_scenes(tmp_path / "scenes"), tmp_path / "other" / "0.png"
    save_image(make_image(), negative_path)
    plain = make_splits([color_dataset], seed=0)
    result = make_splits(
        [color_dataset],
        seed=0,
        validation_directories=[scenes],
        negative_directories=[negative_path.parent],
    )
    assert result.get_examples("train") == plain.get_examples("train")
    assert len(result.get_examples("val")) == len(plain.get_examples("val")) + 2
    assert result.negative_paths == (negative_path,)


@pytest.mark.parametrize("parameter", ["validation_directories", "negative_directories"])
def test_training_images_have_no_second_role(color_dataset, parameter):
    with pytest.raises(DataError, match="both --data and --"):
        make_splits([color_dataset], seed=0, **{parameter: [color_dataset]})


def test_zipped_scenes_beside_empty_scenes_define_the_classes(tmp_path):
    scenes = write_scenes(tmp_path / "scenes", image_count=8)
    archive = Path(shutil.make_archive(tmp_path / "scenes", "zip", scenes))
    save_image(make_image(), tmp_path / "empty" / "_nothing" / "0.png")
    result = make_splits([archive, tmp_path / "empty"], seed=0)
    assert (result.labels, len(result.get_empty_scenes())) == (("Red", "weed"), 1)
    assert "Left out 8 objects" in "".join(result.warnings)


def test_test_split_of_scenes_is_not_trained_on(tmp_path, color_dataset):
    write_scenes(tmp_path / "test")
    (tmp_path / "test" / "classes.txt").rename(tmp_path / "classes.txt")
    result = make_splits([color_dataset, tmp_path], seed=0)
    assert result.examples == make_splits([color_dataset], seed=0).examples
