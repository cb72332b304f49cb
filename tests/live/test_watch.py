import json
import signal
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from desktop.engine.inference.drawing import OK_COLOR
from desktop.live.capture.sources import parse_source
from desktop.live.capture.video_files import read_video
from tests.helpers.loopback import HOST, MjpegServer, MqttBroker, VirtualSerialPort, find_free_port
from tests.helpers.scenes import draw_item, make_item_sequence, make_plain_background
from tests.helpers.waiting import wait_until

REPOSITORY_ROOT = Path(__file__).parents[2]


def start_watch(*arguments):
    command = [sys.executable, "-m", "desktop", "watch", *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=REPOSITORY_ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def run_watch(*arguments):
    """Return the exit code, the decoded events and standard error."""
    process = start_watch(*arguments)
    stdout, stderr = process.communicate(timeout=300)
    return process.returncode, [json.loads(line) for line in stdout.splitlines()], stderr


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    video = make_item_sequence(["red", "red", "yellow"])
    return video.save(tmp_path_factory.mktemp("video") / "items.avi")


def test_each_event_is_printed_and_sent_to_every_output(video_path, color_model, tmp_path):
    with (
        VirtualSerialPort(tmp_path) as device,
        MqttBroker(tmp_path) as broker,
        broker.subscribe() as get_payloads,
    ):
        config_path = tmp_path / "station.toml"
        config_path.write_text(
            f"log.path = 'log.csv'\nsnapshots.folder = 'snapshots'\n"
            f"serial = {{port = '{device.port}', boot_s = 0.3, late_s = 20}}\n"
            f"mqtt = {{host = '{HOST}', port = {broker.port}, topic = 'bin', late_s = 20}}\n"
        )
        exit_code, events, stderr = run_watch(
            video_path, "--model", color_model, "--config", config_path
        )
        assert device.read_received_bytes() == b"red\nred\nunsure\n"
        wait_until(lambda: get_payloads("bin/event") == events)
    assert exit_code == 0
    assert [(event["label"], event["status"], event["position_s"]) for event in events] == [
        ("red", "ok", pytest.approx(0.35, abs=0.3)),
        ("red", "ok", pytest.approx(1.95, abs=0.3)),
        (None, "unsure", pytest.approx(3.6, abs=0.3)),
    ]
    assert list(events[0]) == [
        "time",
        "position_s",
        "label",
        "confidence",
        "status",
        "track_id",
        "box",
    ]
    assert len({event["track_id"] for event in events}) == 3
    assert events[0]["box"] == pytest.approx([0.29, 0.22, 0.42, 0.56], abs=0.12)
    assert datetime.fromisoformat(events[0]["time"]).tzinfo
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 4
    assert len(list(tmp_path.glob("snapshots/red/*.jpg"))) == 2
    assert "3 items: 2 red, 1 unsure" in stderr


@pytest.mark.parametrize(
    ("source", "roi", "setting", "expected_exit_code", "expected_message"),
    [
        (None, "0,0,640,480", "", 2, "0,0,640,480"),
        ("missing.mp4", "0,0,1,1", "", 2, "missing.mp4"),
        (None, "0,0,1,1", "serial = {port = 'none', texts = {rde = 'R'}}", 2, "rde"),
        (f"http://me:hunter2@{HOST}:{{port}}/video", "0,0,1,1", "", 1, f"http://{HOST}"),
    ],
)
def test_invalid_argument_is_reported_before_outputs_start(
    video_path, color_model, tmp_path, source, roi, setting, expected_exit_code, expected_message
):
    config_path = tmp_path / "station.toml"
    config_path.write_text(f"log.path = 'log.csv'\n{setting}")
    source = source.format(port=find_free_port()) if source else video_path
    exit_code, events, stderr = run_watch(
        source, "--model", color_model, "--roi", roi, "--config", config_path
    )
    assert (exit_code, events) == (expected_exit_code, [])
    assert expected_message in stderr
    assert len(stderr.splitlines()) == 1
    assert "hunter2" not in stderr
    assert list(tmp_path.iterdir()) == [config_path]


@pytest.mark.parametrize(
    ("setting", "expected_message"),
    [
        ("log.enabled = false", "enables no output"),
        ("serial = {port = 'none', texts = {red = 'R', unsure = ''}}", "no text for green, blue."),
    ],
)
def test_incomplete_config_is_reported_and_runs(
    video_path, color_model, tmp_path, setting, expected_message
):
    config_path = tmp_path / "station.toml"
    config_path.write_text(setting)
    exit_code, events, stderr = run_watch(
        video_path, "--model", color_model, "--config", config_path
    )
    assert (exit_code, len(events)) == (0, 3)
    assert expected_message in stderr


def test_truncated_video_is_summarized_and_exits_with_1(video_path, color_model, tmp_path):
    truncated_path, data = tmp_path / "truncated.avi", video_path.read_bytes()
    truncated_path.write_bytes(data[: len(data) // 3])
    exit_code, events, stderr = run_watch(truncated_path, "--model", color_model)
    summary, error = stderr.splitlines()
    assert (exit_code, len(events), summary) == (1, 1, "1 item: 1 red")
    assert "truncated.avi is damaged or cut short" in error


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_reconnection_repeats_no_event_and_sigterm_exits_cleanly(color_model):
    with MjpegServer() as server:
        server.image = draw_item(make_plain_background(), "red")
        process = start_watch(server.url.replace("//", "//me:hunter2@"), "--model", color_model)
        try:
            assert json.loads(process.stdout.readline())["label"] == "red"
            assert "Watching" in process.stderr.readline()
            server.is_offline = True
            assert "Reconnecting" in process.stderr.readline()
            server.is_offline = False
            wait_until(lambda: "Watching" in process.stderr.readline())
            server.image = draw_item(make_plain_background(), "blue")
            assert json.loads(process.stdout.readline())["label"] == "blue"
        finally:
            process.send_signal(signal.SIGTERM)
            stdout, stderr = process.communicate(timeout=30)
    assert (process.returncode, stdout, stderr) == (0, "", "2 items: 1 red, 1 blue\n")


def test_saved_video_has_every_frame_with_its_boxes(video_path, color_model, tmp_path):
    saved_path = tmp_path / "annotated" / "items.mp4"
    exit_code, [event, *_], _ = run_watch(video_path, "--model", color_model, "--save", saved_path)
    assert exit_code == 0
    source_frames, saved_frames = (
        list(read_video(parse_source(str(path)), print)) for path in (video_path, saved_path)
    )
    assert [frame.time_s for frame in saved_frames] == pytest.approx(
        [frame.time_s for frame in source_frames], abs=0.002
    )
    frame = next(frame for frame in saved_frames if frame.time_s > event["position_s"])
    assert (np.abs(frame.bgr.astype(int) - OK_COLOR[::-1]).max(axis=2) < 25).sum() > 200


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--save", "SOURCE"], "--save must not be the source"),
        (["--save", "boxes.txt"], "--save must end in .mp4"),
        (["--mode", "scene", "--detector", "item-detector"], "uses no --detector"),
    ],
)
def test_conflicting_option_is_refused(color_model, tmp_path, arguments, expected_message):
    source_path = tmp_path / "source.mp4"
    source_path.write_bytes(b"video")
    arguments = [source_path if argument == "SOURCE" else argument for argument in arguments]
    exit_code, _, stderr = run_watch(source_path, "--model", color_model, *arguments)
    assert exit_code == 2
    assert expected_message in stderr
    assert source_path.read_bytes() == b"video"


def test_delayed_commands_are_sent_after_video_ends(video_path, color_model, tmp_path):
    with VirtualSerialPort(tmp_path) as device:
        config_path = tmp_path / "station.toml"
        config_path.write_text(
            f"serial = {{port = '{device.port}', boot_s = 0, late_s = 20, delay_s = 1.5}}"
        )
        arguments = ["--model", color_model, "--mode", "scene", "--config", config_path]
        exit_code, [event], _ = run_watch(video_path, *arguments)
        assert device.read_received_bytes() == b"red\n"
    assert (exit_code, event["box"]) == (0, [0, 0, 1, 1])
