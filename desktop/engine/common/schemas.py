"""Validation of parsed JSON or TOML against a msgspec schema.

Callers parse with `json`, not `msgspec.json`, which rejects NaN and the lone surrogates that
undecodable file names contain.
"""

import re
import reprlib
from typing import Any

import msgspec
from msgspec.inspect import Metadata, StructType, type_info

_ERROR_MESSAGE = re.compile(r"(?P<problem>.*?)(?: - at `\$(?P<path>.*)`)?", re.DOTALL)
_TYPE_MISMATCH = re.compile(r"Expected (?P<requirement>.*?)(?:, got .*)?")


class SchemaError(ValueError):
    """The message names the stored key, its requirement and the value that violates it."""


def convert_to_struct[T: msgspec.Struct](fields: object, schema: type[T]) -> T:
    """Like `msgspec.convert`. A field's `Meta(description=...)` words its requirement."""
    try:
        return msgspec.convert(fields, schema)
    except msgspec.ValidationError as error:
        raise SchemaError(_describe_violation(str(error), fields, schema)) from error


def _describe_violation(message: str, fields: object, schema: type[msgspec.Struct]) -> str:
    parts = _ERROR_MESSAGE.fullmatch(message)
    if not parts or not parts["path"]:
        return message
    key, value, requirement = _find_field(parts["path"], fields, schema)
    if not requirement and (mismatch := _TYPE_MISMATCH.fullmatch(parts["problem"])):
        requirement = mismatch["requirement"]
    if requirement:
        return f"`{key}` must be {requirement}, got {reprlib.repr(value)}"
    return f"`{key}` is invalid: {parts['problem']}"


def _find_field(path: str, value: Any, schema: type[msgspec.Struct]) -> tuple[str, object, str]:
    """Return the key, value and description of the innermost field of `.card.accuracy[...]`."""
    node, keys, description = type_info(schema), [], ""
    for key in path.partition("[")[0].split(".")[1:]:
        if not isinstance(node, StructType):
            break
        node = next(field.type for field in node.fields if field.encode_name == key)
        if isinstance(node, Metadata):
            description = (node.extra_json_schema or {}).get("description", "")
        keys.append(key)
        value = value[key]
    return ".".join(keys), value, description
