"""Items that are put down, held, hidden and taken away, from noisy true boxes."""

import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.scenes import ObjectKind, Scene, SceneObject, draw_sprite, follow_waypoints
from desktop.live.capture.sources import Frame
from desktop.live.region import Region
from tests.helpers.tracking import (
    detect_categories,
    list_events,
    make_object,
    make_resting_object,
    process_scene,
)


def make_occluder(*waypoints, size=0.7):
    return make_object("gray", *waypoints, size=size, kind=ObjectKind.OCCLUDER, is_plain=True)


def make_hand(*waypoints):
    return make_object("skin", *waypoints, size=0.25, kind=ObjectKind.HAND)


def test_items_put_down_together_get_their_own_events(classifier):
    positions = {"red": 0.3, "green": 0.5, "blue": 0.7}
    items = [make_resting_object(color, 1, 4, x) for color, x in positions.items()]
    events = list_events(process_scene(Scene(items, 4), classifier))
    centers = {event.category: event.box.x + event.box.width / 2 for event in events}
    assert centers == pytest.approx(positions, abs=0.03)
    assert len(events) == len({event.track_id for event in events}) == 3
    assert all(1 < event.position_s < 1.7 for event in events)


def test_snapshot_is_the_objects_crop(classifier):
    scene = Scene([make_resting_object("red", 0.5, 2, 0.2, is_plain=True)], 2)
    [event] = list_events(process_scene(scene, classifier))
    assert max(event.rgb_crop.shape) < scene.size_px[1] / 2
    assert (event.rgb_crop[..., 0] > 200).mean() > 0.5


@pytest.mark.parametrize("color_name", ["yellow", "gray"])
def test_unknown_or_empty_looking_item_gives_one_unsure_event(classifier, color_name):
    scene = Scene([make_resting_object(color_name, 1, 4, is_plain=True)], 5)
    [event] = list_events(process_scene(scene, classifier))
    assert event.category == "unsure"
    assert event.position_s < 1.7


def test_unknown_clutter_from_the_start_is_background(classifier):
    objects = [
        make_resting_object("yellow", 0, 9, 0.25),
        make_resting_object("red", 0, 9, 0.75),
        make_occluder((1, 0.25, 0.5), (6, 0.25, 0.5)),
    ]
    frame_results = process_scene(Scene(objects, 8, fps=15), classifier)
    assert [event.category for event in list_events(frame_results)] == ["red"]
    assert [tracked.result.label for tracked in frame_results[-1].objects] == ["red"]


def test_unknown_item_counts_once_its_belt_starts(classifier):
    item = make_object("yellow", (0, 0.3, 0.5), (2, 0.3, 0.5), (4, 1.2, 0.5))
    assert detect_categories(Scene([item], 4), classifier) == ["unsure"]


def test_clutter_is_background_after_dark_first_frames(classifier):
    scene = Scene(
        [make_resting_object("yellow", 0, 9)], 4, get_gain=lambda time_s: float(time_s > 1)
    )
    assert detect_categories(scene, classifier) == []


@pytest.mark.parametrize(("color_name", "expected"), [("red", ["red"]), ("yellow", [])])
def test_item_taken_away_gives_no_event(classifier, color_name, expected):
    item = make_object(color_name, (0, 0.5, 0.7), (2, 0.5, 0.7), (3, 0.6, -0.3))
    hand = make_hand((1, 0.5, -0.2), (1.7, 0.5, 0.5), (2, 0.5, 0.5), (3, 0.6, -0.5))
    assert detect_categories(Scene([item, hand], 4), classifier) == expected


@pytest.mark.parametrize("start_s", [0, 1])
@pytest.mark.parametrize("gap_s", [0.5, 2])
def test_like_item_counts_after_position_was_empty(classifier, start_s, gap_s):
    items = [make_resting_object("red", start_s, 2), make_resting_object("red", 2 + gap_s, 5)]
    assert detect_categories(Scene(items, 5), classifier) == ["red", "red"]


def test_item_swapped_between_two_frames_counts(classifier):
    items = [make_resting_object("red", 0.5, 2), make_resting_object("blue", 2, 4)]
    assert detect_categories(Scene(items, 4), classifier) == ["red", "blue"]


@pytest.mark.parametrize("hidden_s", [0.3, 1, 2.5])
def test_item_at_rest_is_not_counted_again_after_occlusion(classifier, hidden_s):
    objects = [
        make_resting_object("red", 0.5, 9),
        make_occluder((2, 0.5, 0.5), (2 + hidden_s, 0.5, 0.5)),
    ]
    assert detect_categories(Scene(objects, 6), classifier) == ["red"]


