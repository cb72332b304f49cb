from itertools import pairwise

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from desktop.engine.inference.boxes import Box
from desktop.live.region import Region
from desktop.live.tracking.frame_processor import TrackedObject
from desktop.ui.camera.object_overlay import ObjectOverlay
from desktop.ui.theme import get_label_color
from desktop.ui.widgets.object_boxes import convert_to_rect
from tests.helpers.camera_page import BOTTOM_RIGHT_BOX, TOP_LEFT_BOX, wait_for_label
from tests.helpers.color_detector import make_scene
from tests.helpers.waiting import wait_until


def click_box(canvas, box):
    point = convert_to_rect(box, canvas.get_image_rect()).center().toPoint()
    QTest.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=point)


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_box_is_painted_around_its_object(view, stream_server, is_mirrored):
    stream_server.image = make_scene({TOP_LEFT_BOX: "red"})
    view.open_source(stream_server.url)
    if is_mirrored:
        view.mirror_button.click()
    wait_for_label(view, "red")

    canvas = view.preview.canvas
    [item] = canvas.list_object_boxes()
    assert item.box == pytest.approx(
        TOP_LEFT_BOX._replace(x=0.625 if is_mirrored else 0.125), abs=0.02
    )
    image, rect = canvas.grab().toImage(), convert_to_rect(item.box, canvas.get_image_rect())
    assert image.pixelColor(rect.center().toPoint()).red() > 200
    x_px, y_px = round(rect.center().x()), round(rect.bottom())
    edge_colors = [image.pixelColor(x_px, y_px + offset_px) for offset_px in (-1, 0, 1)]
    assert get_label_color("red", ["red"]) in edge_colors


def test_bars_follow_the_newest_object_or_the_clicked_one(view, stream_server):
    stream_server.image = make_scene({TOP_LEFT_BOX: "red"})
    region = Region(0.02, 0.02, 0.95, 0.95)
    view.set_region(region)
    view.open_source(stream_server.url)
    wait_for_label(view, "red")
    stream_server.image = make_scene({TOP_LEFT_BOX: "red", BOTTOM_RIGHT_BOX: "blue"})
    wait_until(lambda: view.confidence_bars.emphasized_label == "blue")

    click_box(view.preview.canvas, TOP_LEFT_BOX)
    assert view.confidence_bars.emphasized_label == "red"
    click_box(view.preview.canvas, Box(0.4, 0.4, 0.1, 0.1))
    assert view.confidence_bars.emphasized_label == "blue"
    assert view.preview.region == region


def test_box_moves_evenly_between_late_and_noisy_tracker_results():
    speed, fps, rng = 0.3, 30, np.random.default_rng(0)
    overlay, positions = ObjectOverlay(), []
    for index in range(60):
        overlay.frame_time_s = index / fps
        if index % 4 == 0:
            time_s = (index - 3) / fps
            box = Box(speed * time_s + rng.uniform(-0.005, 0.005), 0.4, 0.1, 0.1)
            overlay.set_objects(
                (TrackedObject(1, box, (speed, 0), None),), time_s, is_smoothed=True
            )
        positions.append(overlay.get_box(overlay.objects[0]).x)
    assert positions == pytest.approx(speed * np.arange(60) / fps, abs=0.005)
    steps = [second - first for first, second in pairwise(positions)]
    assert steps == pytest.approx([speed / fps] * 59, rel=0.4)

    overlay.frame_time_s += 5
    assert overlay.objects == ()
