"""The button that saves the camera page's frames, with their boxes and labels, as a video."""

import threading
from copy import replace
from pathlib import Path

from PySide6.QtCore import Qt, Signal

from desktop.engine.common.errors import SortsightError
from desktop.live.capture.sources import Frame, Source, SourceKind
from desktop.live.recording import VIDEO_SUFFIXES, VideoRecorder
from desktop.live.tracking.frame_processor import FrameResult
from desktop.ui.dialogs.files import choose_save_path, open_in_file_manager
from desktop.ui.jobs import format_error
from desktop.ui.widgets.controls import Button
from desktop.ui.widgets.messages import Toast

FILE_FILTER = f"Videos ({' '.join(f'*{suffix}' for suffix in VIDEO_SUFFIXES)})"
SEEK_INTERVAL_S = 0.04
"""Stands in for the time that a seek skips, so that the saved video cuts to its target."""


class SaveVideoButton(Button):
    """`write_frame` runs on the station's thread, and all else on the GUI thread."""

    _write_failed = Signal(str)

    def __init__(self, toast: Toast) -> None:
        super().__init__(icon="record", tooltip="Save what follows, with its boxes and labels")
        self.path: Path | None = None
        """Kept when the source ends, for the equivalent command."""
        self._toast = toast
        self._source: Source | None = None
        self._lock = threading.Lock()
        self._recorder: VideoRecorder | None = None
        self._last_frame: Frame | None = None
        self._saved_time_s, self._has_skipped_frames = 0.0, False
        self.setCheckable(True)
        self.clicked.connect(self._toggle_saving)
        self._write_failed.connect(self._on_write_failed, Qt.ConnectionType.QueuedConnection)
        self._refresh_state()

    @property
    def has_frames(self) -> bool:
        return self._last_frame is not None

    def set_source(self, source: Source | None) -> None:
        self.finish_video()
        self._source, self.path = source, None
        self._refresh_state()

    def write_frame(self, frame_result: FrameResult) -> None:
        frame = frame_result.frame
        with self._lock:
            self._has_skipped_frames |= frame.is_preroll
            if self._recorder is None or frame.is_preroll:
                return
            if last_frame := self._last_frame:
                interval_s = frame.time_s - last_frame.time_s
                is_cut = self._has_skipped_frames or interval_s < 0
                self._saved_time_s += SEEK_INTERVAL_S if is_cut else interval_s
            self._has_skipped_frames = False
            self._last_frame = frame
            try:
                retimed_frame = replace(frame, time_s=self._saved_time_s)
                self._recorder.write_frame(replace(frame_result, frame=retimed_frame))
            except (SortsightError, OSError) as error:
                self._write_failed.emit(format_error(error))

    def finish_video(self) -> None:
        """Close the file, if one is being saved."""
        with self._lock:
            recorder, self._recorder = self._recorder, None
        if recorder is None or (path := self.path) is None:
            return
        self._refresh_state()
        try:
            recorder.close()
        except (SortsightError, OSError) as error:
            self._toast.show_error(format_error(error))
            return
        if not self.has_frames:
            self._toast.show_error(f"{path.name} was not saved, because no frame was played.")
        else:
            actions = [("Show file", lambda: open_in_file_manager(path.parent))]
            self._toast.show_message(f"Saved {path.name}.", actions)

    def _toggle_saving(self) -> None:
        if self._recorder:
            self.set_source(self._source)
        elif self._source:
            self._start_saving(self._source)
        self._refresh_state()

    def _start_saving(self, source: Source) -> None:
        stem = Path(source.name).stem if source.kind is SourceKind.FILE else "camera"
        path = choose_save_path(self, "Save a video", f"{stem}-annotated.mp4", FILE_FILTER)
        if path is None:
            return
        # The dialog has not confirmed overwriting the file with the suffix.
        if not path.suffix and not path.with_suffix(VIDEO_SUFFIXES[0]).exists():
            path = path.with_suffix(VIDEO_SUFFIXES[0])
        try:
            recorder = VideoRecorder(path, source, "The saved video")
        except (SortsightError, OSError) as error:
            self._toast.show_error(format_error(error))
            return
        with self._lock:
            self._recorder, self._last_frame, self._saved_time_s = recorder, None, 0.0
        self.path = path
        if source.kind is SourceKind.FILE:
            self._toast.show_message(f"What you play from now on is saved in {path.name}.")

    def _on_write_failed(self, message: str) -> None:
        self.finish_video()
        self._toast.show_error(message)

    def _refresh_state(self) -> None:
        is_saving = self._recorder is not None
        self.setText("Stop saving the video" if is_saving else "Save a video…")
        self.setAccessibleName(self.text())
        self.set_icon("stop" if is_saving else "record")
        self.setChecked(is_saving)
        self.setEnabled(self._source is not None)
