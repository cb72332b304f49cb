import av
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

from desktop.engine import Classifier
from desktop.live.config import StationConfig, get_window_config_path, save_config
from desktop.live.outputs.serial_port import SerialConfig
from desktop.live.region import Region
from desktop.ui.camera.output_dialog import OutputDialog
from desktop.ui.camera.playback_bar import format_position
from tests.helpers.camera_page import (
    BOTTOM_RIGHT_BOX,
    TOP_LEFT_BOX,
    list_box_labels,
    wait_for_end,
    wait_for_label,
    write_scenes,
)
from tests.helpers.loopback import VirtualSerialPort
from tests.helpers.waiting import wait_until
from tests.helpers.window import click_button, drop_paths, press_keys

DURATION_S = 6.0


@pytest.fixture
def video_path(tmp_path):
    """A red item rests from the start, and a blue one joins it at 5 s."""
    red_item = {TOP_LEFT_BOX: "red"}
    scenes = ((5.0, red_item), (1.0, red_item | {BOTTOM_RIGHT_BOX: "blue"}))
    return write_scenes(tmp_path / "items.avi", *scenes)


@pytest.fixture
def serial_port(tmp_path):
    with VirtualSerialPort(tmp_path) as serial_port:
        config = SerialConfig(port=serial_port.port, boot_delay_s=0, max_latency_s=20)
        save_config(get_window_config_path(), StationConfig.from_sections(config))
        yield serial_port


def drag_seek_bar(view, *positions_s):
    slider = view.playback_bar.slider
    wait_until(slider.isEnabled)
    points = [QPoint(round(slider.width() * time_s / DURATION_S), 5) for time_s in positions_s]
    QTest.mousePress(slider, Qt.MouseButton.LeftButton, pos=points[0])
    for point, time_s in zip(points, positions_s, strict=True):
        QTest.mouseMove(slider, point)
        wait_until(
            lambda time_s=time_s: abs(view.preview.grabber.latest_frame.time_s - time_s) < 0.15
        )
    QTest.mouseRelease(slider, Qt.MouseButton.LeftButton, pos=points[-1])


def test_seeks_send_only_the_events_of_what_is_played(view, video_path, serial_port):
    view.open_source(video_path)
    wait_until(lambda: serial_port.read_received_bytes() == b"red\n")

    drag_seek_bar(view, 5.9, 0.1, 4.5)
    wait_for_end(view)

    wait_until(lambda: serial_port.read_received_bytes() == b"red\nblue\n")
    assert view.count_list.counts == {"red": 1, "blue": 1}


def test_replayed_part_is_sent_again_and_counted_once(view, video_path, serial_port):
    view.open_source(video_path)
    wait_until(lambda: view.count_list.counts)
    drag_seek_bar(view, 4.8)
    wait_for_end(view)

    drag_seek_bar(view, 4.8)
    assert not view.preview.player.is_playing
    press_keys(view, "Space")
    wait_for_end(view)

    wait_until(lambda: serial_port.read_received_bytes() == b"red\nblue\nblue\n")
    wait_until(lambda: view.count_list.counts == {"red": 1, "blue": 1})
    assert [tile.category for tile in view.event_strip.tiles] == ["blue", "red"]


def test_paused_video_follows_keys_and_settings_without_events(view, video_path):
    view.open_source(video_path)
    wait_until(lambda: view.count_list.counts)
    press_keys(view, "Space")

    press_keys(view, "Shift+Right")
    wait_until(lambda: list_box_labels(view) == ["red", "blue"] and view.preview.player.is_at_end)
    view.set_region(Region(0.6, 0.6, 0.4, 0.4))
    wait_until(lambda: list_box_labels(view) == ["blue"])
    view.set_region(None)
    press_keys(view, "Left")
    press_keys(view, "Left")

    wait_until(lambda: list_box_labels(view) == ["red"])
    assert view.playback_bar.time_label.text() == "0:03 / 0:05"
    assert view.count_list.counts == {"red": 1}
    press_keys(view, "Home")
    wait_until(lambda: view.preview.grabber.latest_frame.time_s == 0)


def test_video_that_started_without_a_model_is_rewound(view, tmp_path, color_model):
    view.set_classifier(None)
    view.open_source(write_scenes(tmp_path / "a.avi", (0.7, {TOP_LEFT_BOX: "red"}), (0.2, {})))
    wait_for_end(view)
    view.set_classifier(Classifier.open(color_model))
    wait_until(lambda: view.count_list.counts == {"red": 1})


def test_dropped_video_plays_on_camera_page(window, video_path):
    drop_paths(window, video_path)
    assert window.camera_page.playback_bar.isVisible()
    wait_for_label(window.camera_page, "red")
    press_keys(window, "Space")
    assert window.camera_page.preview.player.is_paused


def test_live_source_has_no_seek_bar_and_space_stops_it(view, stream_server):
    view.open_source(stream_server.url)
    assert not view.playback_bar.isVisible()
    press_keys(view, "Space")
    assert view.preview.grabber is None


def test_saved_video_has_the_played_frames_with_boxes(view, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "saved"), ""))
    view.open_source(write_scenes(tmp_path / "a.avi", (0.8, {BOTTOM_RIGHT_BOX: "red"})))
    wait_for_end(view)
    wait_for_label(view, "red")

    click_button(view.output_panel.save_video_button)
    click_button(view.playback_bar.pause_button)
    wait_until(lambda: view.toast.text_label.text() == "Saved saved.mp4.")

    with av.open(tmp_path / "saved.mp4") as container:
        images = [frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode()]
    green_counts = [(image[..., 1] > image[..., 0] + 50).sum() for image in images]
    assert (len(images), green_counts[0]) == (24, 0)
    assert green_counts[-1] > 100
    view.output_panel.setup_button.click()
    assert f"--save {tmp_path / 'saved.mp4'}" in view.findChild(OutputDialog).watch_command


def test_source_is_not_overwritten_by_the_saved_video(view, tmp_path, monkeypatch):
    path = tmp_path / "a.mkv"
    view.open_source(write_scenes(path, (0.1, {})))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
    click_button(view.output_panel.save_video_button)
    assert "must not be the source" in view.toast.text_label.text()
    assert not view.output_panel.save_video_button.isChecked()


def test_position_is_formatted_as_a_player_does():
    assert list(map(format_position, (7.9, 750, 3723))) == ["0:07", "12:30", "1:02:03"]
