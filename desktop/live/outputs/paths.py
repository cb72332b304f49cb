"""Path validation for the outputs that write to disk."""

import os
from pathlib import Path

from desktop.engine.common.errors import UsageError


def is_valid_path(text: str) -> bool:
    return bool(text.strip()) and "\0" not in text


def check_writable(qualified_key: str, path: Path, *, is_directory: bool) -> None:
    """Raise `UsageError` unless `path` can be written or created. Creates nothing."""
    existing_path = next(filter(Path.exists, (path, *path.absolute().parents)))
    expects_directory = is_directory or existing_path != path
    if not (existing_path.is_dir() if expects_directory else existing_path.is_file()):
        expected_type = "directory" if expects_directory else "file"
        raise UsageError(f"{qualified_key}: {existing_path} is not a {expected_type}.")
    if not os.access(existing_path, os.W_OK):
        raise UsageError(f"{qualified_key}: {existing_path} is not writable.")
