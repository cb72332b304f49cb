"""A write in two steps, so that the slow one can run on a worker thread and still be cancelled."""

import secrets
import weakref
from pathlib import Path

from desktop.engine.common.file_system import write_atomically


class StagedFile:
    """Holds `data` in a hidden file beside `path`, which is untouched until `commit`.

    The hidden file is deleted when this object is garbage collected, or at interpreter exit.
    """

    def __init__(self, path: Path, data: bytes) -> None:
        self.path = path
        self._temporary_path = path.with_name(f".{secrets.token_hex(6)}.part")
        weakref.finalize(self, self._temporary_path.unlink, missing_ok=True)
        write_atomically(self._temporary_path, data)

    def commit(self) -> None:
        """Replace `path` by one rename."""
        self._temporary_path.replace(self.path)
