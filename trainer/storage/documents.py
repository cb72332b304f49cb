"""The base of every stored schema, and its JSON file encoding.

Parsing uses `json`, not `msgspec.json`, which rejects the lone surrogates of undecodable file names
and the NaN of a diverged loss.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from desktop.engine.common.errors import SortsightError
from desktop.engine.common.file_system import write_atomically
from desktop.engine.common.schemas import convert_to_struct

FORMAT_VERSION = 2
"""Format 2 adds the kind `large` and optional keys, so format 1 is read as it is."""


class Document(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = msgspec.field(name="format", default=FORMAT_VERSION)


@contextmanager
def translate_parse_errors(path: Path, error_type: type[Exception] = ValueError) -> Iterator[None]:
    """Raise parse and validation errors, and `error_type`, as a user error that names `path`."""
    try:
        yield
    except (ValueError, error_type) as error:
        raise SortsightError(f"{path} is damaged: {error}. Train again.") from error


def convert_document[T: Document](fields: object, schema: type[T], path: Path) -> T:
    """Validate the parsed content of `path`, checking its version first."""
    version = convert_to_struct(fields, Document).format_version
    if version > FORMAT_VERSION:
        raise SortsightError(
            f"{path} is from a newer Sortsight: `format` must be at most {FORMAT_VERSION}, "
            f"got {version}. Upgrade to open it."
        )
    return convert_to_struct(fields, schema)


def read_document[T: Document](path: Path, schema: type[T]) -> T:
    with translate_parse_errors(path):
        return convert_document(json.loads(path.read_bytes()), schema, path)


def write_document(path: Path, document: Document) -> None:
    write_atomically(path, json.dumps(msgspec.to_builtins(document)).encode())
