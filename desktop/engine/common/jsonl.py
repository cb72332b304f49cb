"""Append-only JSONL files of versioned records. A crash can truncate only the last record."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import msgspec

from desktop.engine.common.errors import SortsightError
from desktop.engine.common.schemas import SchemaError, convert_to_struct

FORMAT_VERSION = 1
_RECORD_PREFIX = b'{"format": '


def encode_record(record: msgspec.Struct, version: int = FORMAT_VERSION) -> bytes:
    # The newline comes first, so that a record never continues a truncated line.
    return b"\n" + json.dumps({"format": version, **msgspec.to_builtins(record)}).encode()


def append_record(path: Path, record: msgspec.Struct) -> None:
    with path.open("ab") as file:
        file.write(encode_record(record))


def read_records[Record: msgspec.Struct](
    path: Path,
    *schemas: type[Record],
    max_version: int = FORMAT_VERSION,
    on_truncated: Callable[[bytes], object] = lambda line: None,
) -> Iterator[Record]:
    """Yield every complete record, oldest first. A missing file has none.

    Each record is converted to the first of `schemas` whose required keys it has, else the last.
    `on_truncated` receives each incomplete line.
    """
    if not path.exists():
        return
    with path.open("rb") as file:
        for line_number, raw_line in enumerate(file, 1):
            line = raw_line.strip(b"\0\r\n ")
            try:
                fields = json.loads(line)
                version = fields.pop("format")
                is_newer = version > max_version
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                if _RECORD_PREFIX.startswith(line[: len(_RECORD_PREFIX)]):
                    if raw_line.strip():
                        on_truncated(line)
                    continue  # Truncated by a crash or a full disk.
                raise _make_corruption_error(path, f"line {line_number}") from error
            if is_newer:
                raise SortsightError(
                    f"{path} has format {version}, from a newer Sortsight. Upgrade to use it."
                )
            try:
                yield convert_to_struct(fields, _select_schema(fields, schemas))
            except SchemaError as error:
                raise _make_corruption_error(path, f"line {line_number}: {error}") from error


def _make_corruption_error(path: Path, detail: object) -> SortsightError:
    return SortsightError(f"{path} is corrupt ({detail}). Repair the file, or move it elsewhere.")


def _select_schema[Record: msgspec.Struct](
    fields: Mapping[str, object], schemas: Sequence[type[Record]]
) -> type[Record]:
    for schema in schemas[:-1]:
        if fields.keys() >= _get_required_keys(schema):
            return schema
    return schemas[-1]


@cache
def _get_required_keys(schema: type[msgspec.Struct]) -> set[str]:
    return {field.encode_name for field in msgspec.structs.fields(schema) if field.required}
