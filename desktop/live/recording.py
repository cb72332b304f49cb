"""Writes the frames with their objects' boxes and labels to a video file, for `watch --save`."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer

from desktop.engine.common.errors import SortsightError, UsageError
from desktop.engine.inference.drawing import draw_objects
from desktop.live.capture.sources import Source, SourceKind
from desktop.live.outputs.paths import check_writable
from desktop.live.tracking.frame_processor import FrameResult

VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov")
"""Containers for H.264 with a variable frame rate, which a camera has."""
TIME_BASE = Fraction(1, 1000)
ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "23"}
"""Encoding runs on the tracking thread, where a slower preset would make a camera drop frames."""


class VideoRecorder:
    """Creates the file at the first frame, whose size it keeps."""

    def __init__(self, path: Path, source: Source, subject: str = "--save") -> None:
        """`subject` is what an error message calls `path`."""
        if path.suffix.lower() not in VIDEO_SUFFIXES:
            raise UsageError(f"{subject} must end in {', '.join(VIDEO_SUFFIXES)}, got {path}.")
        if source.kind is SourceKind.FILE and path.exists() and path.samefile(source.address):
            raise UsageError(f"{subject} must not be the source, got {path}.")
        check_writable(subject, path, is_directory=False)
        self._path = path
        self._container: OutputContainer | None = None
        self._start_time_s = 0.0
        self._last_timestamp = -1

    def write_frame(self, frame_result: FrameResult) -> None:
        """A frame that is not later than the previous one is skipped."""
        frame = frame_result.frame
        if self._container is None:
            self._start_time_s = frame.time_s  # A camera's clock includes the time it took to open.
        timestamp = round((frame.time_s - self._start_time_s) / TIME_BASE)
        if timestamp <= self._last_timestamp:
            return
        self._last_timestamp = timestamp
        objects = [(tracked.box, tracked.result) for tracked in frame_result.objects]
        annotated = draw_objects(frame.bgr, objects, bgr=True)
        video_frame = av.VideoFrame.from_ndarray(annotated, format="bgr24")
        video_frame.pts, video_frame.time_base = timestamp, TIME_BASE
        with self._translate_errors():
            container = self._container = self._container or self._open_container(video_frame)
            container.mux(container.streams.video[0].encode(video_frame))

    def close(self) -> None:
        if container := self._container:
            with self._translate_errors(), container:
                container.mux(container.streams.video[0].encode())

    def _open_container(self, video_frame: av.VideoFrame) -> OutputContainer:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # FFmpeg would read a relative name with a colon as a URL.
        container = av.open(str(self._path.absolute()), "w")
        stream = container.add_stream("h264", options=ENCODER_OPTIONS)
        # Chroma subsampling needs even sides.
        codec_context = stream.codec_context
        codec_context.width, codec_context.height = (
            side_px + side_px % 2 for side_px in (video_frame.width, video_frame.height)
        )
        codec_context.time_base = TIME_BASE
        return container

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise SortsightError(f"Cannot write {self._path}: {error.strerror}.") from error
