"""The pipeline's cost, its threads, its per-frame result and its reference times."""

import gc
import math
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.scenes import Belt, Scene
from desktop.engine import Classifier
from desktop.engine.inference.detector import Detector
from desktop.live.region import Region
from desktop.live.tracking import frame_processor
from desktop.live.tracking.track import Track
from tests.helpers.tracking import (
    detect_events,
    list_events,
    make_object,
    make_resting_object,
    process_scene,
)
from tests.helpers.waiting import TIMEOUT_S, wait_until

SIZE_PX = (256, 144)


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)

    def record_call(*args, **kwargs):
        calls.append(name)
        return function(*args, **kwargs)

    monkeypatch.setattr(owner, name, record_call)
    return calls


@pytest.mark.parametrize(("color_name", "expected_call_count"), [("red", 1), ("yellow", 2)])
def test_item_takes_one_or_two_inferences(classifier, monkeypatch, color_name, expected_call_count):
    calls = count_calls(monkeypatch, Classifier, "run_inference")
    process_scene(Scene([make_object(color_name, (0, -0.1, 0.5), (4, 1.1, 0.5))], 4), classifier)
    assert len(calls) == expected_call_count


@pytest.mark.parametrize("mode", ["items", "gestures", "scene"])
def test_still_scene_needs_no_further_inference(classifier, monkeypatch, mode):
    frames = Scene([make_resting_object("red", 0, 9)], 8).generate_frames()
    detector_calls = count_calls(monkeypatch, Detector, "detect")
    classifier_calls = count_calls(monkeypatch, Classifier, "run_inference")
    detect_events(frames, classifier, mode=mode)
    assert len(detector_calls) <= 3
    assert len(classifier_calls) <= 2


def test_video_gives_the_same_events_each_time(classifier):
    scene = Belt(item_count=3).create_scene(SIZE_PX)
    first, second = (
        [event.to_dict() | {"time": ""} for event in detect_events(frames, classifier)]
        for frames in (scene.generate_frames(), scene.generate_frames())
    )
    assert first == second != []


def test_tracking_continues_while_classifier_is_blocked(classifier, monkeypatch):
    scene = Belt(item_count=3).create_scene(SIZE_PX)
    release_event, run_inference, outputs = threading.Event(), Classifier.run_inference, []

    def run_when_released(*args, **kwargs):
        assert release_event.wait(TIMEOUT_S)
        outputs.append(run_inference(*args, **kwargs))
        return outputs[-1]

    def generate_frames():
        *frames, last_frame = replace(scene, duration_s=scene.duration_s + 1).generate_frames()
        yield from frames
        release_event.set()
        wait_until(lambda: len(outputs) == 3)
        for _ in range(100):
            yield last_frame
            release_event.clear()
            release_event.wait(0.005)

    monkeypatch.setattr(Classifier, "run_inference", run_when_released)
    results = process_scene(scene, classifier, frames=generate_frames(), is_blocking=False)
    labels = [event.category for event in list_events(results)]
    assert labels == [item.label for item in scene.objects]


def test_each_frame_has_the_objects_current_box_and_velocity(classifier):
    item = make_object("red", (0, -0.1, 0.5), (3, 1.1, 0.5))
    scene = Scene([item], 3)
    for result in process_scene(scene, classifier, Region(0.2, 0.2, 0.7, 0.6))[40:60]:
        [tracked] = result.objects
        assert tracked.box == pytest.approx(scene.get_box(item, result.frame.time_s), abs=0.04)
        assert tracked.velocity == pytest.approx((0.4, 0), abs=0.1)
        assert tracked.result.label == "red"


def test_departed_tracks_are_released(classifier):
    scene, track_counts = Belt(item_count=40, speed=2).create_scene(SIZE_PX), []

    def generate_frames():
        yield from scene.generate_frames()
        gc.collect()
        track_counts.append(sum(type(instance) is Track for instance in gc.get_objects()))

    assert len(list_events(process_scene(scene, classifier, frames=generate_frames()))) == 40
    assert track_counts[0] <= 3


def find_reference_time_s(scene, classifier, *arguments):
    """Return the only event's reference time, with the video's clock as the monotonic one."""
    clock = SimpleNamespace(time_s=0.0, monotonic=lambda: clock.time_s)

    def generate_frames():
        for frame in scene.generate_frames():
            clock.time_s = frame.time_s
            yield frame

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(frame_processor, "time", clock)
        [event] = list_events(
            process_scene(scene, classifier, *arguments, frames=generate_frames())
        )
    return event.reference_time.monotonic_time_s, event.position_s


@settings(max_examples=15)
@given(st.floats(0.3, 3), st.sampled_from([0, 90, 180, 225]), st.sampled_from([15, 30]))
def test_reference_time_is_when_item_passes_middle(classifier, speed, direction_degrees, fps):
    belt = Belt(item_count=1, speed=speed, direction_degrees=direction_degrees)
    scene = replace(belt.create_scene(SIZE_PX), fps=fps)
    reference_time_s, _ = find_reference_time_s(scene, classifier)
    assert math.isclose(reference_time_s, scene.duration_s / 2, abs_tol=0.02 + 0.02 / speed)


def test_reference_time_follows_regions_middle_and_belts_pause(classifier):
    item = make_object("red", (0, -0.1, 0.5), (2, 0.5, 0.5), (4, 0.5, 0.5), (6, 1.1, 0.5))
    reference_time_s, _ = find_reference_time_s(
        Scene([item], 6), classifier, Region(0.3, 0, 0.7, 1)
    )
    assert reference_time_s == pytest.approx(4.5, abs=0.15)


def test_reference_time_of_item_at_rest_is_its_event(classifier):
    item = make_object("red", (1, 0.3, 0.5), (3, 0.3, 0.5), (3.5, -0.2, 0.5))
    reference_time_s, position_s = find_reference_time_s(Scene([item], 4), classifier)
    assert reference_time_s == position_s
