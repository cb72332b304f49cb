import threading
from collections import Counter
from dataclasses import astuple

import pytest
from PySide6.QtCore import QPointF, Qt

from desktop.engine import Classifier
from desktop.live.capture.sources import parse_source
from desktop.live.capture.video_files import read_video
from desktop.live.region import Region
from desktop.ui.camera.source_selector import StreamDialog
from desktop.ui.camera.view import CameraView
from desktop.ui.settings import get_settings_path
from tests.helpers.camera_page import (
    BOTTOM_RIGHT_BOX,
    TOP_LEFT_BOX,
    list_box_labels,
    make_item_image,
    wait_for_label,
    write_scenes,
)
from tests.helpers.color_detector import make_scene
from tests.helpers.samples import UNKNOWN_COLOR, write_color_model
from tests.helpers.scenes import (
    SyntheticVideo,
    make_plain_background,
)
from tests.helpers.tracking import detect_events
from tests.helpers.waiting import TIMEOUT_S, wait_until


def drag_mouse(qtbot, canvas, start, end):
    """`start` and `end` are (x, y) in fractions of the displayed image."""
    rect = canvas.get_image_rect()
    start_point, end_point = (
        (rect.topLeft() + QPointF(x * rect.width(), y * rect.height())).toPoint()
        for x, y in (start, end)
    )
    qtbot.mousePress(canvas, Qt.MouseButton.LeftButton, pos=start_point)
    qtbot.mouseMove(canvas, end_point)
    qtbot.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=end_point)


def test_video_updates_boxes_confidence_bars_and_counts(view, tmp_path):
    scenes = ((1.0, {TOP_LEFT_BOX: "red"}), (0.4, {}), (1.0, {BOTTOM_RIGHT_BOX: "blue"}))
    view.open_source(write_scenes(tmp_path / "items.avi", *scenes))
    wait_until(lambda: view.fps_label.text().endswith(" fps"))
    wait_until(
        lambda: view.preview.retry_button.isVisible() and view.count_list.counts.total() == 2
    )
    assert view.count_list.counts == {"red": 1, "blue": 1}
    assert [tile.category for tile in view.event_strip.tiles] == ["blue", "red"]
    assert list_box_labels(view) == ["blue"]
    assert view.confidence_bars.guesses[0].label == "blue"
    view.preview.retry_button.click()
    wait_until(lambda: not view.count_list.counts and not view.event_strip.tiles)


def test_missing_camera_and_corrupt_video_offer_retry(view, tmp_path):
    panel = view.preview.message_panel
    wait_until(lambda: panel.title_label.text() == "No camera found")
    assert [button.text() for button in panel.buttons[:2]] == ["Retry", "Open a video…"]
    path = tmp_path / "clip.avi"
    path.write_bytes(b"not a video")
    view.open_source(str(path))
    wait_until(lambda: "Cannot open clip.avi" in panel.text_label.text())
    SyntheticVideo().add_still(make_plain_background(), 0.5).save(path)
    panel.buttons[0].click()
    wait_until(view.preview.canvas.isVisible)


def test_inference_does_not_block_preview(view, stream_server, monkeypatch):
    inference_allowed, run_inference = threading.Event(), Classifier.run_inference
    received_frames = []

    def run_blocked_inference(*args, **kwargs):
        inference_allowed.wait(TIMEOUT_S)
        return run_inference(*args, **kwargs)

    monkeypatch.setattr(Classifier, "run_inference", run_blocked_inference)
    view.preview.frame_received.connect(lambda: received_frames.append(None))
    view.open_source(stream_server.url)
    wait_until(lambda: len(received_frames) > 5)
    stream_server.image = make_item_image("green")
    assert not any(list_box_labels(view))
    inference_allowed.set()
    wait_for_label(view, "green")