@pytest.mark.parametrize("crossing_s", [2, 4, 8])
@pytest.mark.parametrize("occluder_size", [0.4, 0.6])
def test_item_that_passes_behind_an_obstacle_counts_once(classifier, crossing_s, occluder_size):
    objects = [
        make_object("red", (0, -0.1, 0.5), (crossing_s, 1.1, 0.5), size=0.2),
        make_occluder((0, 0.5, 0.5), (9, 0.5, 0.5), size=occluder_size),
    ]
    assert detect_categories(Scene(objects, crossing_s), classifier) == ["red"]


def test_item_held_in_trembling_hand_counts_once(classifier):
    waypoints = [(0.5, 0.5, 1.3)] + [
        (1 + step / 10, 0.5 + 0.02 * math.sin(step), 0.5 + 0.03 * math.cos(1.7 * step))
        for step in range(30)
    ]
    hand = make_hand(*((time_s, x, y + 0.2) for time_s, x, y in waypoints))
    [event] = list_events(
        process_scene(Scene([make_object("red", *waypoints), hand], 4), classifier)
    )
    assert event.category == "red"
    assert event.position_s < 1.55


def test_hand_that_item_detector_boxes_gives_no_event(classifier):
    hand = make_hand((0.5, 0.5, -0.2), (1, 0.5, 0.5), (4, 0.5, 0.5), (4.5, 0.5, -0.2))
    false_item = replace(hand, kind=ObjectKind.ITEM, size=0.3)
    assert detect_categories(Scene([false_item], 5), classifier) != []
    assert detect_categories(Scene([false_item, replace(hand, size=0.24)], 5), classifier) == []


def test_seam_across_belt_gives_no_event(classifier):
    sprite = draw_sprite((60, 60, 60), is_plain=True)[:, :20]
    seam = SceneObject(sprite, 1.2, follow_waypoints((0.5, -0.1, 0.5), (4, 1.1, 0.5)))
    assert detect_categories(Scene([seam], 4), classifier) == []


def test_item_put_onto_counted_tray_counts(classifier):
    objects = [
        make_resting_object("green", 0.5, 9, size=0.9, is_plain=True),
        make_resting_object("red", 2, 9, size=0.25, is_plain=True),
    ]
    assert len(detect_categories(Scene(objects, 4), classifier)) == 2


def test_part_of_item_is_no_second_item(classifier):
    path = [(0, -0.2, 0.5), (3, 1.2, 0.5)]
    objects = [make_object("red", *path, size=0.5), make_object("red", *path, size=0.2, seed=1)]
    assert detect_categories(Scene(objects, 3), classifier) == ["red"]


@pytest.mark.parametrize("size", [0.4, 0.9])
def test_item_that_fills_region_counts(classifier, size):
    objects = [make_resting_object("red", 1, 3, size=size, is_plain=True)]
    region = Region(0.42, 0.35, 0.16, 0.3)
    assert detect_categories(Scene(objects, 3), classifier, region) == ["red"]


def test_light_that_goes_off_repeats_no_event(classifier):
    scene = Scene(
        [make_resting_object("red", 0.5, 12)],
        10,
        fps=10,
        get_gain=lambda time_s: float(not 2 < time_s < 8),
    )
    assert detect_categories(scene, classifier) == ["red"]


def test_reconnection_with_another_resolution_repeats_no_event(classifier):
    scene = Scene([make_resting_object("red", 0.5, 100)], 2)
    later_frames = list(replace(scene, size_px=(512, 288)).generate_frames())[30:]
    frames = [
        *scene.generate_frames(),
        *(Frame(frame.bgr, frame.time_s + 60) for frame in later_frames),
    ]
    assert detect_categories(scene, classifier, frames=frames) == ["red"]


@pytest.mark.parametrize(("color_name", "expected"), [("red", ["red", "red"]), ("yellow", [])])
def test_known_item_without_outline_counts(classifier, color_name, expected):
    """The items cover the whole frame, and are not detected."""
    objects = [
        make_resting_object(color_name, start_s, start_s + 2, size=4, kind=ObjectKind.OCCLUDER)
        for start_s in (1, 4)
    ]
    assert detect_categories(Scene(objects, 7, fps=15), classifier) == expected


def test_large_box_on_unchanged_wall_gives_no_event(classifier):
    invisible_sprite = np.zeros((10, 16, 4), np.uint8)
    wall = SceneObject(invisible_sprite, 1.3, follow_waypoints((3, 0.5, 0.5), (6, 0.5, 0.5)))
    scene = Scene([wall, make_resting_object("red", 1, 3)], 6, fps=15)
    assert detect_categories(scene, classifier) == ["red"]


def test_item_on_belt_counts_although_hand_detector_boxes_it(classifier):
    item = make_object("red", (0, -0.1, 0.5), (3, 1.1, 0.5))
    scene = Scene([item, replace(item, kind=ObjectKind.HAND, size=0.24)], 3)
    assert detect_categories(scene, classifier) == ["red"]
