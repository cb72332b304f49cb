"""Decoding of video files, with the detection of corrupt and truncated ones.

Uses PyAV, because OpenCV hides FFmpeg's error reports and the frame rate of a raw bitstream.
Through it, a damaged file cannot be told from one with a variable frame rate.
"""

import logging
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import av.logging
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from desktop.live.capture.sources import Frame, Source, SourceError

DEFAULT_FPS = 25
"""FFmpeg's assumption for a file that states no frame rate."""
RAW_FORMATS = frozenset({"h264", "hevc", "mjpeg", "jpeg_pipe"})
"""Bitstreams without a container. Only the codec's own headers can state their frame rate."""
TEXT_FORMAT = "tty"
"""The demuxer with which FFmpeg renders a text file as a video."""
CONTAINER_OPTIONS = {"fflags": "+sortdts"}
"""Reads an AVI file by its index, which keeps the timestamps right after a damaged stretch."""
UNKNOWN_RIFF_SIZE = 0xFFFFFFFF
"""In an AVI file that was written to a pipe."""
LOGGING_DEMUXERS = frozenset({"matroska,webm", "asf", "flv"})
"""These report skipped or missing data only in the log. Others also log harmless errors."""
SEEK_MARGINS_S = (0, 2, 8, 32)
"""Tried in turn. In a container without an index, a seek lands between two keyframes."""

av.logging.set_level(av.logging.ERROR)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").setLevel(logging.CRITICAL + 1)


class DamagedVideoError(SourceError):
    """Raised after the last readable frame of a video that is corrupt or truncated."""


def read_duration_s(source: Source) -> float | None:
    """Return the duration that the header states, which may be wrong. A raw bitstream has none."""
    container, stream = _open_container(source)
    with container:
        if container.format.name in RAW_FORMATS:
            return None
        if stream.duration and stream.time_base:
            return stream.duration * float(stream.time_base)
        return container.duration / av.time_base if container.duration else None


def read_video(
    source: Source, on_warning: Callable[[str], object], start_s: float = 0.0
) -> Generator[Frame]:
    """Yield every readable frame from `start_s`, at decoding speed and by increasing `time_s`."""
    decoder = _Decoder(source, start_s)
    with decoder.container, ThreadPoolExecutor(1, "sortsight-decoder") as executor:
        if not decoder.fps:
            on_warning(
                f"{source.name} states no frame rate, so {DEFAULT_FPS} fps is assumed. To set "
                "another, convert it: ffmpeg -r FPS -i INPUT -c copy OUTPUT.mkv"
            )
        frames = decoder.generate_frames()
        future = executor.submit(next, frames, None)
        while frame := future.result():
            future = executor.submit(next, frames, None)  # Decoded while the caller has `frame`.
            yield frame
    if decoder.last_time_s is None:
        if start_s:  # Past the end.
            return
        raise SourceError(f"{source.name} has no frames. It is corrupt, or is not a video.")
    if decoder.first_error_time_s is not None:
        raise DamagedVideoError(
            f"{source.name} is damaged or cut short after {decoder.first_error_time_s:.1f} s, "
            f"so items may be missing. Its readable frames end at {decoder.last_time_s:.1f} s."
        )


def _open_container(source: Source) -> tuple[InputContainer, av.VideoStream]:
    error = SourceError(f"Cannot open {source.name}. It is corrupt, or is not a video.")
    try:
        container = av.open(source.address, container_options=CONTAINER_OPTIONS)
    except PermissionError:
        raise SourceError(f"Cannot open {source.name}. Permission denied.") from None
    except av.FFmpegError:
        raise error from None
    stream = container.streams.best("video")
    is_text = container.format.name == TEXT_FORMAT
    if is_text or not isinstance(stream, av.VideoStream) or not stream.codec_context:
        container.close()
        raise error
    return container, stream


def _is_truncated_avi(container: InputContainer) -> bool:
    """An AVI file's index is at its end, so only its RIFF size shows a cut between two frames."""
    if container.format.name != "avi":
        return False
    with Path(container.name).open("rb") as file:
        riff_size = int.from_bytes(file.read(8)[4:], "little")
    return (container.size or 0) < riff_size < UNKNOWN_RIFF_SIZE


