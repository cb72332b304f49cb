"""Per-user directories: the platform's defaults, or subdirectories of `SORTSIGHT_HOME`."""

import os
from pathlib import Path

import platformdirs

APP_NAME = "sortsight"


def get_data_directory() -> Path:
    """Return the directory for taught models, examples and corrections."""
    return _get_override("data") or platformdirs.user_data_path(APP_NAME, appauthor=False)


def get_config_directory() -> Path:
    return _get_override("config") or platformdirs.user_config_path(APP_NAME, appauthor=False)


def get_cache_directory() -> Path:
    """Return the directory for files that can be recomputed or downloaded again."""
    return _get_override("cache") or platformdirs.user_cache_path(APP_NAME, appauthor=False)


def _get_override(subdirectory: str) -> Path | None:
    home = os.environ.get("SORTSIGHT_HOME")
    return Path(home) / subdirectory if home else None