def test_disconnected_stream_clears_label_and_reconnects(view, stream_server):
    stream_server.image = make_item_image("red")
    view.source_selector.prompt_for_stream()
    dialog = view.findChild(StreamDialog)
    dialog.address_edit.setText(stream_server.url.replace("//", "//me:hunter2@"))
    dialog.confirm_button.click()
    wait_until(lambda: view.count_list.counts)
    stream_server.is_offline = True
    status_label = view.preview.status_label
    wait_until(lambda: status_label.isVisible() and not list_box_labels(view))
    displayed_text = status_label.text() + view.source_selector.combo_box.currentText()
    settings_path = get_settings_path()
    saved_text = settings_path.read_text() if settings_path.exists() else ""
    assert "hunter2" not in displayed_text + saved_text
    stream_server.is_offline = False
    wait_for_label(view, "red")
    assert view.count_list.counts == {"red": 1}


def test_region_dragged_while_mirrored_is_saved_in_camera_coordinates(view, stream_server, qtbot):
    stream_server.image = make_scene({TOP_LEFT_BOX: "red", BOTTOM_RIGHT_BOX: "blue"})
    view.open_source(stream_server.url)
    canvas = view.preview.canvas
    wait_until(canvas.isVisible)
    view.mirror_button.click()
    left_color = canvas.image.pixelColor(canvas.image.width() // 4, canvas.image.height() * 2 // 3)
    assert left_color.blue() > 200
    drag_mouse(qtbot, canvas, (0.05, 0.1), (0.45, 0.9))  # Draws the region.
    assert astuple(view.preview.region) == pytest.approx((0.55, 0.1, 0.4, 0.8), abs=0.01)
    wait_for_label(view, "blue")
    drag_mouse(qtbot, canvas, (0.25, 0.5), (0.99, 0.5))  # Moves it.
    drag_mouse(qtbot, canvas, (0.6, 0.1), (0.5, 0.2))  # Resizes it.
    assert astuple(view.preview.region) == pytest.approx((0.0, 0.2, 0.5, 0.7), abs=0.01)
    wait_for_label(view, "red")

    restored_view = CameraView()
    qtbot.addWidget(restored_view)
    assert restored_view.preview.region == view.preview.region
    assert restored_view.preview.canvas.is_flipped


def test_each_mode_has_its_own_region(view, color_model, tmp_path):
    view.set_region(Region(0.1, 0.1, 0.5, 0.5))
    view.set_classifier(Classifier.open(write_color_model(tmp_path / "g.onnx", mode="gestures")))
    assert view.preview.region is None
    view.set_classifier(Classifier.open(color_model))
    assert view.preview.region == Region(0.1, 0.1, 0.5, 0.5)


def test_strictness_change_updates_label_without_new_event(view, stream_server, color_model):
    view.open_source(stream_server.url)
    wait_until(lambda: view.preview.grabber.frame_count > 15)
    stream_server.image = make_item_image(UNKNOWN_COLOR)
    wait_until(lambda: view.count_list.counts)
    view.set_classifier(Classifier.open(color_model, strictness=0.0))
    wait_until(lambda: any(list_box_labels(view)))
    initial_frame_count = view.preview.grabber.frame_count
    wait_until(lambda: view.preview.grabber.frame_count > initial_frame_count + 30)
    assert view.count_list.counts == {"unsure": 1}


def test_real_bottle_video_counts_match_watch_command(view, real_data, monkeypatch):
    monkeypatch.chdir(real_data)  # The bundled detectors are no longer shadowed.
    classifier, region = Classifier.open("garbage"), Region.parse("0.02,0.22,0.28,0.73")
    video_path = str(real_data / "video" / "bottles.mp4")
    events = detect_events(read_video(parse_source(video_path), pytest.fail), classifier, region)
    assert len(events) == 3
    view.set_classifier(classifier)
    view.set_region(region)
    view.open_source(video_path)
    wait_until(view.preview.retry_button.isVisible, timeout_s=120)
    assert view.count_list.counts == Counter(event.category for event in events)
