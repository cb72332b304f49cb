"""A size-bounded key-value cache in an SQLite file, which threads and processes can share."""

import shutil
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

MAX_CACHE_BYTES = 4 * 10**9
"""Holds the features of 100,000 images and of their crops, at the large encoder's 18 kB each."""
MAX_DISK_FRACTION = 0.25
"""Of the space that is available to the cache, so that it cannot fill a small board's card."""
EVICTION_COUNT = 32
"""Entries deleted per write above the bound. More than a write adds, so the cache shrinks."""
LOCK_TIMEOUT_S = 1.0
"""After waiting this long for another writer, an entry is not stored."""

_SETUP_SCRIPT = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE NOT NULL, value BLOB NOT NULL);
"""
_SIZE_QUERY = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
_EVICTION_STATEMENT = (
    "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY rowid LIMIT ?)"
)
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class BlobCache:
    """Evicts the oldest entries. Any failure is a cache miss, and a corrupt file is deleted."""

    def __init__(self, path: Path, max_bytes: int = MAX_CACHE_BYTES) -> None:
        self._path, self._max_bytes = path, max_bytes
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def read_values(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The entries that exist among `keys`."""
        query = f"SELECT key, value FROM entries WHERE key IN ({','.join('?' * len(keys))})"
        with self._lock, self._suppress_errors():
            return dict(self._connect().execute(query, keys))
        return {}

    def write_values(self, values: Mapping[bytes, bytes]) -> None:
        with self._lock, self._suppress_errors(), self._connect() as connection:
            connection.executemany("REPLACE INTO entries VALUES (?, ?)", values.items())
            if connection.execute(_SIZE_QUERY).fetchone()[0] > self._max_bytes:
                connection.execute(_EVICTION_STATEMENT, (EVICTION_COUNT,))

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                self._path, timeout=LOCK_TIMEOUT_S, check_same_thread=False
            )
            try:
                self._connection.executescript(_SETUP_SCRIPT)
            except sqlite3.Error:
                self.close()
                raise
            available_bytes = shutil.disk_usage(self._path).free + self._path.stat().st_size
            self._max_bytes = min(self._max_bytes, int(MAX_DISK_FRACTION * available_bytes))
        return self._connection

    @contextmanager
    def _suppress_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) in _CORRUPTION_CODES:
                self.close()
                with suppress(OSError):
                    self._path.unlink()
