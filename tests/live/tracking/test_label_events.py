"""Modes `gestures` and `scene`. A colored sprite stands for a hand, and its color for a gesture."""

import pytest

from benchmarks.scenes import ObjectKind, Scene
from desktop.engine import Classifier
from desktop.live.region import Region
from tests.helpers.samples import write_color_model
from tests.helpers.tracking import (
    detect_categories,
    detect_events,
    list_events,
    make_object,
    make_resting_object,
    process_scene,
)


def make_hands(*gestures, x=0.5):
    """Each gesture is a color name, or None for no hand, and a duration in seconds."""
    hands, time_s = [], 0.0
    for color_name, duration_s in gestures:
        if color_name:
            hands.append(
                make_resting_object(
                    color_name, time_s, time_s + duration_s, x, kind=ObjectKind.HAND
                )
            )
        time_s += duration_s
    return hands


@pytest.mark.parametrize("fps", [10, 30])
@pytest.mark.parametrize(
    ("gestures", "expected"),
    [
        ([("red", 4)], ["red"]),
        ([("red", 1.2), ("blue", 1.2), ("red", 1.2)], ["red", "blue", "red"]),
        ([("red", 1.2), (None, 0.8), ("red", 1.2)], ["red", "red"]),
        ([("red", 1.2), ("blue", 0.3), ("red", 1.2)], ["red"]),
        ([("red", 1.2), ("yellow", 0.8), ("red", 1.2)], ["red"]),
        ([("red", 0.3), (None, 1), ("yellow", 2)], []),
    ],
)
def test_each_held_gesture_gives_one_event(classifier, gestures, expected, fps):
    scene = Scene(make_hands(*gestures), 4, fps=fps)
    assert detect_categories(scene, classifier, mode="gestures") == expected


def test_each_hand_has_its_own_events(classifier):
    hands = make_hands(("red", 4), x=0.2) + make_hands((None, 1), ("red", 1.5), ("blue", 2), x=0.8)
    events = list_events(process_scene(Scene(hands, 4), classifier, mode="gestures"))
    assert [(event.category, event.box.x > 0.5) for event in events] == [
        ("red", False),
        ("red", True),
        ("blue", True),
    ]
    assert events[0].position_s <= 0.7


def test_moving_hand_gives_one_event(classifier):
    path = [(0, 0.2, 0.5), (1, 0.8, 0.4), (2, 0.3, 0.7), (3, 0.7, 0.3)]
    scene = Scene([make_object("red", *path, kind=ObjectKind.HAND)], 3)
    assert detect_categories(scene, classifier, mode="gestures") == ["red"]


def test_hand_outside_region_gives_no_event(classifier):
    scene = Scene(make_hands(("red", 2), x=0.55), 2)
    assert detect_categories(scene, classifier, Region(0, 0, 0.5, 1), "gestures") == []


def test_scene_model_reports_each_stable_change_of_its_region(tmp_path):
    classifier = Classifier.open(write_color_model(tmp_path / "door.onnx", mode="scene"))
    states = [("red", 0, 2), ("blue", 2, 2.2), ("red", 2.2, 3), ("yellow", 3, 5), ("red", 5, 6)]
    objects = [
        make_resting_object(*state, x=0.25, size=0.9, is_plain=True)
        for state in [*states, ("blue", 6, 8)]
    ]
    objects.append(make_resting_object("green", 1, 8, x=0.8, size=0.6))
    frames = Scene(objects, 8, fps=15).generate_frames()
    events = detect_events(frames, classifier, Region(0.1, 0.2, 0.3, 0.6))
    assert [event.category for event in events] == ["red", "blue"]
    assert events[1].position_s == pytest.approx(6.7, abs=0.25)
    assert events[1].box == pytest.approx((0.1, 0.2, 0.3, 0.6))
    assert events[1].rgb_crop.shape[:2] == pytest.approx((0.6 * 144, 0.3 * 256), abs=1)
