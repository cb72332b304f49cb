"""Parsing and validation of the class names that a user types."""

import re
from collections.abc import Iterable

from desktop.engine.common.errors import UsageError
from desktop.engine.common.file_names import UNSURE_DIRECTORY
from desktop.engine.data.labels import normalize_label
from desktop.engine.data.layouts import NOTHING_DIRECTORY

MAX_NAME_COUNT = 1000
"""Each costs the text encoder about 0.2 s."""
MAX_NAME_LENGTH = 200
"""The text encoder reads 63 tokens, and sorting makes a directory of each name."""
_SEPARATOR = re.compile(r"[,;\r\n\t\N{FULLWIDTH COMMA}\N{IDEOGRAPHIC COMMA}]")
_QUOTES = '"“”„'


def parse_class_names(text: str) -> tuple[str, ...]:
    """Split at commas, semicolons and line breaks. Raises UsageError unless there is a name."""
    names = clean_class_names(name.strip().strip(_QUOTES) for name in _SEPARATOR.split(text))
    if not names:
        raise UsageError("Type the class names with commas between them, such as: cans, cartons.")
    return names


def validate_unreserved_name(name: str) -> None:
    if normalize_label(name) in (UNSURE_DIRECTORY, NOTHING_DIRECTORY):
        raise UsageError(f"“{name}” is a reserved name. Choose another name.")


def clean_class_names(names: Iterable[str]) -> tuple[str, ...]:
    """Normalize whitespace, and drop blank and repeated names. The first spelling is retained."""
    spellings: dict[str, str] = {}
    for name in filter(None, (" ".join(name.split()) for name in names)):
        validate_unreserved_name(name)
        if len(name) > MAX_NAME_LENGTH:
            raise UsageError(
                f"A class name has {len(name):,} characters; the maximum is {MAX_NAME_LENGTH}."
            )
        spellings.setdefault(normalize_label(name), name)
    if len(spellings) > MAX_NAME_COUNT:
        raise UsageError(f"Got {len(spellings):,} class names; the maximum is {MAX_NAME_COUNT:,}.")
    return tuple(spellings.values())
