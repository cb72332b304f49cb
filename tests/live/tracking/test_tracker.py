"""The tracker alone, on exact boxes and without pixels."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.inference.boxes import Box, ScoredBox
from desktop.live.tracking.tracker import Tracker

FPS = 20


def make_detection(x, y=0.4, score=0.8):
    """A box with sides of 0.1, clipped at the left border."""
    return ScoredBox(Box.from_corners(max(x, 0), y, x + 0.1, y + 0.1), score)


def run_tracker(detections_by_frame):
    tracker = Tracker(score_threshold=0.5)
    for index, detections in enumerate(detections_by_frame):
        tracker.update(detections, index / FPS)
    return tracker.tracks


def test_velocity_is_right_while_object_enters():
    [track] = run_tracker([make_detection(-0.08 + 0.01 * index)] for index in range(6))
    assert track.velocity == pytest.approx((0.01 * FPS, 0))


def test_weak_detection_continues_track_and_starts_none():
    weak_frames = [[make_detection(0.2, score=0.3), make_detection(0.7, score=0.3)]] * 100
    [track] = run_tracker([[make_detection(0.2)]] * 3 + weak_frames)
    assert (track.track_id, track.is_visible) == (1, True)


@pytest.mark.parametrize(("step", "expected"), [(0, False), (0.02, True)])
def test_slightly_weak_detections_confirm_only_a_traveling_track(step, expected):
    [track] = run_tracker([make_detection(0.2 + step * index, score=0.45)] for index in range(20))
    assert track.is_confirmed == expected


def test_objects_that_cross_keep_their_ids():
    first, second = run_tracker(
        [make_detection(0.1 + 0.03 * index), make_detection(0.8 - 0.03 * index, 0.42)]
        for index in range(22)
    )
    assert (first.track_id, first.box.x) == (1, pytest.approx(0.73))
    assert (second.track_id, second.box.x) == (2, pytest.approx(0.17))


def test_hidden_object_is_found_where_its_velocity_predicts():
    [track] = run_tracker(
        [] if 6 <= index < 26 else [make_detection(0.1 + 0.02 * index)] for index in range(30)
    )
    assert track.track_id == 1


coordinates = st.floats(0, 0.9)
detections = st.builds(make_detection, coordinates, coordinates, st.floats(0, 1))


@given(st.lists(st.lists(detections, max_size=4), max_size=15))
def test_every_track_expires_in_an_empty_view(detections_by_frame):
    assert run_tracker(detections_by_frame + [[]] * 4 * FPS) == []
