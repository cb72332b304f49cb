"""Text files in an external model's directory. Names match in any letter case, as on Windows."""

import json
from pathlib import Path
from typing import Any

from desktop.engine.common.errors import ModelError
from desktop.engine.inference.model_files import find_sidecar_file

MAX_SIDECAR_BYTES = 20_000_000
"""About ten times the `config.json` of a model with 21,000 classes."""


def find_text_file(model_path: Path, *names: str) -> Path | None:
    """Return the file that matches the earliest of the lowercase `names`."""
    for name in names:
        if path := find_sidecar_file(model_path, name):
            return path
        matches = sorted(path.name for path in model_path.parent.glob(name, case_sensitive=False))
        if len(matches) > 1:
            raise ModelError(
                f"{model_path.parent} contains {' and '.join(matches)}. Remove all but one."
            )
        if matches:
            return find_sidecar_file(model_path, matches[0])
    return None


def read_text_file(path: Path) -> str:
    try:
        if (size_bytes := path.stat().st_size) > MAX_SIDECAR_BYTES:
            raise ModelError(
                f"{path} must be at most {MAX_SIDECAR_BYTES:,} bytes, got {size_bytes:,}."
            )
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:  # UTF-16 without a BOM is often valid UTF-8.
            raise UnicodeError
    except UnicodeError as error:
        raise ModelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from error
    return text


def read_json_file(model_path: Path, name: str) -> Any:
    """A missing or empty file gives an empty dict."""
    path = find_text_file(model_path, name)
    return json.loads((path and read_text_file(path)) or "{}")
