from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.common.errors import DataError, UsageError
from desktop.engine.data.datasets import read_dataset
from desktop.engine.projects.example_store import ExampleStore, get_examples_directory
from desktop.engine.projects.importing import import_images
from tests.helpers.datasets import write_files
from tests.helpers.samples import make_image, save_image

LABELS = st.sampled_from(["a", "A", "b", "c d", "../e", "é"])
OPERATIONS = st.tuples(
    st.sampled_from(["import", "rename", "remove class", "remove example", "restore"]),
    LABELS,
    LABELS,
    st.integers(0, 3),
)


def count_file_contents(directory):
    return Counter(path.read_bytes() for path in directory.rglob("*") if path.is_file())


@given(st.lists(OPERATIONS, max_size=14))
def test_no_operation_loses_a_file_or_writes_outside_store(
    tmp_path_factory, source_paths, operations
):
    store, undo_stack = ExampleStore(tmp_path_factory.mktemp("parent") / "project"), []
    store.directory.mkdir()
    for operation, label, new_label, index in operations:
        initial_contents = count_file_contents(store.directory)
        match operation:
            case "import":
                import_images(store, [(source_paths[index], label)])
            case "rename":
                with suppress(UsageError):
                    store.rename_class(label, new_label)
            case "remove class":
                undo_stack.append(store.remove_class(label))
            case "remove example":
                undo_stack.append(store.remove_paths(store.list_examples().get(label, [])[:1]))
            case "restore" if undo_stack:
                store.restore_paths(undo_stack.pop(index % len(undo_stack)))

        assert not initial_contents - count_file_contents(store.directory)
        assert list(store.directory.parent.iterdir()) == [store.directory]


def test_new_examples_go_to_train_split_and_rename_applies_to_all_splits(store, source_paths):
    for seed, split in enumerate(("Training", "val", "test")):
        save_image(make_image(seed=seed), store.directory / "set" / split / "cat" / f"{split}.png")

    store.rename_class("cat", "Cats")
    import_images(store, [(source_paths[0], "dogs")])
    store.add_image("CATS", make_image("red"))

    examples = read_dataset([store.directory]).examples
    assert Counter((example.split, example.label) for example in examples) == {
        ("train", "Cats"): 2,
        ("train", "dogs"): 1,
        ("val", "Cats"): 1,
        ("test", "Cats"): 1,
    }
    assert len(store.list_examples()["Cats"]) == 3, "the test split is not listed"


@pytest.mark.parametrize(
    "name", ["", " ", "..", "a/b", "a\\b", ".a", "CON", "Unsure", "_nothing", "B"]
)
def test_invalid_class_name_is_rejected(store, name):
    store.add_class("a")
    store.add_class("b")

    with pytest.raises(UsageError):
        store.rename_class("a", name)
    assert list(store.list_examples()) == ["a", "b"]


@pytest.mark.parametrize(
    ("tables", "cause"),
    [({"labels": "file,label\na_1,x\nb_1,y\n"}, "a CSV file"), ({}, "file names")],
)
def test_data_set_with_other_labels_is_neither_listed_nor_edited(store, tables, cause):
    names = [f"train/{label}_{number}.png" for label in "ab" for number in "12"]
    write_files(store.directory, *names, "test/1.png", **tables)
    initial_paths = sorted(store.directory.rglob("*"))
    operations = [
        store.list_examples,
        store.add_class,
        lambda: store.rename_class("train", "c"),
        lambda: store.remove_class("train"),
        lambda: store.remove_paths([store.directory / names[0]]),
        lambda: store.add_image("a", make_image()),
    ]
    for operation in operations:
        with pytest.raises(DataError, match=f"labels in {cause}"):
            operation()
    assert sorted(store.directory.rglob("*")) == initial_paths


def test_own_store_lists_classes_named_like_splits():
    directory = write_files(get_examples_directory() / "own", "toy train/1.png", "test/1.png")
    assert list(ExampleStore(directory).list_examples()) == ["test", "toy train"]


def test_unsure_directory_is_no_class(store):
    write_files(store.directory, "a/1.png", "unsure/1.png")
    assert list(store.list_examples()) == ["a"]


@pytest.mark.parametrize("patterns", ["{}/images {}/masks", "batch_1/{} batch_2/{}", "{} pets/{}"])
def test_store_lists_the_same_examples_as_the_data_set_reader(tmp_path, patterns):
    names = [f"{pattern.format(label)}/1.png" for pattern in patterns.split() for label in "ab"]
    examples = read_dataset([write_files(tmp_path, *names)]).examples
    paths_by_label = ExampleStore(tmp_path).list_examples()
    assert {(path, label) for label, paths in paths_by_label.items() for path in paths} == {
        (example.path, example.label) for example in examples
    }


def test_moved_example_stays_in_its_split_and_overwrites_nothing(store):
    write_files(store.directory, "train/a/1.png", "train/b/1.png", "val/a/2.png")
    expected = list_png_files(store)

    moves = store.move_examples(store.list_examples()["a"], "b")
    moved_files = list_png_files(store)
    store.restore_paths(moves)

    assert moved_files == ["train/b/1-2.png", "train/b/1.png", "val/b/2.png"]
    assert list_png_files(store) == expected


def list_png_files(store):
    paths = store.directory.rglob("*.png")
    return sorted(path.relative_to(store.directory).as_posix() for path in paths)
