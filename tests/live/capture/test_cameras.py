import sys
import threading
import time
from itertools import count, repeat
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from desktop.live.capture import cameras, frame_grabber, live_capture
from desktop.live.capture.frame_grabber import CaptureState, FrameGrabber
from desktop.live.capture.live_capture import read_live_images
from desktop.live.capture.sources import Source, SourceError, SourceKind, list_cameras
from tests.helpers.waiting import TIMEOUT_S, wait_until

CAMERA = Source(SourceKind.CAMERA, "Webcam", "0")
UNFILLED_FRAME = (False, np.zeros((4, 4, 3), np.uint8))


class FakeCapture:
    """`retrieve` returns or raises each of `results` in turn, and then fails."""

    def __init__(self, results, timestamps_ms):
        self._results, self._timestamps_ms = results, timestamps_ms

    def isOpened(self):
        return True

    def set(self, *_):
        return True

    def get(self, _):
        return next(self._timestamps_ms)

    def grab(self):
        return True

    def retrieve(self):
        result = next(self._results, (False, None))
        if isinstance(result, Exception):
            raise result
        return result

    def release(self):
        pass


def make_result(level):
    return True, np.full((4, 4, 3), level, np.uint8)


@pytest.fixture
def connect_camera(monkeypatch):
    def connect(results, timestamps_ms=None):
        capture = FakeCapture(iter(results), timestamps_ms or repeat(0.0))
        monkeypatch.setattr(cv2, "VideoCapture", lambda *_: capture)

    return connect


@pytest.fixture
def start_grabber(monkeypatch):
    monkeypatch.setattr(frame_grabber, "RECONNECT_INTERVAL_S", 0.05)
    grabbers = []

    def start():
        grabbers.append(FrameGrabber(CAMERA))
        return grabbers[-1]

    yield start
    assert all(grabber.stop(TIMEOUT_S) for grabber in grabbers)


def read_levels_until_error(expected_message, previous_image=None):
    levels = []
    with pytest.raises(SourceError, match=expected_message):
        for image in read_live_images(CAMERA, threading.Event(), previous_image):
            levels.append(image[0, 0, 0])
    return levels


@pytest.mark.parametrize(
    ("names", "expected_addresses"),
    [
        ({10: "C920", 2: "Studio Display Camera", 0: "FaceTime"}, ["0", "2", "10"]),
        ({2: "Integrated Camera: Integrated I", 0: "Integrated Camera: Integrated C"}, ["0"]),
        ({0: "HP IR Camera: HP IR Camera", 2: "HP HD Camera: HP HD Camera"}, ["2"]),
        ({14: "bcm2835-isp-capture0", 0: "unicam-image", 1: "C270"}, ["1"]),
        ({20: "pispbe-output0", 1: "rp1-cfe-embedded", 0: "rp1-cfe-csi2_ch0"}, ["0"]),
        ({0: "Intel IPU6 ISYS Capture 0", 32: "USB IR Camera"}, ["32"]),
    ],
)
def test_cameras_are_sorted_and_unusable_nodes_omitted(monkeypatch, names, expected_addresses):
    nodes = [SimpleNamespace(index=index, name=name) for index, name in names.items()]
    monkeypatch.setattr(cameras, "enumerate_cameras", lambda _: nodes)
    assert [camera.address for camera in list_cameras()] == expected_addresses


def test_empty_buffer_and_unfilled_frame_are_skipped(connect_camera):
    connect_camera([make_result(1), cv2.error("!buf.empty()"), UNFILLED_FRAME, make_result(2)])
    assert read_levels_until_error("stopped sending") == [1, 2]


def test_camera_without_frames_points_to_rpicam_vid(connect_camera, monkeypatch):
    monkeypatch.setattr(live_capture, "CAMERA_BACKEND", cv2.CAP_V4L2)
    connect_camera([])
    assert read_levels_until_error("sends no frames.*rpicam-vid") == []


def test_repeated_buffer_is_not_delivered_even_after_reopening(connect_camera, monkeypatch):
    monkeypatch.setattr(live_capture, "FREEZE_TIMEOUT_S", 0.05)
    connect_camera(repeat(make_result(1)), repeat(40.0))
    assert read_levels_until_error("stopped sending") == [1]
    monkeypatch.setattr(live_capture, "OPEN_TIMEOUT_MS", 50)
    assert read_levels_until_error("stopped sending", make_result(1)[1]) == []


def test_identical_frames_with_new_timestamps_are_delivered(connect_camera):
    connect_camera([make_result(1)] * 3, count(step=33.0))
    assert read_levels_until_error("stopped sending") == [1, 1, 1]


def test_unexpected_exception_is_reported_and_camera_is_reopened(connect_camera, start_grabber):
    connect_camera(repeat(MemoryError()))
    grabber = start_grabber()
    wait_until(lambda: "MemoryError" in grabber.status.message)
    assert grabber.status.state is CaptureState.DOWN
    connect_camera([make_result(1)])
    assert grabber.wait_for_frame(None, TIMEOUT_S)


def test_driver_that_never_returns_is_reported(start_grabber, monkeypatch):
    release_event = threading.Event()
    monkeypatch.setattr(frame_grabber, "OPENING_TIMEOUT_S", 0.05)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: release_event.wait(TIMEOUT_S))
    grabber = start_grabber()
    wait_until(lambda: grabber.status.state is CaptureState.DOWN)
    assert "does not respond" in grabber.status.message
    release_event.set()


def test_macos_permission_is_requested_on_main_thread_before_opening(
    connect_camera, start_grabber, monkeypatch
):
    request_threads, authorization = [], SimpleNamespace(status=0)
    device_class = SimpleNamespace(
        authorizationStatusForMediaType_=lambda _: authorization.status,
        requestAccessForMediaType_completionHandler_=lambda *_: request_threads.append(
            threading.current_thread()
        ),
    )
    framework = SimpleNamespace(AVCaptureDevice=device_class, AVMediaTypeVideo="vide")
    monkeypatch.setitem(sys.modules, "AVFoundation", framework)
    monkeypatch.setattr(cameras, "CAMERA_BACKEND", cv2.CAP_AVFOUNDATION)
    connect_camera([make_result(1)])
    grabber = start_grabber()
    time.sleep(0.2)
    assert request_threads == [threading.main_thread()]
    assert grabber.status.state is CaptureState.OPENING
    authorization.status = 3
    assert grabber.wait_for_frame(None, TIMEOUT_S)
