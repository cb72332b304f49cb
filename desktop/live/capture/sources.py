"""Frame sources: cameras, video files and network streams, and the parsing of their addresses."""

import os
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.errors import SortsightError, UsageError
from desktop.live.capture.cameras import find_cameras

STREAM_SCHEMES = ("http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "tcp", "udp")
MAX_CAMERA_INDEX_DIGITS = 3
"""A longer number is parsed as a file name."""


class SourceError(SortsightError):
    """A source that cannot be opened or that returns no frame."""


class SourceKind(StrEnum):
    CAMERA = "camera"
    FILE = "file"
    STREAM = "stream"


@dataclass(frozen=True)
class Source:
    kind: SourceKind
    name: str
    """Contains no credentials, so it is safe to display and to log."""
    address: str = field(repr=False)
    """Valid input for `parse_source`. A stream's address may contain a password."""


@dataclass(frozen=True, slots=True)
class Frame:
    bgr: ImageArray
    """Shape (height, width, 3). Shared between threads: never modify it."""
    time_s: float
    """A video's presentation timestamp, or the time since a live source was first opened."""
    segment_index: int = 0
    """Changes where a seek has broken the sequence of frames."""
    is_preroll: bool = False
    """Precedes a seek's target. It initializes the tracker, and must produce no event."""


def list_cameras() -> list[Source]:
    """Enumerate the connected cameras without opening them."""
    return [Source(SourceKind.CAMERA, name, str(index)) for index, name in find_cameras().items()]


def redact_url(url: str) -> str:
    """Keep only scheme, host and port: cameras also take passwords in the path and the query."""
    scheme, _, remainder = url.partition("://")
    user_info, _, after_user_info = remainder.rpartition("@")
    host = after_user_info.partition("/")[0].partition("?")[0]
    # An @ after a / or a ? may be part of a password, and so may the text that follows it.
    is_ambiguous = set(user_info) & set("/?")
    return f"{scheme.lower()}://{'…' if is_ambiguous else host}"


def parse_source(text: str) -> Source:
    """Parse a camera index, a camera device path, a video file path or a stream URL."""
    text = text.strip()
    if text.isascii() and text.isdigit() and len(text) <= MAX_CAMERA_INDEX_DIGITS:
        index = str(int(text))
        matching_cameras = (camera for camera in list_cameras() if camera.address == index)
        return next(matching_cameras, Source(SourceKind.CAMERA, f"Camera {index}", index))
    if "://" in text:
        return _parse_stream_url(text)
    if text.startswith(("/dev/video", "/dev/v4l/")):
        return Source(SourceKind.CAMERA, text, text)
    return _parse_video_path(text)


def _parse_stream_url(url: str) -> Source:
    scheme, _, remainder = url.partition("://")
    if scheme.lower() == "srt":
        raise UsageError(
            f"{redact_url(url)}: SRT is not supported, because OpenCV is built without it. Relay "
            "it with `ffmpeg -i URL -c copy -f mpegts udp://127.0.0.1:5000`, and open that address."
        )
    if scheme.lower() not in STREAM_SCHEMES or not remainder.strip("/"):
        raise UsageError(
            f"{redact_url(url)} is not a stream URL. "
            "Use one such as rtsp://camera.local/stream or http://camera.local/video."
        )
    return Source(SourceKind.STREAM, redact_url(url), f"{scheme.lower()}://{remainder}")


def _parse_video_path(text: str) -> Source:
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)
    if not path.is_file():
        # The text may be a stream URL without its scheme: user:password@host.
        user_info, _, after_user_info = text.rpartition("@")
        redacted_text = after_user_info if ":" in user_info else text
        raise UsageError(
            f"There is no video file {redacted_text}. "
            "The source must be a camera index (0 is the first), a video file or a stream URL."
        )
    return Source(SourceKind.FILE, path.name, str(path.absolute()))
