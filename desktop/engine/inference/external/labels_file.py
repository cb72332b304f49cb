"""Parsing of `labels.txt`, as export tools write it and as people edit it."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from desktop.engine.common.errors import ModelError
from desktop.engine.inference.external.sidecar_files import find_text_file, read_text_file

LABELS_FILE_NAMES = ("labels.txt", "labels.txt.txt", "label.txt", "classes.txt", "class_names.txt")
"""By precedence. Windows hides suffixes, so renaming a file there often doubles its suffix."""
MIN_DISTINCT_LABEL_FRACTION = 0.9
"""Below this, the numbers are part of the labels: `1 star`, `2 stars`. ImageNet repeats only 2."""
LITERAL_ERRORS = (ValueError, TypeError, KeyError, SyntaxError, RecursionError, MemoryError)

_INDEX = r'"?(?P<index>\d{1,9})(?:\.0+(?=[,;\t]))?"?'
_LEADING_INDEX = re.compile(rf"{_INDEX}(?:\s*(?:[:,;=|)]|\.(?!\d)|-\s)\s*|\s+)(?P<label>\S.*)")
_TRAILING_INDEX = re.compile(rf"(?P<label>.*[^\s\d]|.*\S(?=[:;\t]))[:,;\t] *{_INDEX}")
_DECIMAL_COMMA_QUANTITY = re.compile(r"\d+,\d+\s*[^\d\s].*")
_RANGE_OR_RATIO = re.compile(r"[1-9]\d*(?:\s*[-x]\s*|:)\d.*")
_COLUMN_NAME = r'"?(?:(?:class|label)[ _]?)?(?:id|idx|index|name|label|class)(?:e?s)?"?'
_HEADER = re.compile(rf"{_COLUMN_NAME}\s*[:,;\t]\s*{_COLUMN_NAME}", re.IGNORECASE)
_PYTHON_LITERAL = re.compile(r"""\[\s*["'].*\]|\{[^:]*:.*\}""", re.DOTALL)


@dataclass(frozen=True)
class LabelsFile:
    labels: tuple[str, ...] = ()
    has_teachable_machine_format: bool = False
    """Whether the lines are `0 label`, `1 label` and so on."""


def read_labels_file(model_path: Path) -> LabelsFile:
    """Without a file in the model's directory, the result has no labels."""
    path = find_text_file(model_path, *LABELS_FILE_NAMES)
    if path is None:
        return LabelsFile()
    try:
        return parse_labels(read_text_file(path))
    except LITERAL_ERRORS as error:
        raise ModelError(f"{path} is invalid ({error}). List one label per line.") from error


def parse_labels(text: str) -> LabelsFile:
    if _PYTHON_LITERAL.fullmatch(text.strip()):
        return LabelsFile(order_labels_by_index(ast.literal_eval(text.strip())))
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if not line.startswith("# ") and not _HEADER.fullmatch(line)]
    # A spreadsheet saves empty cells as trailing separators. In a plain list, `,` may be a label.
    rows = [row for line in lines if (row := line.rstrip(",;"))]
    lines = [line for line in lines if line]
    if all(map(_RANGE_OR_RATIO.fullmatch, rows)):  # `1 - 2 mm`, `1 x 4` or `1:1` has no index.
        return LabelsFile(tuple(rows))
    labels = _parse_indexed_lines(rows, _LEADING_INDEX)
    if labels and all(map(_DECIMAL_COMMA_QUANTITY.fullmatch, rows)):
        raise ValueError(
            f"{rows[0]!r} may be a decimal number, or an index and a label: "
            "put `0: `, `1: ` and so on before the labels"
        )
    if labels := labels or _parse_indexed_lines(rows, _TRAILING_INDEX):
        expected_lines = [f"{index} {label}" for index, label in enumerate(labels)]
        return LabelsFile(labels, has_teachable_machine_format=lines == expected_lines)
    if len(lines) == 1:
        lines = [cell.strip() for cell in re.split("[,;\t]", lines[0]) if cell.strip()]
    elif len(rows) == len(lines) and all(line.endswith((",", ";")) for line in lines[:-1]):
        lines = rows
    return LabelsFile(tuple(map(_remove_quotes, lines)))


def order_labels_by_index(names: Any) -> tuple[str, ...]:
    """`names` is a list, or a dict from index to name or from name to index (Keras).

    Indices start at 0 or 1. An empty name becomes its index.
    """
    items = list(enumerate(names)) if isinstance(names, list) else list(names.items())
    if all(isinstance(key, str) and isinstance(value, int) for key, value in items):
        items = [(index, name) for name, index in items]
    label_by_index = {int(index): str(name) for index, name in items}
    first_index = 0 if 0 in label_by_index else 1
    indices = list(range(first_index, first_index + len(label_by_index)))
    if sorted(label_by_index) != indices:
        raise ValueError("the class indices must be consecutive, from 0 or 1")
    return tuple(label_by_index[index] or str(index) for index in indices)


def _parse_indexed_lines(lines: list[str], pattern: re.Pattern[str]) -> tuple[str, ...]:
    """Order the labels by their indices, which start at 0 or 1. Empty if there are no indices."""
    matches = filter(None, map(pattern.fullmatch, lines))
    label_by_index = {int(match["index"]): _remove_quotes(match["label"]) for match in matches}
    first_index = 0 if 0 in label_by_index or len(lines) == 1 else 1
    if sorted(label_by_index) != list(range(first_index, first_index + len(lines))):
        return ()
    labels = tuple(label for _, label in sorted(label_by_index.items()))
    singular_forms = {re.sub(r"(?<=\w\w)s$", "", label) for label in labels}
    return labels if len(singular_forms) >= MIN_DISTINCT_LABEL_FRACTION * len(labels) else ()


def _remove_quotes(label: str) -> str:
    """Spreadsheets quote a cell that contains a comma, and Python quotes every string."""
    match = re.fullmatch(r"""(["'])(.+)\1""", label)
    return match[2].replace('""', '"') if match else label
