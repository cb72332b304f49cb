"""An on-disk feature cache, so that retraining encodes only the new examples."""

import hashlib
import io
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from desktop.engine.common.arrays import FloatArray
from desktop.engine.common.file_system import write_atomically
from desktop.engine.common.user_directories import get_cache_directory

CACHE_VERSION = 2
"""Increment it when preprocessing changes, to invalidate the cached vectors."""


class FeatureCache:
    """One-dimensional vectors by key, for one data set and one encoder.

    A change in the encoder file's size or modification time invalidates every entry.
    """

    def __init__(self, dataset_path: Path, encoder_id: str, encoder_path: Path) -> None:
        path_bytes = str(dataset_path.resolve()).encode(errors="surrogateescape")
        file_name = f"{hashlib.sha256(path_bytes).hexdigest()[:24]}-{encoder_id}.npz"
        self._path = get_cache_directory() / "features" / file_name
        encoder_stat = encoder_path.stat()
        self._key_prefix = f"{CACHE_VERSION}-{encoder_stat.st_size}-{encoder_stat.st_mtime_ns}-"
        self._known_vectors = _load_vectors(self._path)
        self._accessed_vectors: dict[str, FloatArray] = {}

    def get_or_compute(self, key: str, compute_vector: Callable[[], FloatArray]) -> FloatArray:
        key = self._key_prefix + key
        vector = self._known_vectors[key] if key in self._known_vectors else compute_vector()
        self._known_vectors[key] = self._accessed_vectors[key] = vector
        return vector

    def save_accessed_entries(self) -> None:
        """Write the cache, evicting the entries that this instance did not access."""
        if not (vectors := list(self._accessed_vectors.values())):
            return
        buffer = io.BytesIO()
        np.savez(
            buffer,
            keys=list(self._accessed_vectors),
            values=np.concatenate(vectors),
            ends=np.cumsum([len(vector) for vector in vectors]),
        )
        write_atomically(self._path, buffer.getvalue())


def _load_vectors(path: Path) -> dict[str, FloatArray]:
    """A missing or corrupt file is an empty cache."""
    try:
        with np.load(path) as archive:
            vectors = np.split(archive["values"], archive["ends"][:-1])
            return dict(zip(archive["keys"].tolist(), vectors, strict=True))
    except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
        return {}
