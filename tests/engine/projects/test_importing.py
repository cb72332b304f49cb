from desktop.engine.data.datasets import read_dataset
from desktop.engine.projects.importing import (
    ImportCounts,
    import_images,
    list_labeled_paths,
    read_import_source,
)
from tests.helpers.datasets import write_files, write_zip


def find_labeled_images(path):
    return list_labeled_paths(read_import_source([path]))


def list_file_names(store):
    return {
        label: sorted(path.name for path in paths) for label, paths in store.list_examples().items()
    }


def test_import_deduplicates_by_content_not_by_name(store, source_paths):
    counts = import_images(store, [(source_paths[index], "a") for index in (0, 1, 0)])

    assert counts == ImportCounts(added_count=2, duplicate_count=1)
    assert list_file_names(store) == {"a": ["same-2.png", "same.png"]}


def test_relabeled_image_is_removed_from_previous_class(store, source_paths):
    import_images(store, [(source_paths[0], "a")])

    counts = import_images(store, [(store.list_examples()["a"][0], "b")])

    assert counts == ImportCounts(added_count=1, relabeled_count=1)
    assert list_file_names(store) == {"a": [], "b": ["same.png"]}
    assert [example.label for example in read_dataset([store.directory]).examples] == ["b"]


def test_directory_without_class_directories_is_one_class(source_paths):
    assert find_labeled_images(source_paths[2].parent) == [(source_paths[2], "2")]
    assert [label for _, label in find_labeled_images(source_paths[0].parents[1])] == list("0123")


def test_directories_imported_together_are_classes_whatever_their_file_names(tmp_path):
    names = [f"{label}/{pet}_{n}.png" for label in ("cats", "dogs") for pet in "xy" for n in "12"]
    write_files(tmp_path, *names)
    dataset = read_import_source([tmp_path / "cats", tmp_path / "dogs"])
    assert {example.label for example in dataset.examples} == {"cats", "dogs"}


def test_zip_file_without_labels_is_one_class(tmp_path):
    path = write_zip(tmp_path / "cats.zip", write_files(tmp_path / "source", "0.png", "1.png"))
    assert [label for _, label in find_labeled_images(path)] == ["cats", "cats"]


def test_labels_with_same_sanitized_name_stay_distinct(store, tmp_path):
    table = "file,label\n1.png,M3:nut\n2.png,M3?nut\n"
    source = write_files(tmp_path / "source", "1.png", "2.png", labels=table)
    import_images(store, find_labeled_images(source))
    assert sorted(list_file_names(store).values()) == [["1.png"], ["2.png"]]
