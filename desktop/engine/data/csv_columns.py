"""Parses a label CSV: which column names the images, and which ones give labels and splits."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from desktop.engine.common.errors import DataError
from desktop.engine.common.formatting import format_names
from desktop.engine.data.image_index import ImageIndex, has_image_suffix
from desktop.engine.data.split_names import Split, is_plain_split_name, parse_split, split_words

DELIMITERS = "\t;,|"
"""In order of priority, since a comma also occurs inside the cells of the others."""
DELIMITER_SAMPLE_LINES = 200
MAX_INVALID_FLAG_FRACTION = 0.1
"""A column of 0 and 1 with this many other cells, or one, is a one-hot column with typos."""
UNDECODABLE_CHARACTER = "\N{REPLACEMENT CHARACTER}"

_NAME_WORD = re.compile(r"(file|image|img)?(name|path|id)s?|files?|images?|img|photo|picture")
_LABEL_WORDS = (
    re.compile(r"label(s|name|id)?"),
    re.compile(r"class(es|name|id)?|category|target"),
    re.compile(r"species|breed|diagnosis|dx|type|tag|y"),
)
"""In order of priority."""
_FLAG_WORDS = {"true": True, "yes": True, "x": True, "false": False, "no": False, "": False}
_MISSING_VALUES = ("", "nan", "n/a", "#n/a")
_ROBOFLOW_EMPTY_CLASS = "Unlabeled"

type _Row = list[str]


@dataclass(frozen=True)
class LabelRow:
    line_number: int
    image_name: str
    labels: tuple[str, ...]
    """A one-hot row can have none or several."""
    split: Split | None


@dataclass(frozen=True)
class ParsedTable:
    rows: list[LabelRow]
    """A row that names no image has no labels."""
    headers: list[str]
    has_explicit_labels: bool
    """False if the label column has a header such as `photographer`, or none."""


@dataclass(frozen=True, eq=False)
class _Column:
    header: str
    cells: Sequence[str]

    def has_word(self, pattern: re.Pattern[str]) -> bool:
        return _has_word(self.header, pattern)


def parse_label_table(path: Path, index: ImageIndex) -> ParsedTable | None:
    """Return None for a file that names no image of `index`, or gives no labels."""
    rows = _read_rows(path)
    if not (location := _locate_name_column(list(rows.values()), index)):
        return None
    name_index, header = location
    # A title is above the header, which is repeated where files were concatenated.
    header_line = next((number for number, row in rows.items() if row is header), 0)
    names = {
        number: row[name_index]
        for number, row in rows.items()
        if number > header_line and row[name_index] and row != header
    }
    # The other rows, such as one of totals, must not decide what a column holds.
    line_numbers = [number for number, name in names.items() if index.find_matches(name)]
    columns = [
        _Column(header[column_index] if header else "", cells)
        for column_index, cells in enumerate(zip(*(rows[n] for n in line_numbers), strict=True))
        if column_index != name_index and any(cells)
    ]
    split_column = next(filter(_is_split_column, columns), None)
    columns = [column for column in columns if column is not split_column]
    if flag_columns := _find_one_hot_columns(columns):
        labels, is_explicit = _decode_one_hot(path, flag_columns, line_numbers), True
    elif column := _select_label_column(path, columns):
        labels = [() if cell.casefold() in _MISSING_VALUES else (cell,) for cell in column.cells]
        is_explicit = any(map(column.has_word, _LABEL_WORDS))
    else:
        return None
    labels_by_line = dict(zip(line_numbers, labels, strict=True))
    splits = dict(zip(line_numbers, split_column.cells, strict=True)) if split_column else {}
    label_rows = [
        LabelRow(number, name, labels_by_line.get(number, ()), parse_split(splits.get(number, "")))
        for number, name in names.items()
    ]
    _reject_undecodable_text(path, label_rows)
    return ParsedTable(label_rows, header or [], is_explicit)


def _read_rows(path: Path) -> dict[int, _Row]:
    """Return the stripped cells of each row that has any, by line number, padded to one width."""
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    lines = io.StringIO(text, newline="").readlines()
    sample = lines[:DELIMITER_SAMPLE_LINES]
    delimiter = max(DELIMITERS, key=lambda character: sum(character in line for line in sample))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = {}
    try:
        for row in reader:
            rows[reader.line_num] = [cell.strip() for cell in row]
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num}: {error}.") from error
    width = max(map(len, rows.values()), default=0)
    return {number: row + [""] * (width - len(row)) for number, row in rows.items() if any(row)}


def _locate_name_column(rows: list[_Row], index: ImageIndex) -> tuple[int, _Row | None] | None:
    """Return the index of the column that names images, and the header row."""
    best_priority, best_location = (False, False, 0), None
    for column_index, cells in enumerate(zip(*rows, strict=True)):
        names = set(filter(index.find_matches, set(cells)))
        if not names:
            continue
        first_index = next(row_index for row_index, cell in enumerate(cells) if cell in names)
        header = _find_header(rows[:first_index], column_index)
        has_name_header = header is not None and _has_word(header[column_index], _NAME_WORD)
        # Any column of numbers, such as `epoch`, matches images that are named `1.jpg`.
        is_plausible = has_name_header or header is None or not all(map(str.isdecimal, names))
        priority = (any(map(has_image_suffix, names)), has_name_header, len(names))
        if is_plausible and priority > best_priority:
            best_priority, best_location = priority, (column_index, header)
    return best_location


def _find_header(leading_rows: list[_Row], name_index: int) -> _Row | None:
    """Select among titles, the header, a row of units, and the rows of missing images."""
    candidates = [
        row
        for row in reversed(leading_rows)
        if sum(map(bool, row)) > bool(name := row[name_index])
        and not (has_image_suffix(name) or any(map(str.isdigit, name)))
    ]
    named_rows = (row for row in candidates if _has_word(row[name_index], _NAME_WORD))
    return next(named_rows, candidates[0] if candidates else None)


def _has_word(header: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, split_words(header)))


def _is_split_column(column: _Column) -> bool:
    values = set(column.cells) - {""}
    return all(map(is_plain_split_name, values)) and bool(values) and not _has_label_header(column)


def _has_label_header(column: _Column) -> bool:
    return any(map(column.has_word, _LABEL_WORDS[:-1]))


def _find_one_hot_columns(columns: list[_Column]) -> list[_Column]:
    flag_columns = list(filter(_is_flag_column, columns))
    # `label_cat` is one of several flag columns, but `label` with 0 and 1 is the label column.
    has_label_column = any(
        _has_label_header(column) and (column not in flag_columns or column.header.isalpha())
        for column in columns
    )
    return flag_columns if len(flag_columns) > 1 and not has_label_column else []


def _is_flag_column(column: _Column) -> bool:
    counts = Counter(column.cells)
    invalid_count = sum(count for cell, count in counts.items() if _parse_flag(cell) is None)
    max_invalid_count = max(1, MAX_INVALID_FLAG_FRACTION * len(column.cells))
    is_mostly_flags = invalid_count <= max_invalid_count and invalid_count < len(column.cells)
    return bool(column.header) and is_mostly_flags


def _parse_flag(cell: str) -> bool | None:
    try:
        return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".")))
    except ValueError:
        return _FLAG_WORDS.get(cell.casefold())


def _decode_one_hot(
    path: Path, columns: list[_Column], line_numbers: list[int]
) -> list[tuple[str, ...]]:
    labels: list[tuple[str, ...]] = [()] * len(line_numbers)
    for column in columns:
        flags = {cell: _parse_flag(cell) for cell in set(column.cells)}
        for row_index, cell in enumerate(column.cells):
            if flags[cell] is None:
                raise DataError(
                    f"{path}, line {line_numbers[row_index]}: `{column.header}` must be 0 or 1, "
                    f"got {cell!r}."
                )
            if flags[cell] and column.header != _ROBOFLOW_EMPTY_CLASS:
                labels[row_index] += (column.header,)
    return labels


def _exclude_identifiers(columns: list[_Column]) -> list[_Column]:
    """Drop the columns without a repeated value, such as the row index that pandas writes."""
    return [column for column in columns if len(set(column.cells)) < len(column.cells)]


def _select_label_column(path: Path, columns: list[_Column]) -> _Column | None:
    """Of `class_id` and `class_name`, which define the same classes, select the names."""
    columns_by_priority = ([c for c in columns if c.has_word(words)] for words in _LABEL_WORDS)
    candidates = next(filter(None, columns_by_priority), None) or _exclude_identifiers(columns)
    if not candidates:
        return None
    first = next((c for c in candidates if c.header.casefold() == "label"), None)
    first = first or _find_base_column(candidates)
    if not first and not all(_are_equivalent(candidates[0], other) for other in candidates):
        headers = format_names(f"`{column.header}`" for column in candidates)
        raise DataError(
            f"{path} has several columns that could be the label: {headers}. "
            "Give the right one the header `label`."
        )
    first = first or candidates[0]
    named_columns = [c for c in columns if any(map(c.has_word, (*_LABEL_WORDS, _NAME_WORD)))]
    textual_columns = (
        column
        for column in (first, *candidates, *_exclude_identifiers(named_columns))
        if any(map(str.isalpha, "".join(set(column.cells)))) and _are_equivalent(first, column)
    )
    return next(textual_columns, first)


def _find_base_column(columns: list[_Column]) -> _Column | None:
    """The column that the others describe, as `dx_type` and `dx_date` describe `dx`."""
    base = min(columns, key=lambda column: len(column.header))
    prefix = f"{base.header}_"
    return base if all(c is base or c.header.startswith(prefix) for c in columns) else None


def _are_equivalent(first: _Column, second: _Column) -> bool:
    pairs = set(zip(first.cells, second.cells, strict=True))
    return len(pairs) == len(set(first.cells)) == len(set(second.cells))


def _reject_undecodable_text(path: Path, rows: Sequence[LabelRow]) -> None:
    for row in rows:
        for text in (row.image_name, *row.labels):
            if UNDECODABLE_CHARACTER in text:
                raise DataError(
                    f"{path}, line {row.line_number}: {text!r} is not valid UTF-8. "
                    "Save the file as CSV UTF-8."
                )
