"""The numbered directories under ./runs: their file names and their lock, for any model type."""

import itertools
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import filelock

from desktop.engine.common.errors import SortsightError

RUNS_DIRECTORY = Path("runs")
CACHE_DIRECTORY_PREFIX = "reduced-"


@dataclass(frozen=True)
class RunDirectory:
    """`runs/<prefix>-<number>`."""

    path: Path

    @classmethod
    def create(cls, prefix: str) -> Self:
        RUNS_DIRECTORY.mkdir(exist_ok=True)
        numbers = itertools.count(max(_find_numbered_paths(prefix), default=0) + 1)
        while True:
            path = RUNS_DIRECTORY / f"{prefix}-{next(numbers)}"
            try:
                path.mkdir()
            except FileExistsError:  # A concurrent process took this number.
                continue
            return cls(path)

    @classmethod
    def find_latest(cls, prefix: str, *, finished: bool) -> Self | None:
        for _, path in sorted(_find_numbered_paths(prefix).items(), reverse=True):
            directory = cls(path)
            if directory.config_path.exists() and directory.model_path.exists() == finished:
                return directory
        return None

    @property
    def config_path(self) -> Path:
        return self.path / "run.json"

    @property
    def history_path(self) -> Path:
        return self.path / "history.json"

    @property
    def state_path(self) -> Path:
        """Exists from the first epoch until the run is finished."""
        return self.path / "state.safetensors"

    @property
    def checkpoint_path(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def teacher_path(self) -> Path:
        """A copy of the teacher's checkpoint, so that a resumed run has the same one."""
        return self.path / "teacher.safetensors"

    @property
    def report_path(self) -> Path:
        return self.path / "report.html"

    @property
    def temporary_model_path(self) -> Path:
        """The model while it is evaluated, before its card holds the accuracy."""
        return self.path / "draft.onnx"

    @property
    def model_path(self) -> Path:
        """Written last: its existence marks the run as finished."""
        return self.path / "model.onnx"

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Exclude other processes, and delete the cache directories that a killed one left."""
        try:
            with filelock.FileLock(self.path / ".lock", timeout=0):
                for stale_directory in self.path.glob(f"{CACHE_DIRECTORY_PREFIX}*"):
                    shutil.rmtree(stale_directory)
                yield
        except filelock.Timeout as error:
            raise SortsightError(f"{self.path} is locked by another training process.") from error

    @contextmanager
    def create_cache_directory(self) -> Iterator[Path]:
        """A temporary directory inside the run, since the system's may be too small or in RAM."""
        with tempfile.TemporaryDirectory(prefix=CACHE_DIRECTORY_PREFIX, dir=self.path) as name:
            yield Path(name)


def _find_numbered_paths(prefix: str) -> dict[int, Path]:
    pattern = re.compile(rf"{re.escape(prefix)}-([0-9]+)")
    paths = RUNS_DIRECTORY.glob("*")
    return {int(match[1]): path for path in paths if (match := pattern.fullmatch(path.name))}