class _Decoder:
    """Skips what cannot be decoded, and records where that first happened.

    The header's duration and frame count are not evidence: healthy files often have wrong ones.
    """

    def __init__(self, source: Source, start_s: float) -> None:
        self._start_s = start_s
        self.last_time_s: Fraction | None = None
        """Exact, so that the same frames have the same times in any container."""
        self.first_error_time_s: Fraction | None = None
        with self._record_logged_errors():  # Opening reads ahead.
            self.container, stream = _open_container(source)
        self._stream, self._codec = stream, stream.codec_context
        # With more threads, FFmpeg flags corrupt frames unreliably and reports errors late:
        # four frame threads missed 4 of 47 damaged H.264 files that one thread reported.
        self._codec.thread_count = 1
        # Otherwise the H.265 decoder drops a frame whose reference is missing, without an error.
        self._codec.options = {"flags": "+output_corrupt"}
        self._is_raw = self.container.format.name in RAW_FORMATS
        self.fps = self._codec.framerate if self._is_raw else stream.guessed_rate

    def generate_frames(self) -> Iterator[Frame]:
        reformatter = VideoReformatter()
        for video_frame in self._decode_packets():
            if not video_frame.is_corrupt:
                self.last_time_s = self._compute_time_s(video_frame)
                if float(self.last_time_s) < self._start_s:
                    continue
                bgr_frame = reformatter.reformat(video_frame, format="bgr24").to_ndarray()
                upright_frame = np.rot90(bgr_frame, round(video_frame.rotation / 90))
                yield Frame(np.ascontiguousarray(upright_frame), float(self.last_time_s))
            elif self.last_time_s is not None:
                self._record_error()

    def _decode_packets(self) -> Iterator[av.VideoFrame]:
        has_keyframe = False
        for packet in self._generate_packets():
            has_keyframe = has_keyframe or packet is None or packet.is_keyframe
            try:
                yield from self._codec.decode(packet)
            except av.FFmpegError:
                # A recording of a live stream starts between keyframes, which is not damage.
                if has_keyframe:
                    self._record_error()

    def _generate_packets(self) -> Iterator[av.Packet[Any] | None]:
        """Yield the video packets, and then None, which drains the decoder."""
        packets, packet_count = self._demux_from_start(), 0
        while (packet := self._read_packet(packets)) is not None:
            packet_count += bool(packet.size) or packet.dts is not None
            if packet.is_corrupt:
                self._record_error()
            if packet.size:
                yield packet
        yield None
        lacks_packets = not self._start_s and packet_count < len(self._stream.index_entries)
        if lacks_packets or _is_truncated_avi(self.container):
            self._record_error()

    def _demux_from_start(self) -> Iterator[av.Packet[Any]]:
        """Return the packets from the last keyframe before `_start_s`, or else all of them."""
        stream = self._stream
        if not self._start_s or self._is_raw or not stream.time_base:
            return self.container.demux(stream)
        ticks_per_s, first_tick = 1 / float(stream.time_base), stream.start_time or 0
        start_tick = first_tick + round(self._start_s * ticks_per_s)
        for margin_s in SEEK_MARGINS_S:
            with suppress(av.FFmpegError):
                tick = max(start_tick - round(margin_s * ticks_per_s), first_tick)
                self.container.seek(tick, stream=stream)
                packets = self.container.demux(stream)
                keyframe = next((packet for packet in packets if packet.is_keyframe), None)
                if keyframe is not None and (keyframe.pts or keyframe.dts or 0) <= start_tick:
                    return chain([keyframe], packets)
        with suppress(av.FFmpegError):
            self.container.seek(0, stream=stream)
        return self.container.demux(stream)

    def _read_packet(self, packets: Iterator[av.Packet[Any]]) -> av.Packet[Any] | None:
        try:
            with self._record_logged_errors():
                return next(packets, None)
        except av.FFmpegError:
            self._record_error()
            return None

    def _compute_time_s(self, video_frame: av.VideoFrame) -> Fraction:
        timestamp_s, time_base = Fraction(0), self._stream.time_base
        if not self._is_raw and video_frame.pts is not None and time_base:
            tick_count = video_frame.pts - (self._stream.start_time or 0)
            timestamp_s = Fraction(tick_count * time_base.numerator, time_base.denominator)
        if self.last_time_s is None:
            return max(timestamp_s, Fraction(0))
        if timestamp_s > self.last_time_s:
            return timestamp_s
        fps = self.fps or DEFAULT_FPS
        return self.last_time_s + Fraction(fps.denominator, fps.numerator)

    @contextmanager
    def _record_logged_errors(self) -> Iterator[None]:
        with av.logging.Capture() as log_records:
            yield
        if any(name in LOGGING_DEMUXERS for _, name, _ in log_records):
            self._record_error()

    def _record_error(self) -> None:
        """What precedes `_start_s` is not read, and may refer to frames that a seek skipped."""
        if self.first_error_time_s is None and (self.last_time_s or 0) >= self._start_s:
            self.first_error_time_s = self.last_time_s or Fraction(0)
