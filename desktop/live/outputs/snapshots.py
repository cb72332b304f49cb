"""Snapshots: a JPEG of each event's object, in one directory per label."""

from contextlib import suppress
from pathlib import Path

from msgspec import field

from desktop.engine.common.file_names import generate_numbered_names
from desktop.engine.common.label_directories import LabelDirectories
from desktop.engine.projects.snapshots import SnapshotRecord, encode_snapshot
from desktop.live.events import Event
from desktop.live.outputs.base import Output, OutputConfig
from desktop.live.outputs.paths import check_writable, is_valid_path


class SnapshotsConfig(OutputConfig, frozen=True, kw_only=True):
    path_keys = ("folder",)

    directory: str = field(default="", name="folder")

    def __post_init__(self) -> None:
        self._check_value(is_valid_path(self.directory), "snapshots.folder", "a directory path")


class SnapshotsOutput(Output[Event]):
    """Never overwrites a file: snapshots of the same second get numbered names."""

    queues_while_down = True
    max_queue_size = 32  # About 90 MB of uncompressed 720p frames.

    def __init__(self, config: SnapshotsConfig) -> None:
        super().__init__(config.directory)
        self._directory = Path(config.directory)
        check_writable("snapshots.folder", self._directory, is_directory=True)

    def _create_payload(self, event: Event) -> Event:
        return event

    def _connect(self) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        if self._queue:  # After a failure, only a successful write shows that the output is up.
            self._write_next_payload()

    def _write_payload(self, payload: Event) -> None:
        directory_name = LabelDirectories(payload.model_labels).get_name(payload.result.label)
        label_directory = self._directory / directory_name
        label_directory.mkdir(parents=True, exist_ok=True)
        record = SnapshotRecord(
            model_name=payload.model_name,
            directory_name=directory_name,
            top_labels=tuple(guess.label for guess in payload.result.top),
        )
        jpeg = encode_snapshot(payload.rgb_crop, record)
        for name in generate_numbered_names(f"{payload.timestamp:%Y-%m-%d_%H-%M-%S}.jpg"):
            path = label_directory / name
            with suppress(FileExistsError):
                path.touch(exist_ok=False)
                break
        try:
            path.write_bytes(jpeg)
        except OSError:
            path.unlink()
            raise
