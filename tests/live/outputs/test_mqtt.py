import time

from msgspec.structs import replace
from rich.pretty import pretty_repr

from desktop.live.outputs import mqtt
from desktop.live.outputs.base import ConnectionState
from desktop.live.outputs.mqtt import MqttConfig
from tests.helpers.events import make_event
from tests.helpers.loopback import HOST, MqttBroker, create_tls_files
from tests.helpers.waiting import wait_until

TOPIC = "sortsight/station"


def test_state_and_availability_are_retained_and_events_are_not(
    output_group, start_output, tmp_path
):
    with MqttBroker(tmp_path) as broker:
        with broker.subscribe() as get_payloads:
            start_output(MqttConfig(host=HOST, port=broker.port, max_latency_s=20))
            for label in ("red", "red", None):
                output_group.send_event(make_event(label))
            output_group.close()
            wait_until(lambda: get_payloads(f"{TOPIC}/availability") == ["online", "offline"])
            labels = [event["label"] for event in get_payloads(f"{TOPIC}/event")]
            assert labels == ["red", "red", None]
        with broker.subscribe() as get_payloads:
            discovery_topic = "homeassistant/sensor/sortsight_station_item/config"
            sensor = wait_until(lambda: get_payloads(discovery_topic))[0]
            state = wait_until(lambda: get_payloads(sensor["state_topic"]))[0]
            assert (state["status"], state["counts"]) == ("unsure", {"red": 2, "unsure": 1})
            assert wait_until(lambda: get_payloads(sensor["availability_topic"])) == ["offline"]
            assert get_payloads(f"{TOPIC}/event") == []


def test_reconnection_republishes_state_and_no_event(start_output, tmp_path):
    with MqttBroker(tmp_path) as broker:
        output = start_output(MqttConfig(host=HOST, port=broker.port, max_latency_s=20))
        broker.stop()
        wait_until(lambda: output.status.state is ConnectionState.DOWN)
        output.send_event(make_event("dropped"))
        with broker.start().subscribe() as get_payloads:
            wait_until(lambda: output.status.state is ConnectionState.UP)
            assert wait_until(lambda: get_payloads(f"{TOPIC}/state"))[0]["label"] == "dropped"
            output.send_event(make_event("red"))
            assert wait_until(lambda: get_payloads(f"{TOPIC}/event"))[0]["label"] == "red"
        assert output.dropped_count == 1


def test_events_queued_behind_slow_broker_are_dropped(start_output, tmp_path, monkeypatch):
    monkeypatch.setattr(mqtt, "RESPONSE_TIMEOUT_S", 30)
    with MqttBroker(tmp_path) as broker, broker.subscribe() as get_payloads:
        output = start_output(MqttConfig(host=HOST, port=broker.port))
        with broker.pause():
            for label in ("in flight", "late", "also late"):
                output.send_event(make_event(label))
            time.sleep(1.1)
        state = wait_until(lambda: get_payloads(f"{TOPIC}/state"))[-1]
        assert sum(state["counts"].values()) == 3
        assert [event["label"] for event in get_payloads(f"{TOPIC}/event")] == ["in flight"]
        assert output.dropped_count == 2


def test_authentication_and_tls(start_output, tmp_path, monkeypatch):
    tls_files = create_tls_files(tmp_path / "tls")
    with MqttBroker(tmp_path, ("station", "hunter2"), tls_files) as broker:
        config = MqttConfig(
            host="localhost",
            port=broker.port,
            username="station",
            password="hunter2",
            tls=True,
            ca_file=str(tls_files.ca_path),
        )
        assert start_output(config).status.state is ConnectionState.UP
        rejected_status = start_output(replace(config, password="hunter3")).status
        assert "refuses the login" in rejected_status.detail
        assert "hunter" not in rejected_status.detail
        assert "not trusted" in start_output(replace(config, ca_file="")).status.detail
        assert "mismatch" in start_output(replace(config, host=HOST)).status.detail
        other_ca_file = str(create_tls_files(tmp_path / "other").ca_path)
        assert "not trusted" in start_output(replace(config, ca_file=other_ca_file)).status.detail
        monkeypatch.setenv("SORTSIGHT_MQTT_PASSWORD", "hunter2")
        assert start_output(replace(config, password="")).status.state is ConnectionState.UP


def test_config_representations_omit_password():
    config = MqttConfig(host="broker.test", username="station", password="hunter2")
    for text in (repr(config), pretty_repr(config)):
        assert "broker.test" in text
        assert "hunter2" not in text
