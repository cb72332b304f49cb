"""Finds the label CSV files of a data set, and assigns their rows to its images."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from desktop.engine.common.errors import DataError
from desktop.engine.common.formatting import format_count, format_names
from desktop.engine.data.csv_columns import LabelRow, parse_label_table
from desktop.engine.data.image_index import ImageIndex
from desktop.engine.data.labels import normalize_label
from desktop.engine.data.layouts import Example
from desktop.engine.data.split_names import parse_split
from desktop.engine.imaging.discovery import is_hidden

TABLE_SUFFIXES = (".csv", ".tsv")
MAX_TABLE_BYTES = 100 * 10**6
"""About two million rows. The parsed cells take ten times as much memory."""
MAX_MULTI_LABEL_FRACTION = 0.1
"""Up to this fraction, images with several labels are annotation errors, and are left out."""


@dataclass
class TableLabels:
    """The merged content of the CSV files that give labels."""

    examples: dict[Path, Example] = field(default_factory=dict)
    multi_label_paths: set[Path] = field(default_factory=set)
    has_explicit_labels: bool = False
    notes: list[str] = field(default_factory=list)


def find_table_paths(directories: Iterable[Path]) -> list[Path]:
    """List the CSV files at any depth, without a competition's placeholder submission."""
    paths = set()
    for directory in directories:
        for parent, directory_names, file_names in os.walk(directory):
            directory_names[:] = [name for name in directory_names if not is_hidden(name)]
            paths |= {
                Path(parent, name)
                for name in file_names
                if name.lower().endswith(TABLE_SUFFIXES)
                and not (is_hidden(name) or "submission" in name.lower())
            }
    return sorted(paths)


def read_table_labels(
    table_paths: Sequence[Path], index: ImageIndex, *, accept_predictions: bool = False
) -> TableLabels:
    """`accept_predictions` also reads a model's output, such as that of `classify`."""
    result, rows_by_table = TableLabels(), {}
    for table_path in table_paths:
        if (byte_count := table_path.stat().st_size) > MAX_TABLE_BYTES:
            raise DataError(
                f"{table_path} has {byte_count:,} bytes; the maximum for a label CSV is "
                f"{MAX_TABLE_BYTES:,}. Remove its other columns, or move it out of the data set."
            )
        table = parse_label_table(table_path, index)
        if table and (accept_predictions or not {"status", "confidence"} <= {*table.headers}):
            rows_by_table[table_path] = table.rows
            result.has_explicit_labels |= table.has_explicit_labels
    # A single `train.csv` or `test.csv` does not split the images.
    has_split_names = len({parse_split(path.stem) for path in rows_by_table}) > 1
    for table_path, rows in rows_by_table.items():
        if has_split_names:
            rows = [replace(row, split=row.split or parse_split(table_path.stem)) for row in rows]
        _add_table(result, table_path, _match_rows(table_path, rows, index, result.notes), index)
    return result


def _match_rows(
    table_path: Path, rows: Sequence[LabelRow], index: ImageIndex, notes: list[str]
) -> dict[Path, list[LabelRow]]:
    """Group `rows` by their image, and add a note on those without one to `notes`."""
    directory, table_split = table_path.parent, parse_split(table_path.stem)
    rows_by_image, missing_names = defaultdict(list), []
    for row in rows:
        matches = index.find_matches_near(directory, row.image_name)
        if table_split in index.splits and table_split and not row.split:
            # `train.csv` names no image in `test/`, but may name one in `val/`.
            is_test = table_split == "test"
            matches = [p for p in matches if (index.split_by_path[p] == "test") == is_test]
        if len(matches) > 1:
            # Without a split, a label is for the training image: competitions withhold the others.
            split = row.split or table_split or "train"
            matches = [path for path in matches if index.split_by_path[path] == split] or matches
        if len(matches) > 1:
            raise DataError(
                f"{table_path}, line {row.line_number}: {row.image_name!r} matches both "
                f"{matches[0]} and {matches[1]}. Add the directory and the extension to each name."
            )
        if matches:
            rows_by_image[matches[0]].append(row)
        else:
            missing_names.append(row.image_name)
    if missing_names:
        notes.append(
            f"Left out {format_count(len(missing_names), 'row')} of {table_path} without an image "
            f"file: {format_names(missing_names)}."
        )
    return rows_by_image


def _add_table(
    result: TableLabels,
    table_path: Path,
    rows_by_image: dict[Path, list[LabelRow]],
    index: ImageIndex,
) -> None:
    conflicts = []
    for path, rows in rows_by_image.items():
        labels = [label for row in rows for label in row.labels]
        split = rows[0].split or index.split_by_path[path]
        if earlier := result.examples.get(path):
            labels.append(earlier.label)
            # An image that is also listed for training cannot be held out.
            split = "train" if "train" in (split, earlier.split) else split or earlier.split
        if len(set(map(normalize_label, labels))) > 1:
            conflicts.append(
                f"line {rows[-1].line_number} gives {path.name} the labels "
                + format_names(dict.fromkeys(labels))
            )
            result.multi_label_paths.add(path)
            result.examples.pop(path, None)
        elif labels and path not in result.multi_label_paths:
            result.examples[path] = Example(path, labels[0], split)
    if not conflicts:
        return
    finding = f"{format_count(len(conflicts), 'image')} with several labels"
    if len(conflicts) > MAX_MULTI_LABEL_FRACTION * len(rows_by_image):
        raise DataError(
            f"{table_path} has {finding}: {conflicts[0]}. A classifier needs one label per image."
        )
    result.notes.append(f"Left out {finding} in {table_path}: {conflicts[0]}.")
