import pytest

from desktop.engine.common.errors import DataError
from desktop.engine.data.file_name_labels import parse_file_name_label
from tests.helpers.datasets import read_labels, read_notes, write_files


@pytest.mark.parametrize(
    ("stem", "label"),
    [
        *((stem, "cat") for stem in ("cat.12", "cat_12", "cat (3)", "cat-0001", "cat12", "12_cat")),
        ("cat_20240101_1234", "cat"),
        ("cat.1 (2)", "cat"),
        ("great_dane_10", "great_dane"),
        ("M3 nut_4", "M3 nut"),
        ("m3_4", "m3"),
        ("OK_0001", "OK"),
        ("CAT_0001", "CAT"),
        ("traffic signal 4", "traffic signal"),
        ("猫_1", "猫"),
        ("Class 1-!-0", "Class 1"),
        ("5-!-0", "5"),
    ],
)
def test_label_is_name_without_counter(stem, label):
    assert parse_file_name_label(stem) == label


@pytest.mark.parametrize(
    "stem",
    [
        *("IMG_1234", "DSC_1", "DSCN0042", "_MG_0042", "P1010001", "GOPR0012", "IMG_E1234"),
        *("PXL_20240101_123456789", "IMG-20240101-WA0001", "Screenshot 2024-01-01 at 10.00.00"),
        *("WhatsApp Image 2024-01-01 at 10.00.00", "image (3)", "frame_0001", "download (2)"),
        *("12", "20240101_123456", "2024-01-01", "cat"),
    ],
)
def test_camera_name_has_no_label(stem):
    assert parse_file_name_label(stem) is None


@pytest.mark.parametrize("directory", ["", "images/", "archive/train/"])
def test_flat_directory_is_labeled_by_file_names(tmp_path, directory):
    names = ["cat.1.png", "Cat.2.png", "dog.1.png", "dog.2.png", "IMG_1.png"]
    write_files(tmp_path, *(directory + name for name in names))
    assert sorted(read_labels(tmp_path).values()) == ["Cat", "Cat", "dog", "dog"]
    assert "1 image without a label" in read_notes(tmp_path)


@pytest.mark.parametrize(
    ("training_name", "test_name"),
    [("train", "test1"), ("train/train", "test1/test1"), ("train", "unlabeled")],
)
def test_unlabeled_competition_images_are_named(tmp_path, training_name, test_name):
    names = [f"{training_name}/{label}.{number}.png" for label in "ab" for number in "12"]
    write_files(tmp_path, *names, f"{test_name}/1.png", sampleSubmission="id,label\n1,0\n")
    assert list(read_labels(tmp_path).values()) == ["train:a"] * 2 + ["train:b"] * 2
    assert test_name in read_notes(tmp_path)


def test_class_directories_have_priority_and_flat_test_split_uses_their_names(tmp_path):
    names = [f"train/{label}/{pet}_{n}.png" for label in "ab" for pet in "xy" for n in "12"]
    write_files(tmp_path, *names, "test/a_1.png", "test/a_2.png")
    assert set(read_labels(tmp_path).values()) == {"train:a", "train:b", "test:a"}


@pytest.mark.parametrize(
    "names",
    [
        ["IMG_1", "IMG_2", "DSC_1", "DSC_2"],
        ["cat_1", "cat_2"],
        ["a3f9c1", "b7e2d4", "c0ffe3", "d00d12"],
        ["train1", "train2", "test1", "test2"],
        ["a_1", "a_2", "b_1", "b_2", *map(str, range(9))],
    ],
)
def test_names_that_are_no_classes_give_an_error(tmp_path, names):
    write_files(tmp_path, *(f"{name}.png" for name in names))
    with pytest.raises(DataError, match="file names give no classes"):
        read_labels(tmp_path)
