import csv
import socket

import pytest

from desktop.engine.common.errors import UsageError
from desktop.live.config import StationConfig
from desktop.live.outputs.base import ConnectionState
from desktop.live.outputs.log import LogConfig
from desktop.live.outputs.mqtt import MqttConfig
from tests.helpers.events import make_event
from tests.helpers.loopback import HOST
from tests.helpers.waiting import wait_until

TRUNCATED_LOG = (
    "\ufefftime,position_s,label,confidence,status\r\n"
    "2026-01-01T09:00:00.000+00:00,0.5,glass,0.9731,ok\r\n"
    "2026-01-01T09:0"
)


def read_labels(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row["label"] for row in csv.DictReader(file)]


def test_rows_are_appended_after_truncated_row(output_group, start_output, tmp_path):
    path = tmp_path / "log.csv"
    path.write_bytes(TRUNCATED_LOG.encode())
    for label in ("=SUM(A1)", 'pâte, "brisée"', None):
        start_output(LogConfig(path=str(path))).send_event(make_event(label))
        output_group.close()
    assert read_labels(path) == ["glass", None, "'=SUM(A1)", 'pâte, "brisée"', ""]
    assert path.read_bytes().endswith(b"\r\n2026-01-02T00:00:00.000+00:00,1.5,,0.9,unsure\r\n")


def test_path_that_is_not_a_log_is_rejected(start_output, tmp_path):
    path = tmp_path / "taxes.csv"
    path.write_text("year,sum\n")
    for invalid_path in (path, tmp_path, path / "log.csv"):
        with pytest.raises(UsageError, match=r"log\.path"):
            start_output(LogConfig(path=str(invalid_path)))
    assert path.read_text() == "year,sum\n"


def test_rows_are_queued_while_file_is_unwritable(output_group, start_output, tmp_path):
    path = tmp_path / "log.csv"
    output = start_output(LogConfig(path=str(path)))
    path.unlink()
    path.mkdir()
    output.send_event(make_event("red"))
    wait_until(lambda: output.status.state is ConnectionState.DOWN)
    output.send_event(make_event("blue"))
    path.rmdir()
    output_group.close()
    assert read_labels(path) == ["red", "blue"]


def test_unresponsive_broker_blocks_neither_sender_nor_log(output_group, tmp_path):
    with socket.create_server((HOST, 0)) as server:
        path = tmp_path / "log.csv"
        mqtt_config = MqttConfig(host=HOST, port=server.getsockname()[1])
        output_group.configure(StationConfig.from_sections(LogConfig(path=str(path)), mqtt_config))
        output_group.send_event(make_event("red"))
        wait_until(lambda: path.exists() and read_labels(path) == ["red"])
        assert output_group.active_outputs["mqtt"].status.state is not ConnectionState.UP
