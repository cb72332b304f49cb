"""Counts on generated belts, from noisy true boxes."""

import math
from dataclasses import replace

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchmarks.scenes import Belt
from desktop.live.region import Region
from tests.helpers.tracking import find_source_object, list_events, process_scene

SIZE_PX = (256, 144)
MAX_LATENCY_S = 0.7

# Shrinking a failure would render hundreds of videos.
belt_settings = settings(max_examples=20, phases=[Phase.generate])
seeds = st.integers(0, 1000)
belts = st.builds(
    Belt,
    item_count=st.just(4),
    lane_count=st.integers(1, 2),
    speed=st.floats(0.4, 2.0),
    direction_degrees=st.sampled_from([0, 90, 180, 270, 30, 135, 200, 305]),
    item_size=st.floats(0.15, 0.28),
    spacing=st.floats(0.45, 1.0),
    is_staggered=st.booleans(),
)


def assert_each_item_counted_once(scene, events):
    items = [find_source_object(scene, event) for event in events]
    assert sorted(map(scene.objects.index, items)) == list(range(len(scene.objects)))
    assert [event.category for event in events] == [item.label for item in items]


def is_wholly_visible(box):
    return min(box.corners) >= 0 and max(box.corners) <= 1


@belt_settings
@given(belts, st.sampled_from([10, 15, 30, 60]), st.floats(0.6, 1.15), seeds)
def test_each_item_is_counted_once_in_view_and_in_time(classifier, belt, fps, gain, seed):
    scene = replace(belt.create_scene(SIZE_PX, seed), fps=fps, get_gain=lambda _: gain)
    events = list_events(process_scene(scene, classifier))
    assert_each_item_counted_once(scene, events)
    for event in events:
        item = find_source_object(scene, event)
        assert all(0 < coordinate < 1 for coordinate in item.trajectory(event.position_s))
        earlier_times_s = np.arange(0, event.position_s - MAX_LATENCY_S, 1 / fps)
        assert not any(is_wholly_visible(scene.get_box(item, time_s)) for time_s in earlier_times_s)


@belt_settings
@given(belts, seeds)
def test_missed_and_false_detections_and_swinging_light_change_no_count(classifier, belt, seed):
    belt = replace(belt, speed=belt.speed / 2)
    scene = replace(
        belt.create_scene(SIZE_PX, seed),
        fps=15,
        noise_std=12,
        get_gain=lambda time_s: 0.9 + 0.2 * math.sin(4 * time_s),
    )
    events = list_events(process_scene(scene, classifier, error_rate=0.08))
    assert_each_item_counted_once(scene, events)


@belt_settings
@given(belts, st.floats(0.3, 2.0), st.floats(0.2, 2.5), seeds)
def test_belt_that_stops_and_starts_counts_each_item_once(classifier, belt, start_s, pause_s, seed):
    restart_s = start_s + pause_s
    pauses_s = [(start_s, restart_s), (restart_s + 0.6, restart_s + 1.2)]
    scene = replace(belt, pauses_s=pauses_s).create_scene(SIZE_PX, seed)
    assert_each_item_counted_once(scene, list_events(process_scene(scene, classifier)))


def test_region_counts_only_its_lane(classifier):
    scene = Belt(item_count=6, lane_count=2).create_scene(SIZE_PX)
    events = list_events(process_scene(scene, classifier, Region(0.2, 0.5, 0.6, 0.4)))
    assert [find_source_object(scene, event) for event in events] == scene.objects[1::2]


def test_region_narrower_than_items_counts_each_once(classifier):
    scene = Belt(item_size=0.4, spacing=0.9).create_scene(SIZE_PX)
    events = list_events(process_scene(scene, classifier, Region(0.45, 0.2, 0.1, 0.6)))
    assert_each_item_counted_once(scene, events)
