"""The whole pipeline with the bundled detectors, on generated scenes and on real videos."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.scenes import Belt, Scene
from desktop.engine import Classifier
from desktop.engine.imaging.decoding import read_image
from desktop.live.capture.sources import Frame, parse_source
from desktop.live.capture.video_files import read_video
from desktop.live.region import WHOLE_FRAME, Region
from tests.helpers.tracking import detect_events, find_source_object, make_resting_object

SIZE_PX = (480, 270)
SWEETS_REGION = Region(0.2, 0.33, 0.8, 0.22)


def swing_exposure(time_s):
    return 0.9 + 0.3 * math.sin(3 * time_s)


@pytest.mark.parametrize(
    ("belt", "size_px", "options"),
    [
        (Belt(item_count=8, lane_count=2, speed=0.7), (1280, 720), {}),
        (Belt(direction_degrees=90, speed=1.5), SIZE_PX, {"background_level": 40}),
        (Belt(direction_degrees=205, pauses_s=[(2, 3)]), SIZE_PX, {"fps": 10}),
        (Belt(lane_count=2, is_staggered=False), SIZE_PX, {"noise_std": 20, "fps": 15}),
        (Belt(direction_degrees=180, speed=3), SIZE_PX, {"get_gain": swing_exposure}),
    ],
)
def test_each_item_of_generated_belt_counts_once(classifier, belt, size_px, options):
    scene = replace(belt.create_scene(size_px), **options)
    events = detect_events(scene.generate_frames(), classifier)
    indices = [scene.objects.index(find_source_object(scene, event)) for event in events]
    assert sorted(indices) == list(range(belt.item_count))


@pytest.mark.parametrize(("color_name", "expected"), [("red", "red"), ("gray", "unsure")])
@pytest.mark.parametrize("region", [WHOLE_FRAME, Region(0.42, 0.35, 0.16, 0.3)])
def test_plain_box_gives_one_event(classifier, color_name, expected, region):
    scene = Scene([make_resting_object(color_name, 1, 3, size=0.45, is_plain=True)], 4, SIZE_PX, 15)
    events = detect_events(scene.generate_frames(), classifier, region)
    assert [event.category for event in events] == [expected]


def test_light_noise_and_shadow_give_no_event(classifier):
    scene = Scene([], 5, SIZE_PX, 15, noise_std=20, get_gain=swing_exposure)

    def add_shadow(frame):
        gain = np.ones(SIZE_PX[::-1], np.float32)
        center = (round(min(frame.time_s - 1, 2) * 120), 135)
        cv2.ellipse(gain, center, (90, 60), 20, 0, 360, 0.55 if frame.time_s > 1 else 1, cv2.FILLED)
        gain = cv2.GaussianBlur(gain, (0, 0), 10)
        return Frame((frame.bgr * gain[..., None]).astype(np.uint8), frame.time_s)

    assert detect_events(map(add_shadow, scene.generate_frames()), classifier) == []


@pytest.fixture(scope="module")
def garbage_classifier():
    return Classifier.open("garbage")


def read_frames(real_data, name):
    return read_video(parse_source(str(real_data / "video" / name)), print)


def degrade_frames(frames, level_offset):
    """Play at three times the speed, with noise and an exposure offset."""
    noise = None
    for index, frame in enumerate(frames):
        if noise is None:
            shape = (7, *frame.bgr.shape)
            noise = np.random.default_rng(0).normal(level_offset, 8, shape).astype(np.int16)
        if index % 3 == 0:
            yield Frame(cv2.add(frame.bgr, noise[index % 7], dtype=cv2.CV_8U), frame.time_s / 3)


@pytest.mark.parametrize("level_offset", [None, 25, -25])
@pytest.mark.parametrize(
    ("name", "region", "expected_counts"),
    [("belt-parts.mp4", WHOLE_FRAME, {4, 5}), ("belt-sweets.mp4", SWEETS_REGION, {3})],
)
def test_real_belt_counts_each_item_once(
    real_data, garbage_classifier, name, region, expected_counts, level_offset
):
    frames = read_frames(real_data, name)
    if level_offset is not None:
        frames = degrade_frames(frames, level_offset)
    assert len(detect_events(frames, garbage_classifier, region)) in expected_counts


@pytest.mark.parametrize(
    ("region", "expected_times_s"),
    [
        (WHOLE_FRAME, [0, 0, 0, 11.5, 22.5, 27.7, 35.3]),
        (Region(0.02, 0.22, 0.28, 0.73), [0, 11.5, 27.7]),
    ],
)
def test_real_bottles_count_once_per_placement(
    real_data, garbage_classifier, region, expected_times_s
):
    events = detect_events(read_frames(real_data, "bottles.mp4"), garbage_classifier, region)
    assert [event.position_s for event in events] == pytest.approx(expected_times_s, abs=1)
    # The first bottles stand against a wall, where their smooth sides resemble glass.
    assert {event.category for event in events if event.position_s > 1} == {"plastic"}
    assert {event.category for event in events} <= {"plastic", "glass"}
    if any(event.category == "glass" for event in events):
        pytest.xfail("`garbage` takes a smooth plastic bottle at rest for glass")


def test_real_gestures_count_anywhere_in_frame(real_data):
    class_names = ["none", "rock", "paper", "none", "paper", "scissors", "none"]

    def generate_images():
        for class_name in class_names:
            paths = (real_data / "gestures-webcam" / "one-room" / class_name).iterdir()
            for path in sorted(paths, key=lambda path: int(path.stem))[:45]:
                image = np.full((720, 1280, 3), 128, np.uint8)
                image[100:500, 800:1200] = cv2.resize(read_image(path)[..., ::-1], (400, 400))
                yield image

    frames = (Frame(image, index / 30) for index, image in enumerate(generate_images()))
    events = detect_events(frames, Classifier.open("gestures"))
    assert [event.category for event in events] == [name for name in class_names if name != "none"]
