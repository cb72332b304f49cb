"""One connection to a camera or a network stream, through `cv2.VideoCapture`."""

import math
import os
import ssl
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from itertools import chain

import cv2
import numpy as np

from desktop.engine.common.arrays import ImageArray
from desktop.live.capture.cameras import CAMERA_BACKEND
from desktop.live.capture.sources import Source, SourceError, SourceKind

# OpenCV's and FFmpeg's log messages contain a stream's full URL, including its password.
os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"  # AV_LOG_QUIET
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

# FFmpeg's default of 30 s would delay both reconnection and shutdown.
OPEN_TIMEOUT_MS = 8000
READ_TIMEOUT_MS = 4000
FREEZE_TIMEOUT_S = 3.0
"""Time without a new frame until a live source is frozen. A 1 fps stream stays well below it."""
MAX_FAILED_READ_COUNT = 300
"""A closed source fails at once and for good. A stream that is joined or damaged between
keyframes fails until the next one, which is at most 250 frames away with x264's defaults."""
CAMERA_WIDTH_PX, CAMERA_HEIGHT_PX = 1280, 720
"""Most webcams support 720p, and a region of it still exceeds a model's input size."""
PRECHECK_ROW_STRIDE = 64
"""Sensor noise shows in a few rows, which avoids comparing most pairs of frames in full."""
TLS_PREFIXES = ("https:", "rtsps:", "rtmps:")
RIBBON_CAMERA_ADVICE = (
    " A Raspberry Pi ribbon camera works only as a stream: run `rpicam-vid -t 0 -n --codec mjpeg "
    "--listen -o tcp://127.0.0.1:8888`, and use tcp://127.0.0.1:8888 as the source."
)


def read_live_images(
    source: Source, stop_event: threading.Event, previous_image: ImageArray | None
) -> Generator[ImageArray]:
    """Yield BGR frames until `stop_event` is set. Raises `SourceError` once the source is dead.

    `previous_image` is the last frame of an earlier connection. Blocks for seconds if a camera
    is slow or a host does not respond.
    """
    capture = _open_capture(source)
    timestamp_ms, failed_read_count = math.inf, 0
    deadline_s = time.monotonic() + OPEN_TIMEOUT_MS / 1000
    try:
        while not stop_event.is_set():
            read_deadline_s = time.monotonic() + READ_TIMEOUT_MS / 1000
            image = _read_image(capture)
            if source.kind is SourceKind.STREAM and time.monotonic() >= read_deadline_s:
                image = None  # After a timeout, FFmpeg returns the stale frames that it buffered.
            if image is None:
                failed_read_count += 1
            elif source.kind is SourceKind.CAMERA:
                # A dead camera's driver may keep returning its last buffer. A virtual camera
                # repeats a still scene exactly, as a stream does, but with new timestamps.
                previous_ms, timestamp_ms = timestamp_ms, capture.get(cv2.CAP_PROP_POS_MSEC)
                if timestamp_ms <= previous_ms and _is_identical(image, previous_image):
                    image = None
            if image is not None:
                yield image
                previous_image, failed_read_count = image, 0
                deadline_s = time.monotonic() + FREEZE_TIMEOUT_S
            elif failed_read_count > MAX_FAILED_READ_COUNT or time.monotonic() > deadline_s:
                raise SourceError(_describe_failure(source, previous_image is not None))
    finally:
        capture.release()


def _read_image(capture: cv2.VideoCapture) -> ImageArray | None:
    # `read()` ignores the result of `retrieve()`, and so passes on DirectShow's unfilled frame.
    with suppress(cv2.error):  # Raised for an empty MJPG buffer.
        if capture.grab():
            is_retrieved, image = capture.retrieve()
            if is_retrieved and image is not None:
                return np.asarray(image)
    return None


def _is_identical(image: ImageArray, other_image: ImageArray | None) -> bool:
    if other_image is None:
        return False
    rows = slice(None, None, PRECHECK_ROW_STRIDE)
    return np.array_equal(image[rows], other_image[rows]) and np.array_equal(image, other_image)


def _describe_failure(source: Source, has_sent_frame: bool) -> str:
    if has_sent_frame:
        return f"{source.name} has stopped sending. Reconnecting…"
    is_linux_camera = source.kind is SourceKind.CAMERA and CAMERA_BACKEND == cv2.CAP_V4L2
    advice = RIBBON_CAMERA_ADVICE if is_linux_camera else ""
    return f"{source.name} opens but sends no frames.{advice}"


def _open_capture(source: Source) -> cv2.VideoCapture:
    if source.kind is SourceKind.CAMERA:
        capture = _open_camera(source.address)
        advice = "Check that it is plugged in, allowed, and not in use by another program."
    else:
        capture = _open_stream(source.address)
        advice = "Check the address, the login and the network."
        if source.address.startswith(TLS_PREFIXES):
            advice += " A certificate that the system does not trust needs SSL_CERT_FILE."
    if not capture.isOpened():
        raise SourceError(f"Cannot open {source.name}. {advice}")
    return capture


def _open_camera(address: str) -> cv2.VideoCapture:
    capture = cv2.VideoCapture(int(address) if address.isdigit() else address, CAMERA_BACKEND)
    # Uncompressed 720p exceeds USB 2 bandwidth at 30 fps. DirectShow needs the size set first.
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, CAMERA_WIDTH_PX)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, CAMERA_HEIGHT_PX)
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    return capture


def _open_stream(url: str) -> cv2.VideoCapture:
    _export_certificate_paths()
    properties = {
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: OPEN_TIMEOUT_MS,
        cv2.CAP_PROP_READ_TIMEOUT_MSEC: READ_TIMEOUT_MS,
        cv2.CAP_PROP_N_THREADS: 1,  # Each additional decoder thread adds one frame of latency.
    }
    return cv2.VideoCapture(url, cv2.CAP_FFMPEG, list(chain.from_iterable(properties.items())))


def _export_certificate_paths() -> None:
    """The OpenSSL in OpenCV's wheel otherwise looks for certificates in its build directory."""
    paths = ssl.get_default_verify_paths()
    if paths.cafile:
        os.environ.setdefault(paths.openssl_cafile_env, paths.cafile)
    if paths.capath:
        os.environ.setdefault(paths.openssl_capath_env, paths.capath)
