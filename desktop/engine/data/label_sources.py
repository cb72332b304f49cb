"""Decides which source labels each image: its directory, a CSV file or its file name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from desktop.engine.common.errors import DataError
from desktop.engine.common.file_names import UNSURE_DIRECTORY
from desktop.engine.common.formatting import format_count, format_names
from desktop.engine.data.auxiliary_directories import find_annotation_images
from desktop.engine.data.directories import (
    SHARD_NAME,
    Section,
    find_sections,
    is_reserved_name,
    reject_nested_dataset,
)
from desktop.engine.data.file_name_labels import (
    are_class_names,
    is_generic_name,
    read_file_name_labels,
)
from desktop.engine.data.image_index import ImageIndex
from desktop.engine.data.label_tables import TableLabels, find_table_paths, read_table_labels
from desktop.engine.data.labels import normalize_label
from desktop.engine.data.layouts import Dataset, Example, LabelSource, NoLabelsError
from desktop.engine.data.split_names import Split, is_plain_split_name, parse_split
from desktop.engine.imaging.discovery import SkipCallback, find_images, is_hidden
from desktop.engine.imaging.managed_directories import ManagedKind

MAX_NOTES_PER_KIND = 10

type ExamplesByPath = dict[Path, Example]


def read_directory(root: Path) -> Dataset:
    """Class directories have priority over CSV files, and those over file names."""
    sections = find_sections(root)
    skipped: dict[Path, ManagedKind] = {}
    in_directories = _read_class_directories(sections, skipped.__setitem__)
    class_directories = [path for section in sections for path in section.class_directories]
    split_by_path = _find_other_images(root, sections, class_directories, skipped.__setitem__)
    split_by_path |= {path: example.split for path, example in in_directories.items()}
    annotation_paths = find_annotation_images(root, split_by_path)
    for path in annotation_paths:
        del split_by_path[path]
        in_directories.pop(path, None)
    class_names = _get_class_names(sections)
    is_sharded = bool(class_names) and all(map(SHARD_NAME.fullmatch, class_names))
    class_names = set() if is_sharded else class_names
    class_labels = {
        path.name
        for path in class_directories
        if normalize_label(path.name) in class_names or is_reserved_name(path.name)
    }
    from_directories = {path: e for path, e in in_directories.items() if e.label in class_labels}
    remaining = {path: s for path, s in split_by_path.items() if path not in from_directories}

    index = ImageIndex(root, split_by_path)
    table_paths = find_table_paths({root, *(section.directory for section in sections)})
    if class_names:
        tables = _read_secondary_tables(table_paths, index, from_directories, class_names)
    else:
        tables = read_table_labels(table_paths, index)
    from_tables = {path: tables.examples[path] for path in remaining if path in tables.examples}
    from_file_names = {} if from_tables else _read_file_names(remaining, class_names)
    if not (class_names or from_tables or from_file_names):
        if not is_sharded:
            _require_single_class(root, sections, table_paths, len(split_by_path))
        from_directories = in_directories
    examples_by_source = {
        LabelSource.DIRECTORIES: from_directories,
        LabelSource.TABLE: from_tables,
        LabelSource.FILE_NAMES: from_file_names,
    }
    dataset = _build_dataset([*split_by_path, *annotation_paths], examples_by_source, tables)
    notes = [
        f"Left out {path}, which is {kind}."
        for path, kind in skipped.items()
        if not (is_hidden(path.name) or path in class_directories)
    ]
    notes += _report_split_names(sections, class_names)
    return replace(dataset, notes=(*dataset.notes, *notes))


def read_selected_table(table_path: Path) -> Dataset:
    """The user has selected this file, so it overrides every other source of labels."""
    root = table_path.parent
    try:
        sections = find_sections(root)
    except DataError:
        sections = []
    split_by_path = _find_other_images(root, sections, (), lambda directory, kind: None)
    index = ImageIndex(root, split_by_path)
    tables = read_table_labels([table_path], index, accept_predictions=True)
    if not tables.examples:
        raise DataError(
            f"{table_path} labels none of the images in {root.absolute()}. It needs a column of "
            "file names, and a column `label` or one column of 0 and 1 for each class."
        )
    return _build_dataset(split_by_path, {LabelSource.TABLE: tables.examples}, tables)


def _read_class_directories(sections: Sequence[Section], on_skip: SkipCallback) -> ExamplesByPath:
    examples: ExamplesByPath = {}
    for section in sections:
        for directory in section.class_directories:
            paths = list(find_images([directory], on_skip=on_skip))
            if paths and len(paths[-1].parts) > len(directory.parts) + 2:
                reject_nested_dataset(directory)
            examples |= {path: Example(path, directory.name, section.split) for path in paths}
    return examples


def _find_other_images(
    root: Path,
    sections: Sequence[Section],
    class_directories: Sequence[Path],
    on_skip: SkipCallback,
) -> dict[Path, Split | None]:
    """Return the split of each image outside `class_directories`."""
    splits = {section.directory: section.split for section in sections if section.directory != root}
    directories: dict[Path, Split | None] = {root: None, **splits}
    return {
        path: split
        for directory, split in directories.items()
        for path in find_images([directory], [*splits, *class_directories], on_skip)
    }


def _get_class_names(sections: Sequence[Section]) -> set[str]:
    """The normalized names of the directories that have a sibling: `images/` alone is no class."""
    names_by_section = (
        [path.name for path in section.class_directories if not is_reserved_name(path.name)]
        for section in sections
    )
    return {normalize_label(name) for names in names_by_section if len(names) > 1 for name in names}


def _read_secondary_tables(
    table_paths: Sequence[Path],
    index: ImageIndex,
    from_directories: ExamplesByPath,
    class_names: set[str],
) -> TableLabels:
    """Beside class directories, a CSV file only labels a held-out split that has none."""
    examples: ExamplesByPath = {}
    notes = []
    for table_path in table_paths:
        try:
            table = read_table_labels([table_path], index)
        except (DataError, OSError) as error:
            notes.append(f"The labels are the directory names, and a CSV file is unused: {error}")
            continue
        notes += _compare_labels(table_path, table, from_directories)
        examples |= {
            path: example
            for path, example in table.examples.items()
            if example.split in ("val", "test") and normalize_label(example.label) in class_names
        }
    return TableLabels(examples, notes=notes[:MAX_NOTES_PER_KIND])


def _compare_labels(
    table_path: Path, table: TableLabels, from_directories: ExamplesByPath
) -> list[str]:
    """Return a note, or raise DataError, if a CSV file disagrees with the class directories."""
    pair_counts = Counter(
        (normalize_label(from_directories[path].label), normalize_label(example.label))
        for path, example in table.examples.items()
        if path in from_directories
    )
    differing_count = sum(count for (name, label), count in pair_counts.items() if name != label)
    if not differing_count:
        return []
    names, labels = (sorted(set(column)) for column in zip(*pair_counts, strict=True))
    is_renaming = len(pair_counts) == len(names) == len(labels)
    if table.has_explicit_labels and not is_renaming and differing_count > pair_counts.total() / 2:
        raise DataError(
            f"The labels are ambiguous: {table_path} has {format_names(labels)}, but the "
            f"directories are {format_names(names)}. Pass the CSV file itself to use its labels, "
            "or move it out of the data set to use the directories."
        )
    return [
        f"The labels are the directory names, although {table_path} has another for "
        f"{format_count(differing_count, 'image')}. To use that file, pass it itself."
    ]


def _read_file_names(
    split_by_path: Mapping[Path, Split | None], class_names: set[str]
) -> ExamplesByPath:
    """Beside class directories, file names only label a held-out split."""
    labels = read_file_name_labels(split_by_path)
    held_out_paths = {path for path, split in split_by_path.items() if split in ("val", "test")}
    if not class_names:
        training_paths = split_by_path.keys() - held_out_paths or held_out_paths
        training_labels = [labels[path] for path in training_paths if path in labels]
        if not are_class_names(training_labels) or len(training_labels) <= len(training_paths) / 2:
            return {}
        class_names, held_out_paths = set(map(normalize_label, training_labels)), set(labels)
    return {
        path: Example(path, label, split_by_path[path])
        for path, label in labels.items()
        if path in held_out_paths and normalize_label(label) in class_names
    }


def _require_single_class(
    root: Path, sections: Sequence[Section], table_paths: Sequence[Path], image_count: int
) -> None:
    """Raise DataError without a class directory. A single one may be merged with other data."""
    if not image_count:
        raise NoLabelsError(f"{root} has no images. If it holds archives, extract them.")
    names = [{normalize_label(path.name) for path in s.class_directories} for s in sections]
    is_single_class = all(names) and (len(sections) == 1 or len(set.union(*names)) == 1)
    has_unmatched_table = bool(table_paths) and any(map(_is_container_name, set.union(*names)))
    if is_single_class and not has_unmatched_table:
        return
    message = f"{root} has no class directories, and its file names give no classes."
    if table_paths:
        table_names = format_names(path.name for path in table_paths)
        message += f" In {table_names}, there is no column of its file names with their labels."
    if split_names := [s.directory.name for s in sections if s.directory != root]:
        message += f" These are the names of splits, not of classes: {format_names(split_names)}."
    message += " Put each class's images in a subdirectory, or add a CSV file of names and labels."
    raise DataError(message) if split_names or has_unmatched_table else NoLabelsError(message)


def _is_container_name(name: str) -> bool:
    return is_generic_name(name) or bool(parse_split(name))


def _build_dataset(
    image_paths: Iterable[Path],
    examples_by_source: Mapping[LabelSource, Mapping[Path, Example]],
    tables: TableLabels,
) -> Dataset:
    """Leave out the `unsure` examples, and account for every image that is no example."""
    labeled = {path: e for examples in examples_by_source.values() for path, e in examples.items()}
    unsure_labels = {
        label
        for label in {example.label for example in labeled.values()}
        if normalize_label(label) == UNSURE_DIRECTORY
    }
    examples = tuple(example for example in labeled.values() if example.label not in unsure_labels)
    notes = list(tables.notes)
    if unsure_count := len(labeled) - len(examples):
        notes.append(
            f"Left out {format_count(unsure_count, 'image')} in {UNSURE_DIRECTORY}, which is no "
            "class. Move each to its class to use it."
        )
    unlabeled_paths = defaultdict(list)
    for path in image_paths:
        if path not in labeled and path not in tables.multi_label_paths:
            unlabeled_paths[path.parent].append(path)
    notes += _report_unlabeled_images(unlabeled_paths)
    sources = frozenset(source for source, examples in examples_by_source.items() if examples)
    return Dataset(examples, tuple(notes), sources)


def _report_unlabeled_images(paths_by_directory: Mapping[Path, Sequence[Path]]) -> list[str]:
    groups = list(paths_by_directory.items())
    notes = [
        f"Left out {format_count(len(paths), 'image')} without a label in {directory}, "
        f"such as {paths[0].name}."
        for directory, paths in groups[:MAX_NOTES_PER_KIND]
    ]
    if other_groups := groups[MAX_NOTES_PER_KIND:]:
        count = format_count(sum(len(paths) for _, paths in other_groups), "more image")
        names = format_names(str(directory) for directory, _ in other_groups)
        notes.append(f"Left out {count} without a label in {names}.")
    return notes


def _report_split_names(sections: Sequence[Section], class_names: set[str]) -> list[str]:
    return [
        f"{directory} is read as a class, not as a split, since it has no class directories."
        for section in sections
        for directory in section.class_directories
        if section.split is None and class_names and is_plain_split_name(directory.name)
    ]
