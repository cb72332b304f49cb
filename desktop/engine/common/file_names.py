"""Directory and file names that are valid on Linux, macOS and Windows."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from pathlib import PurePath

UNSURE_DIRECTORY = "unsure"
MAX_DIRECTORY_NAME_BYTES = 120
"""Leaves room for the parent path and a file name within Windows' 260-character MAX_PATH."""
MAX_FILE_NAME_BYTES = 255
"""NAME_MAX of the common file systems."""

_FORBIDDEN_CHARACTERS = re.compile('[<>:"/\\\\|?*\x00-\x1f\x7f\ud800-\udfff]')
_WINDOWS_DEVICE_NAME = re.compile(
    r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE
)


def make_directory_name(label: str | None) -> str:
    """Sanitize `label` to one path component that is neither hidden nor `..`. None is `unsure`."""
    if label is None:
        return UNSURE_DIRECTORY
    sanitized = _FORBIDDEN_CHARACTERS.sub("_", label)
    name = truncate_to_bytes(sanitized, MAX_DIRECTORY_NAME_BYTES).strip(". ")
    return f"_{name}" if not name or _WINDOWS_DEVICE_NAME.match(name) else name


def generate_numbered_names(name: str) -> Iterator[str]:
    """Yield the infinite sequence `a.jpg`, `a-2.jpg`, `a-3.jpg`, ..."""
    yield name
    path = PurePath(name)
    for number in count(2):
        suffix = f"-{number}{path.suffix}"
        yield truncate_to_bytes(path.stem, MAX_FILE_NAME_BYTES - count_bytes(suffix)) + suffix


def fold_name(name: str) -> str:
    """The key under which a case-insensitive file system compares names: NFC and case-folded."""
    return unicodedata.normalize("NFC", name).casefold()


def count_bytes(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


def truncate_to_bytes(text: str, max_bytes: int) -> str:
    text = text[:max_bytes]
    while text and count_bytes(text) > max_bytes:
        text = text[:-1]
    return text
