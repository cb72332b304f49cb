import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from desktop.engine import Classifier
from desktop.live import live_classifier
from desktop.live.capture.frame_grabber import FrameGrabber
from desktop.live.capture.sources import Frame, parse_source
from desktop.live.config import StationConfig
from desktop.live.live_classifier import open_live_classifier
from desktop.live.outputs.group import OutputGroup
from desktop.live.outputs.serial_port import SerialConfig
from desktop.live.region import Region
from desktop.live.station import Station
from desktop.live.tracking.frame_processor import FrameProcessor, PipelineSettings
from tests.helpers.loopback import MjpegServer, VirtualSerialPort
from tests.helpers.samples import open_color_model, write_color_model
from tests.helpers.scenes import draw_item, make_plain_background
from tests.helpers.tracking import list_events
from tests.helpers.waiting import TIMEOUT_S, wait_until

RED_ITEM = draw_item(make_plain_background(), "red")
FPS = 10


class StationDriver:
    """Feeds a station with frames of a stationary red item, and records its callbacks."""

    def __init__(self, classifier, output_group):
        self.frame_results = []
        self.station = Station(
            PipelineSettings(classifier), output_group, on_result=self.frame_results.append
        )

    def process_one_second(self):
        """Return the categories of all events so far."""
        for _ in range(FPS):
            time_s = len(self.frame_results) / FPS
            self.station.process_frame(Frame(RED_ITEM[..., ::-1].copy(), time_s))
        return [event.category for event in list_events(self.frame_results)]


@pytest.fixture
def output_group():
    group = OutputGroup()
    yield group
    group.close()


@pytest.fixture
def inference_sessions(monkeypatch):
    """The sessions that run inference, with a live thread count of 2 for every model."""
    sessions, run_inference = set(), Classifier.run_inference

    def record_session(classifier, *args, **kwargs):
        sessions.add(classifier.model.session)
        return run_inference(classifier, *args, **kwargs)

    monkeypatch.setattr(Classifier, "run_inference", record_session)
    monkeypatch.setattr(live_classifier, "choose_live_thread_count", lambda _: 2)
    return sessions


def test_new_region_counts_item_again_and_new_strictness_does_not(classifier, output_group):
    driver = StationDriver(classifier, output_group)
    assert driver.process_one_second() == ["red"]
    driver.station.reconfigure(PipelineSettings(classifier.with_strictness(0.3)))
    assert driver.process_one_second() == ["red"]
    driver.station.reconfigure(PipelineSettings(classifier, Region(0.1, 0.1, 0.8, 0.8)))
    assert driver.process_one_second() == ["red", "red"]


def test_new_mode_and_earlier_frame_restart_tracking(classifier, output_group):
    driver = StationDriver(classifier, output_group)
    driver.process_one_second()
    driver.station.reconfigure(PipelineSettings(classifier, mode="scene"))
    assert driver.process_one_second() == ["red", "red"]
    driver.frame_results.clear()
    assert driver.process_one_second() == ["red"]


@pytest.mark.parametrize("mode", ["items", "scene"])
def test_taught_model_relabels_the_item_in_view_without_an_event(output_group, tmp_path, mode):
    path = tmp_path / "bin.onnx"
    driver = StationDriver(open_color_model(path, "red", "green", "blue", mode=mode), output_group)
    assert driver.process_one_second() == ["red"]
    for label in ("cherry", "red"):
        classifier = open_color_model(path, label, "green", "blue", mode=mode)
        assert not driver.station.reconfigure(PipelineSettings(classifier))
        assert driver.process_one_second() == ["red"]
        assert [item.result.label for item in driver.frame_results[-1].objects] == [label]


def test_model_without_a_common_label_counts_the_item_afresh(classifier, output_group, tmp_path):
    driver = StationDriver(classifier, output_group)
    driver.process_one_second()
    other = open_color_model(tmp_path / "fruits.onnx", "cherry", "lime", "plum")
    assert driver.station.reconfigure(PipelineSettings(other))
    assert driver.process_one_second() == ["red", "cherry"]


