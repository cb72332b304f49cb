"""Runs a job in a subprocess, and measures its wall time and peak memory."""

import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from desktop.engine import SortsightError

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
POLL_INTERVAL_S = 0.05
"""Short enough to sample the peak memory, and long enough not to load the CPU."""
MAX_STDERR_CHARACTERS = 2000
"""The tail of a failed job's standard error that is reported; enough for a traceback."""


@dataclass(frozen=True)
class ProcessResult:
    first_line_s: float
    """From the start of the process to its first line on standard output."""
    elapsed_s: float
    peak_rss_mb: float
    last_line: str

    @property
    def metrics(self) -> Any:
        """The value that `timing.run_requested_job` printed."""
        return json.loads(self.last_line)


class _ProcessMonitor(threading.Thread):
    """Samples a process's resident memory, and kills its process tree once `should_stop()`."""

    def __init__(self, pid: int, should_stop: Callable[[], bool] | None) -> None:
        super().__init__(daemon=True)
        self.peak_rss_bytes = 0
        self.has_killed = False
        self.exit_event = threading.Event()
        self._pid, self._should_stop = pid, should_stop

    def run(self) -> None:
        with suppress(psutil.Error):
            process = psutil.Process(self._pid)
            while not self.exit_event.is_set():
                self.peak_rss_bytes = max(self.peak_rss_bytes, process.memory_info().rss)
                if self._should_stop and self._should_stop():
                    self.has_killed = True
                    for member in (*process.children(recursive=True), process):
                        member.kill()
                self.exit_event.wait(POLL_INTERVAL_S)


def run_process(
    command: Sequence[object],
    working_directory: Path,
    should_stop: Callable[[], bool] | None = None,
) -> ProcessResult:
    """Run `command` until it exits or `should_stop()` is true."""
    arguments, environment = list(map(str, command)), _build_environment(working_directory)
    with tempfile.TemporaryFile() as stderr_file:
        start_s = time.perf_counter()
        with subprocess.Popen(
            arguments,
            cwd=working_directory,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=stderr_file,
        ) as process:
            assert process.stdout is not None
            monitor = _ProcessMonitor(process.pid, should_stop)
            monitor.start()
            output = process.stdout.readline()
            first_line_s = time.perf_counter() - start_s
            output += process.stdout.read()
        elapsed_s = time.perf_counter() - start_s
        monitor.exit_event.set()
        monitor.join()
        if process.returncode and not monitor.has_killed:
            stderr_file.seek(0)
            stderr_tail = stderr_file.read().decode(errors="replace")[-MAX_STDERR_CHARACTERS:]
            raise SortsightError(
                f"{' '.join(arguments)} exited with code {process.returncode}:\n{stderr_tail}"
            )
    last_line = output.decode(errors="replace").strip().rpartition("\n")[2]
    return ProcessResult(first_line_s, elapsed_s, monitor.peak_rss_bytes / 1e6, last_line)


def _build_environment(working_directory: Path) -> dict[str, str]:
    """Isolate the job from the user's settings and caches, and disable the peers' network use."""
    return os.environ | {
        "PYTHONPATH": str(REPOSITORY_ROOT),
        "SORTSIGHT_HOME": str(working_directory / "home"),
        "YOLO_CONFIG_DIR": str(working_directory),
        "YOLO_OFFLINE": "1",
        "YOLO_AUTOINSTALL": "False",
        "ORT_DISABLE_TELEMETRY": "1",
    }
