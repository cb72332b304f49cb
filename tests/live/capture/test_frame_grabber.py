import ssl
import time
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pytest

from desktop.live.capture import frame_grabber, live_capture
from desktop.live.capture.frame_grabber import CaptureState, FrameGrabber
from desktop.live.capture.sources import parse_source
from tests.helpers.loopback import MjpegServer, create_tls_files
from tests.helpers.scenes import SyntheticVideo, draw_item, make_plain_background
from tests.helpers.waiting import TIMEOUT_S, wait_until


@pytest.fixture(autouse=True)
def short_reconnect_interval(monkeypatch):
    monkeypatch.setattr(frame_grabber, "RECONNECT_INTERVAL_S", 0.05)


@contextmanager
def start_grabber(address):
    grabber = FrameGrabber(parse_source(str(address)))
    try:
        yield grabber
    finally:
        assert grabber.stop(TIMEOUT_S)


def test_stream_reconnects_after_outage():
    with MjpegServer() as server, start_grabber(server.url) as grabber:
        wait_until(lambda: grabber.status.state is CaptureState.LIVE)
        server.is_offline = True
        wait_until(lambda: grabber.status.state is CaptureState.DOWN)
        previous_frame = grabber.latest_frame
        server.image, server.is_offline = draw_item(make_plain_background(), "red"), False
        frame = grabber.wait_for_frame(previous_frame, TIMEOUT_S)
        assert frame.time_s > previous_frame.time_s
        assert frame.bgr[72, 70, 2] > 200


def test_identical_stream_frames_are_delivered_without_reconnection(monkeypatch):
    monkeypatch.setattr(live_capture, "FREEZE_TIMEOUT_S", 0.1)
    server = MjpegServer()
    server.has_noise = False
    with server, start_grabber(server.url) as grabber:
        frames = [grabber.wait_for_frame(None, TIMEOUT_S)]
        while frames[-1].time_s - frames[0].time_s < 0.5:
            frames.append(grabber.wait_for_frame(frames[-1], TIMEOUT_S))
        assert server.connection_count == 1
    for frame, next_frame in pairwise(frames):
        assert next_frame.time_s > frame.time_s
        assert np.array_equal(next_frame.bgr, frame.bgr)


def test_stalled_stream_is_shown_as_frozen_and_reopened(monkeypatch):
    monkeypatch.setattr(frame_grabber, "FREEZE_TIMEOUT_S", 0.2)
    monkeypatch.setattr(live_capture, "FREEZE_TIMEOUT_S", 0.2)
    monkeypatch.setattr(live_capture, "READ_TIMEOUT_MS", 1000)
    with MjpegServer() as server, start_grabber(server.url) as grabber:
        wait_until(lambda: grabber.latest_frame)
        server.is_stalled = True
        wait_until(lambda: grabber.status.state is CaptureState.FROZEN)
        wait_until(lambda: grabber.status.state is CaptureState.DOWN)
        server.is_stalled = False
        wait_until(lambda: grabber.status.state is CaptureState.LIVE)
        assert server.connection_count > 1


@pytest.mark.parametrize(
    ("host_name", "is_ca_trusted", "expected_state"),
    [
        ("localhost", True, CaptureState.LIVE),
        ("localhost", False, CaptureState.DOWN),
        ("camera.test", True, CaptureState.DOWN),
    ],
)
def test_tls_stream_is_verified_with_system_certificates(
    tmp_path, monkeypatch, host_name, is_ca_trusted, expected_state
):
    tls_files = create_tls_files(tmp_path / "tls", host_name)
    system_ca_path = (tls_files if is_ca_trusted else create_tls_files(tmp_path / "other")).ca_path
    paths = ssl.get_default_verify_paths()._replace(cafile=str(system_ca_path), capath=None)
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    monkeypatch.setenv("SSL_CERT_FILE", "")  # Restores the variable after the test.
    monkeypatch.delenv("SSL_CERT_FILE")
    with MjpegServer(tls_files) as server, start_grabber(server.url) as grabber:
        wait_until(lambda: grabber.status.state is not CaptureState.OPENING)
        assert grabber.status.state is expected_state


def test_video_plays_in_real_time_and_ends(tmp_path):
    video = SyntheticVideo(fps=20).add_still(make_plain_background(), 0.5)
    path = video.save(tmp_path / "vidéo 100%d.avi")
    start_time_s = time.monotonic()
    with start_grabber(path) as grabber:
        wait_until(lambda: grabber.status.state is CaptureState.ENDED)
    assert grabber.frame_count == 10
    assert time.monotonic() - start_time_s >= 0.44
