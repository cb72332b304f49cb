import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.common.errors import DataError
from desktop.engine.data.datasets import describe_class_counts, read_dataset
from desktop.engine.data.layouts import get_trainable_labels
from tests.helpers.datasets import read_labels, read_notes, write_files


def write_and_list_examples(root, *names):
    """Write an image at each relative path, and return the (split, label) of each example."""
    write_files(root, *names)
    return [(example.split, example.label) for example in read_dataset([root]).examples]


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("train", "train"),
        ("Training", "train"),
        ("TRAINING_SET", "train"),
        ("val", "val"),
        ("Valid", "val"),
        ("validation", "val"),
        ("Test", "test"),
        ("test_set", "test"),
    ],
)
@pytest.mark.parametrize("wrapper", ["", "archive/"])
def test_split_directories_are_recognized_by_common_names(tmp_path, name, split, wrapper):
    examples = write_and_list_examples(
        tmp_path, f"{wrapper}{name}/cat/1.png", f"{wrapper}{name}/dog/1.png"
    )
    assert examples == [(split, "cat"), (split, "dog")]


def test_wrapper_directory_inside_each_split_is_skipped(tmp_path):
    names = [
        f"{split}/{split}/{label}/1.png"
        for split in ("test_set", "training_set")
        for label in ("cats", "dogs")
    ]
    assert write_and_list_examples(tmp_path, *names) == [
        ("test", "cats"),
        ("test", "dogs"),
        ("train", "cats"),
        ("train", "dogs"),
    ]


def test_hidden_and_non_image_files_are_ignored(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "read me.txt").write_text("hello")
    names = ["set/a/1.png", "set/a/._1.png", "set/b/1.png", "__MACOSX/set/a/1.png", "cover.png"]
    assert write_and_list_examples(tmp_path, *names) == [(None, "a"), (None, "b")]


def test_class_may_be_named_train(tmp_path):
    assert write_and_list_examples(tmp_path, "bus/1.png", "train/1.png") == [
        (None, "bus"),
        (None, "train"),
    ]


def test_unlabeled_test_directory_is_not_a_class(tmp_path):
    examples = write_and_list_examples(tmp_path, "train/a/1.png", "train/b/1.png", "test/1.png")
    assert examples == [("train", "a"), ("train", "b")]


def test_case_and_unicode_variants_are_one_class(tmp_path):
    decomposed = unicodedata.normalize("NFD", "pêche")
    names = ["test/Pêche/1.png", "test/x/1.png", f"train/{decomposed}/1.png", "train/x/1.png"]
    assert {label for _, label in write_and_list_examples(tmp_path, *names)} == {"Pêche", "x"}


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["1.png"], "no class directories"),
        (["cat/1.png", "cat/2.png"], "only one class, cat"),
        (["cat/1.png", "_nothing/2.png"], "only one class, cat"),
        (["cat/1.png", "cat/2.png", "dog/1.png"], "dog has 1"),
    ],
)
def test_untrainable_data_set_error_names_the_cause(tmp_path, names, cause):
    with pytest.raises(DataError, match=cause):
        write_and_list_examples(tmp_path, *names)
        get_trainable_labels(read_dataset([tmp_path]).examples, 2)


def test_underscore_and_space_variants_are_separate_classes(tmp_path):
    examples = write_and_list_examples(tmp_path, "red apple/1.png", "red_apple/1.png")
    assert examples == [(None, "red apple"), (None, "red_apple")]


@pytest.mark.parametrize(
    ("training_name", "test_name"),
    [
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("Train Data", "Test Data"),
        ("trainImages", "testImages"),
        ("fruits-train-2024", "fruits-test-2024"),
        ("1_trainset", "2_testset"),
        ("train1", "test1"),
        ("seg_train/train", "seg_test/test"),
    ],
)
def test_split_name_may_have_prefix_or_suffix(tmp_path, training_name, test_name):
    names = [f"{split}/{label}/1.png" for split in (test_name, training_name) for label in "ab"]
    assert sorted(write_and_list_examples(tmp_path, *names)) == [
        (split, label) for split in ("test", "train") for label in "ab"
    ]


@pytest.mark.parametrize(
    "directories",
    [
        ["toy_train", "steam_train"],
        ["test_positive", "test_negative"],
        ["toy train/red", "steam train/black"],
        ["bullet_train", "blood_test", "cat", "dog"],
        ["bullet_train/2023", "bullet_train/2024", "bus", "car"],
        ["trainers", "contest", "door.key"],
    ],
)
def test_class_name_may_contain_split_name(tmp_path, directories):
    examples = write_and_list_examples(tmp_path, *(f"{name}/1.png" for name in directories))
    assert set(examples) == {(None, name.split("/")[0]) for name in directories}


def test_single_wrapper_with_split_word_is_no_split(tmp_path):
    examples = write_and_list_examples(tmp_path, "test photos/a/1.png", "test photos/b/1.png")
    assert examples == [(None, "a"), (None, "b")]