def test_tracking_continues_while_a_taught_model_is_reopened(
    classifier, output_group, inference_sessions, tmp_path, monkeypatch
):
    driver, open_allowed = StationDriver(classifier, output_group), threading.Event()
    driver.process_one_second()

    def open_when_allowed(*args, **kwargs):
        assert open_allowed.wait(TIMEOUT_S)
        return open_live_classifier(*args, **kwargs)

    monkeypatch.setattr(live_classifier, "open_live_classifier", open_when_allowed)
    taught = open_color_model(tmp_path / "taught.onnx", "cherry", "green", "blue")
    driver.station.reconfigure(PipelineSettings(taught))
    driver.process_one_second()
    assert driver.frame_results[-1].objects[0].result.label == "cherry"
    open_allowed.set()
    assert driver.process_one_second() == ["red"]
    assert taught.model.session in inference_sessions
    driver.station.reconfigure(PipelineSettings(taught, mode="scene"))
    assert driver.process_one_second() == ["red", "cherry"]
    assert len(inference_sessions) == 3
    driver.station.close()


def test_item_whose_classification_is_pending_gets_one_event_from_the_new_model(
    classifier, tmp_path, monkeypatch
):
    inference_started, inference_allowed = threading.Event(), threading.Event()
    run_inference = Classifier.run_inference

    def run_blocked_inference(*args, **kwargs):
        inference_started.set()
        assert inference_allowed.wait(TIMEOUT_S)
        return run_inference(*args, **kwargs)

    monkeypatch.setattr(Classifier, "run_inference", run_blocked_inference)
    processor = FrameProcessor(PipelineSettings(classifier), is_blocking=False)
    for index in range(FPS):
        processor.process_frame(Frame(RED_ITEM[..., ::-1].copy(), index / FPS))
    assert inference_started.wait(TIMEOUT_S)
    taught = open_color_model(tmp_path / "taught.onnx", "cherry", "green", "blue")
    processor.set_classifier(taught, is_new_model=True)
    inference_allowed.set()
    assert [event.category for event in wait_until(processor.collect_events).events] == ["cherry"]
    processor.close()


def test_classifier_is_reopened_once_with_live_thread_count(
    classifier, output_group, inference_sessions
):
    driver = StationDriver(classifier, output_group)
    driver.process_one_second()
    driver.station.reconfigure(
        PipelineSettings(classifier.with_strictness(0.3), Region(0.1, 0.1, 0.8, 0.8))
    )
    driver.process_one_second()
    [session] = inference_sessions
    assert session.get_session_options().intra_op_num_threads == 2


def test_live_classifier_is_not_reopened(color_model, output_group, inference_sessions):
    classifier = open_live_classifier(color_model, strictness=0.5)
    StationDriver(classifier, output_group).process_one_second()
    assert inference_sessions == {classifier.model.session}


@pytest.mark.parametrize("is_replaced", [False, True], ids=["deleted", "replaced"])
def test_open_model_is_used_if_its_file_has_changed(
    color_model, output_group, inference_sessions, tmp_path, is_replaced
):
    classifier = Classifier.open(shutil.copy(color_model, tmp_path))
    classifier.path.unlink()
    if is_replaced:
        write_color_model(classifier.path, ("cherry", "lime", "plum"))
    assert StationDriver(classifier, output_group).process_one_second() == ["red"]
    assert inference_sessions == {classifier.model.session}


def test_first_item_is_sent_after_serial_boot_delay(classifier, output_group, tmp_path):
    stop_event = threading.Event()
    with (
        MjpegServer() as server,
        VirtualSerialPort(tmp_path) as device,
        ThreadPoolExecutor() as executor,
    ):
        server.image = RED_ITEM
        frame_grabber = FrameGrabber(parse_source(server.url))
        config = SerialConfig(port=device.port, boot_delay_s=1.5, max_latency_s=20)
        output_group.configure(StationConfig.from_sections(config))
        station = StationDriver(classifier, output_group).station
        future = executor.submit(station.run, frame_grabber, stop_event)
        try:
            assert wait_until(device.read_received_bytes) == b"red\n"
        finally:
            stop_event.set()
            frame_grabber.stop(TIMEOUT_S)
            future.result()
