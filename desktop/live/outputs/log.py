"""The event log: an append-only CSV file with one row per event."""

import csv
import io
import os
from codecs import BOM_UTF8
from pathlib import Path

from msgspec import field

from desktop.engine.common.errors import UsageError
from desktop.engine.review.csv_export import escape_csv_cell
from desktop.live.events import Event
from desktop.live.outputs.base import Output, OutputConfig
from desktop.live.outputs.paths import check_writable, is_valid_path

LOG_COLUMNS = ("time", "position_s", "label", "confidence", "status")
"""Existing logs have these columns, so a new key of `EventRecord` does not add one."""
HEADER = ",".join(LOG_COLUMNS).encode()
LINE_ENDING = b"\r\n"
MAX_HEADER_BYTES = 200
"""Bounds the read of a file that is not a log and has no line breaks."""


class LogConfig(OutputConfig, frozen=True, kw_only=True):
    path_keys = ("path",)

    path: str = field(default="", name="path")

    def __post_init__(self) -> None:
        self._check_value(is_valid_path(self.path), "log.path", "the path of a CSV file")


class LogOutput(Output[bytes]):
    """Reopens the file for each row, so it can be moved or rotated at any time."""

    queues_while_down = True
    max_queue_size = 100_000  # About 10 MB of rows.

    def __init__(self, config: LogConfig) -> None:
        super().__init__(config.path)
        self._path = Path(config.path)
        check_writable("log.path", self._path, is_directory=False)
        if self._path.exists():
            with self._path.open("rb") as file:
                self._determine_row_prefix(file)

    def _create_payload(self, event: Event) -> bytes:
        buffer = io.StringIO()
        row = {**event.to_dict(), "label": escape_csv_cell(event.result.label or "")}
        csv.DictWriter(buffer, LOG_COLUMNS, extrasaction="ignore").writerow(row)
        return buffer.getvalue().encode(errors="backslashreplace")

    def _connect(self) -> None:
        self._write_payload(b"")

    def _write_payload(self, payload: bytes) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a+b") as file:
            file.write(self._determine_row_prefix(file) + payload)
            file.flush()
            os.fsync(file.fileno())

    def _determine_row_prefix(self, file: io.BufferedIOBase) -> bytes:
        """Return the header for an empty file, or a line ending after a truncated row.

        Raises `UsageError` if the file has another header.
        """
        file.seek(0)
        first_line = file.readline(MAX_HEADER_BYTES)
        if not first_line:
            return BOM_UTF8 + HEADER + LINE_ENDING  # Excel needs the BOM to detect UTF-8.
        if first_line.removeprefix(BOM_UTF8).replace(b'"', b"").strip() != HEADER:
            raise UsageError(
                f"log.path: {self._path} does not start with the header {HEADER.decode()}, "
                "so it is not a log that this Sortsight can append to. Choose another file."
            )
        file.seek(-1, os.SEEK_END)
        return b"" if file.read(1) == b"\n" else LINE_ENDING
