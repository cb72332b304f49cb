import time
from dataclasses import replace

import pytest

from desktop.engine.common.errors import UsageError
from desktop.live.config import StationConfig
from desktop.live.events import ReferenceTime
from desktop.live.outputs.base import ConnectionState
from desktop.live.outputs.serial_port import SerialConfig
from tests.helpers.events import make_event
from tests.helpers.loopback import VirtualSerialPort
from tests.helpers.waiting import TIMEOUT_S, wait_until


@pytest.fixture
def device(tmp_path):
    with VirtualSerialPort(tmp_path) as serial_port:
        yield serial_port


def test_command_of_each_category_is_sent(start_output, device):
    commands = {"red": "R", "unsure": "?"}
    output = start_output(
        SerialConfig(port=device.port, boot_delay_s=0, max_latency_s=20, commands=commands)
    )
    for label in ("red", "blue", None):
        output.send_event(make_event(label))
    wait_until(lambda: device.read_received_bytes() == b"R\n?\n")


def test_command_is_dropped_if_expired_or_disconnected(start_output, device):
    output = start_output(SerialConfig(port=device.port, boot_delay_s=0, max_latency_s=20))
    output.send_event(replace(make_event("expired"), monotonic_time_s=time.monotonic() - 21))
    wait_until(lambda: output.dropped_count == 1)
    device.disconnect()
    wait_until(lambda: output.status.state is ConnectionState.DOWN)
    output.send_event(make_event("dropped"))
    device.connect()
    wait_until(lambda: output.status.state is ConnectionState.UP)
    output.send_event(make_event("red"))
    assert wait_until(device.read_received_bytes) == b"red\n"
    assert output.dropped_count == 2


def test_command_is_dropped_during_boot_delay(output_group, device):
    config = SerialConfig(port=device.port, boot_delay_s=30)
    output_group.configure(StationConfig.from_sections(config))
    output = output_group.active_outputs["serial"]
    output.send_event(make_event("red"))
    output_group.close()
    assert (device.read_received_bytes(), output.dropped_count) == (b"", 1)


def test_write_timeout_marks_output_as_down(start_output, device):
    commands = {"red": "R" * 200_000}
    output = start_output(
        SerialConfig(port=device.port, boot_delay_s=0, max_latency_s=0.2, commands=commands)
    )

    def send_and_get_failure():
        output.send_event(make_event("red"))
        return (status := output.status).state is ConnectionState.DOWN and status.detail

    assert "timeout" in wait_until(send_and_get_failure)


@pytest.mark.parametrize(
    "commands",
    [
        {},
        {"red": "R", "blue": "", "unsure": ""},
        {"red": "", "blue": "B", "unsure": "", "cat": "C"},
    ],
    ids=["label names", "silent labels", "texts of a second model"],
)
def test_covered_labels_cause_no_warning(commands):
    config = SerialConfig(port="COM3", commands=commands)
    config.check_labels(["red", "blue"])
    assert config.get_label_warning(["red", "blue"]) == ""


def test_label_without_text_is_named_and_sends_nothing():
    config = SerialConfig(port="COM3", commands={"red": "R", "cat": ""})
    config.check_labels(["red", "blue"])
    assert "no text for blue, unsure." in config.get_label_warning(["red", "blue"])
    assert config.get_command("blue") == ""


def test_texts_of_another_model_are_rejected():
    config = SerialConfig(port="COM3", commands={"glass": "G", "unsure": "?"})
    with pytest.raises(UsageError, match=r"no text for red, blue\. The model has no label glass"):
        config.check_labels(["red", "blue"])


def make_passed_event(label, passed_s):
    """An event whose object passed the region's middle `passed_s` ago."""
    return replace(make_event(label), reference_time=ReferenceTime(time.monotonic() - passed_s))


def test_delayed_commands_are_sent_in_due_order(start_output, device):
    delays_s = {"red": 60, "blue": 0.2}
    output = start_output(
        SerialConfig(port=device.port, boot_delay_s=0, max_latency_s=20, delay_s=delays_s)
    )
    red_event, blue_event = make_event("red"), make_event("blue")
    for event in (red_event, make_passed_event("green", -60), blue_event):
        output.send_event(event)
    wait_until(lambda: device.read_received_bytes() == b"green\nblue\n")
    assert time.monotonic() >= blue_event.reference_time.monotonic_time_s + 0.2
    assert output.has_scheduled_payloads
    red_event.reference_time.monotonic_time_s -= 60
    wait_until(lambda: device.read_received_bytes() == b"green\nblue\nred\n")


def test_lateness_counts_from_due_time(start_output, device):
    output = start_output(
        SerialConfig(port=device.port, boot_delay_s=0, max_latency_s=20, delay_s=100)
    )
    for label, passed_s in (("late", 121), ("due", 100), ("early", 0)):
        output.send_event(make_passed_event(label, passed_s))
    assert wait_until(device.read_received_bytes) == b"due\n"
    output.close(TIMEOUT_S)
    assert (device.read_received_bytes(), output.dropped_count) == (b"due\n", 2)


@pytest.mark.parametrize("delay_s", [-1, 1500, float("nan"), {"red": -1}])
def test_invalid_delay_is_refused(delay_s):
    with pytest.raises(UsageError, match=r"serial\.delay_s must be from 0 to 600"):
        SerialConfig(port="port", delay_s=delay_s)


def test_misspelled_label_of_delay_is_refused():
    SerialConfig(port="port", delay_s={"red": 1}).check_labels(["red", "blue"])
    with pytest.raises(UsageError, match="no label rde"):
        SerialConfig(port="port", delay_s={"rde": 1}).check_labels(["red", "blue"])


def test_new_label_is_reported_unless_the_texts_keep_it_silent():
    config = SerialConfig(port="COM3", delay_s={"red": 1})
    assert config.get_new_label_warning(["food"]).endswith("sends food, without a delay.")
    config = SerialConfig(port="COM3", commands={"red": "R"})
    assert (config.get_command("food"), config.get_new_label_warning(["food"])) == ("", "")
    assert "no text for food" in config.get_label_warning(["red", "food"])