def test_held_out_split_may_be_beside_class_directories(tmp_path):
    examples = write_and_list_examples(tmp_path, "a/1.png", "b/1.png", "test/a/1.png")
    assert examples == [("train", "a"), ("train", "b"), ("test", "a")]


@pytest.mark.parametrize(
    ("directories", "cause"),
    [
        (
            ["bus", "car", "train/steam", "train/diesel"],
            "classes diesel, steam, .* beside bus, car",
        ),
        (["train", "test"], "names of splits, not of classes: test, train"),
        (["docs", *(f"set/{s}/{c}" for s in ("train", "test") for c in "ab")], "set has splits"),
    ],
)
def test_ambiguous_structure_error_names_the_cause(tmp_path, directories, cause):
    with pytest.raises(DataError, match=cause):
        write_and_list_examples(tmp_path, *(f"{name}/1.png" for name in directories))


@pytest.mark.parametrize(
    "directory", ["seg_pred", "figures", "test1", "Unsure", "train/unsure", "Old.photoslibrary"]
)
def test_excluded_directory_is_named(tmp_path, directory):
    names = [f"{split}/{label}/1.png" for split in ("train", "val") for label in "ab"]
    write_files(tmp_path, *names, f"{directory}/1.png")
    assert read_labels(tmp_path).keys() == set(names)
    assert directory.split("/")[-1].lower() in read_notes(tmp_path).lower()


def test_class_counts_exclude_empty_scenes(tmp_path):
    write_files(tmp_path, "b/1.png", "a/1.png", "a/2.png", "_nothing/1.png")
    examples = read_dataset([tmp_path]).examples
    assert describe_class_counts(examples) == "Found 2 classes: a (2), b (1)."


DIRECTORY_NAMES = st.sampled_from(["a", "b", "train", "seg_test", "val", "pred", "part1", "unsure"])
FILE_NAMES = st.sampled_from(["1.png", "a_1.png", "a_2.png", "b_1.png", "b_2.png"])


@given(
    st.sets(st.tuples(st.lists(DIRECTORY_NAMES, max_size=3).map("/".join), FILE_NAMES), max_size=9)
)
def test_every_image_is_an_example_or_counted_in_a_note(tmp_path_factory, files):
    root = write_files(tmp_path_factory.mktemp("set"), *(Path(*parts) for parts in files))
    try:
        dataset = read_dataset([root])
    except DataError:
        return
    excluded_counts = re.findall(r"Left out (\d+)", "".join(dataset.notes))
    assert len(dataset.examples) + sum(map(int, excluded_counts)) == len(files)


@pytest.mark.parametrize(
    ("used", "left_out"),
    [
        ("{}", "pets/{}"),
        ("train/{}", "train/train/{}"),
        ("Pets/Pets/{}", "pets/Pets/{}"),
        ("images/{}", "segmentations/{}"),
        ("{}/images", "{}/masks"),
    ],
)
def test_second_copy_and_masks_are_left_out_and_named(tmp_path, used, left_out):
    used_names, left_out_names = (
        [f"{pattern.format(label)}/1.png" for label in ("cat", "dog")]
        for pattern in (used, left_out)
    )
    write_files(tmp_path, *used_names, *left_out_names)
    labels = read_labels(tmp_path)
    assert [labels.pop(name).removeprefix("train:") for name in used_names] == ["cat", "dog"]
    assert not labels
    assert left_out.format("dog") in read_notes(tmp_path)


def test_masks_are_not_labeled_by_their_file_names(tmp_path):
    names = [f"{label}_{number}.png" for label in ("cat", "dog") for number in (1, 2)]
    write_files(tmp_path, *(f"{d}/{n}" for d in ("images", "annotations/trimaps") for n in names))
    assert read_labels(tmp_path) == {f"images/{name}": name[:3] for name in names}


def test_numbered_directories_with_the_same_classes_are_merged(tmp_path):
    names = [f"batch_{number}/{label}/1.png" for number in (1, 2) for label in ("cat", "dog")]
    assert write_and_list_examples(tmp_path, *names) == [(None, "cat"), (None, "dog")] * 2


@pytest.mark.parametrize("other", ["assets", "grayscale/cat grayscale/dog"])
def test_data_set_beside_other_images_is_an_error(tmp_path, other):
    name = "dataset" if other == "assets" else "color"
    write_files(tmp_path, *(f"{d}/1.png" for d in (f"{name}/cat", f"{name}/dog", *other.split())))
    with pytest.raises(DataError, match=f"{name} is ambiguous.*with cat"):
        read_labels(tmp_path)


@pytest.mark.parametrize(
    "directories",
    [
        ("mask", "no_mask"),
        ("recycle bin", "trash can"),
        ("bad/left", "bad/right", "good/left", "good/right"),
        ("cooked/beef", "cooked/fish", "raw/beef", "raw/fish"),
        ("cat/cat", "cat/dog", "dog"),
    ],
)
def test_similar_ordinary_layouts_retain_their_classes(tmp_path, directories):
    write_files(tmp_path, *(f"{directory}/1.png" for directory in directories))
    assert read_labels(tmp_path) == {f"{name}/1.png": name.split("/")[0] for name in directories}
