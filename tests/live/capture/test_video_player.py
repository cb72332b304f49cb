import time

import pytest

from desktop.live.capture.frame_grabber import CaptureState, FrameGrabber
from desktop.live.capture.sources import parse_source
from desktop.live.capture.video_player import MAX_QUEUE_DURATION_S, PREROLL_S
from tests.helpers.videos import FPS, FRAME_COUNT, write_video
from tests.helpers.waiting import TIMEOUT_S, wait_until


@pytest.fixture
def grabber(tmp_path):
    """A paused video of 6 s with a subscriber, who has consumed the first frame."""
    grabber = FrameGrabber(parse_source(str(write_video(tmp_path / "video.mp4", "libx264"))))
    grabber.player.set_paused(True)
    grabber.player.set_subscribed(True)
    consume_until(grabber, 0.0)
    yield grabber
    assert grabber.stop(TIMEOUT_S)


def consume_until(grabber, time_s):
    frames = []

    def consume_next_frame():
        grabber.player.consume_frame(frames.append, 0.01)
        return frames and frames[-1].time_s == pytest.approx(time_s)

    wait_until(consume_next_frame)
    return frames


def list_frame_indexes(frames):
    return [round(frame.time_s * FPS) for frame in frames]


def test_paused_video_delivers_nothing_and_resumes_without_gap(grabber):
    grabber.player.consume_frame(pytest.fail, 0.3)
    assert grabber.latest_frame.time_s == 0
    grabber.player.set_paused(False)
    assert list_frame_indexes(consume_until(grabber, 0.3)) == [1, 2, 3]


def test_seek_displays_target_and_delivers_what_precedes_it_as_preroll(grabber):
    grabber.player.seek(3.95)
    wait_until(lambda: grabber.latest_frame.time_s == 4.0)
    preroll_frames = consume_until(grabber, 4.0)
    assert list_frame_indexes(preroll_frames) == list(range(round((4 - PREROLL_S) * FPS), 41))
    assert all(frame.is_preroll for frame in preroll_frames)
    grabber.player.set_paused(False)
    [frame] = consume_until(grabber, 4.1)
    assert not frame.is_preroll


def test_only_short_forward_seek_continues_the_segment(grabber):
    def seek_and_consume(position_s):
        grabber.player.seek(position_s)
        return consume_until(grabber, position_s)

    first_frames, short_frames = seek_and_consume(0.5), seek_and_consume(1.0)
    assert list_frame_indexes(short_frames) == [6, 7, 8, 9, 10]
    frame_lists = [first_frames, short_frames, seek_and_consume(5.0), seek_and_consume(4.9)]
    indexes = [frames[0].segment_index for frames in frame_lists]
    assert indexes[0] == indexes[1] < indexes[2] < indexes[3]


def test_seek_past_the_end_shows_last_frame_and_video_can_be_rewound(grabber):
    grabber.player.seek(99)
    assert all(frame.is_preroll for frame in consume_until(grabber, (FRAME_COUNT - 1) / FPS))
    wait_until(lambda: grabber.status.state is CaptureState.ENDED)
    assert list_frame_indexes([grabber.latest_frame]) == [FRAME_COUNT - 1]
    grabber.player.seek(-5)
    [frame] = consume_until(grabber, 0.0)
    assert not frame.is_preroll
    assert grabber.status.state is CaptureState.LIVE


def test_playback_waits_for_slow_subscriber(grabber):
    grabber.player.set_paused(False)
    wait_until(lambda: grabber.latest_frame.time_s >= MAX_QUEUE_DURATION_S)
    time.sleep(5 / FPS)
    assert grabber.latest_frame.time_s < MAX_QUEUE_DURATION_S + 3 / FPS
    assert list_frame_indexes(consume_until(grabber, 1.2)) == list(range(1, 13))
