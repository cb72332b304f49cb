"""The MQTT output: events, retained state and availability, and Home Assistant discovery."""

import hashlib
import json
import os
import platform
import re
import socket
import ssl
import struct
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from msgspec import field
from msgspec.structs import asdict
from paho.mqtt.client import Client, error_string
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from desktop.engine.common.errors import UsageError
from desktop.live.events import Event
from desktop.live.outputs.base import ConnectionState, Output, OutputConfig

PASSWORD_VARIABLE = "SORTSIGHT_MQTT_PASSWORD"
DEFAULT_PORT = 1883
DEFAULT_TLS_PORT = 8883
MAX_TOPIC_LENGTH = 200
RESPONSE_TIMEOUT_S = 3.0
NETWORK_POLL_TIMEOUT_S = 0.1
KEEPALIVE_S = 10
"""The broker publishes the last will after 1.5 times this interval without traffic."""
CLIENT_ID_HASH_LENGTH = 12
"""Keeps the client id within the 23 characters that every broker must accept."""
LINGER_ABORT = struct.pack("HH" if os.name == "nt" else "ii", 1, 0)
"""The `SO_LINGER` value with which `close` discards the bytes that are still unsent."""


class MqttConfig(OutputConfig, frozen=True, kw_only=True):
    path_keys = ("ca_file",)

    host: str = field(default="", name="host")
    port: int = field(default=0, name="port")
    """0 selects `DEFAULT_PORT`, or `DEFAULT_TLS_PORT` if `tls` is set."""
    topic: str = field(default="sortsight/station", name="topic")
    username: str = field(default="", name="username")
    password: str = field(default="", name="password")
    tls: bool = field(default=False, name="tls")
    ca_file: str = field(default="", name="ca_file")
    discovery: bool = field(default=True, name="discovery")
    max_latency_s: int | float = field(default=1.0, name="late_s")
    """An event that cannot be published within this time of its decision is dropped."""

    def __post_init__(self) -> None:
        check_value = self._check_value
        check_value(
            _is_valid_host(self.host),
            "mqtt.host",
            "a host name or IP address without scheme or port, such as homeassistant.local",
        )
        check_value(0 <= self.port <= 65535, "mqtt.port", "from 1 to 65535")
        check_value(
            _is_valid_topic(self.topic), "mqtt.topic", "like sortsight/station, without +, # or $"
        )
        check_value(self.username or not self.password, "mqtt.username", "set if password is set")
        check_value(self.tls or not self.ca_file, "mqtt.tls", "true if ca_file is set")
        check_value(0.05 <= self.max_latency_s <= 30, "mqtt.late_s", "from 0.05 to 30 seconds")

    # Both of msgspec's representations would include the password.
    def __rich_repr__(self) -> list[tuple[str, object]]:
        return [(name, value) for name, value in asdict(self).items() if name != "password"]

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.__rich_repr__())
        return f"MqttConfig({arguments})"


def _is_valid_host(host: str) -> bool:
    has_port = host.count(":") == 1  # An IPv6 address has at least two colons.
    return bool(host) and not has_port and not set(host) & set("/@ ")


def _is_valid_topic(topic: str) -> bool:
    return (
        topic.isprintable()
        and not set(topic) & set("+#$")
        and all(topic.split("/"))
        and len(topic) <= MAX_TOPIC_LENGTH
    )


@dataclass(frozen=True)
class _EventMessage:
    text: str
    deadline_s: float
    """On the `time.monotonic` clock."""


class MqttOutput(Output[_EventMessage]):
    """Creates a client per connection, so that an unacknowledged event is never resent."""

    def __init__(self, config: MqttConfig) -> None:
        self._port = config.port or (DEFAULT_TLS_PORT if config.tls else DEFAULT_PORT)
        super().__init__(f"{config.host}:{self._port}")
        self._config = config
        self._tls_context = _create_tls_context(config.ca_file) if config.tls else None
        self._category_counts: Counter[str] = Counter()
        self._state_payload = ""
        self._connack_reason: ReasonCode | None = None
        self._client = Client(CallbackAPIVersion.VERSION2)

    def _create_payload(self, event: Event) -> _EventMessage:
        self._category_counts[event.category] += 1
        self._state_payload = json.dumps({**event.to_dict(), "counts": self._category_counts})
        return _EventMessage(event.to_json(), event.monotonic_time_s + self._config.max_latency_s)

    def _create_client(self) -> Client:
        config = self._config
        # With the same id after a restart, the broker drops the old connection and its last will.
        digest = hashlib.sha256(f"{platform.node()} {config.topic}".encode()).hexdigest()
        client = Client(CallbackAPIVersion.VERSION2, f"sortsight{digest[:CLIENT_ID_HASH_LENGTH]}")
        client.connect_timeout = RESPONSE_TIMEOUT_S
        client.on_connect = self._on_connect
        client.will_set(f"{config.topic}/availability", "offline", qos=1, retain=True)
        if config.username:
            password = config.password or os.environ.get(PASSWORD_VARIABLE)
            client.username_pw_set(config.username, password)
        if self._tls_context:
            client.tls_set_context(self._tls_context)
        return client

    def _on_connect(
        self, client: Client, user_data: object, flags: object, reason: ReasonCode, *_: object
    ) -> None:
        self._connack_reason = reason

    def _connect(self) -> None:
        config, self._connack_reason = self._config, None
        self._client = self._create_client()
        try:
            self._client.connect(config.host, self._port, KEEPALIVE_S)
        except ssl.SSLCertVerificationError as error:
            raise ConnectionError(
                f"The broker's certificate is not trusted ({error.verify_message}). "
                "Check mqtt.host and mqtt.ca_file"
            ) from error
        self._process_network_until(self._client.is_connected)
        if config.discovery:
            for topic, sensor_config in build_discovery_configs(config.topic).items():
                self._publish_message(topic, json.dumps(sensor_config), retain=True)
        if self._state_payload:
            self._publish_message(f"{config.topic}/state", self._state_payload, retain=True)
        self._publish_message(f"{config.topic}/availability", "online", retain=True)

    def _write_payload(self, payload: _EventMessage) -> None:
        if time.monotonic() > payload.deadline_s:
            self.dropped_count += 1
        else:
            self._publish_message(f"{self._config.topic}/event", payload.text, retain=False)
        if len(self._queue) == 1:  # Otherwise its round trip would delay the next event.
            self._publish_message(f"{self._config.topic}/state", self._state_payload, retain=True)

    def _poll_connection(self) -> None:
        self._process_network(timeout_s=0.0)

    def _disconnect(self) -> None:
        try:
            if self.status.state is ConnectionState.UP:
                self._publish_message(f"{self._config.topic}/availability", "offline", retain=True)
                self._client.disconnect()
            elif isinstance(client_socket := self._client.socket(), socket.socket):
                # Otherwise the operating system would deliver a stale event after an outage.
                client_socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, LINGER_ABORT)
        finally:
            if client_socket := self._client.socket():
                client_socket.close()

    def _publish_message(self, topic: str, payload: str, *, retain: bool) -> None:
        """Block until the broker acknowledges the message."""
        message_info = self._client.publish(topic, payload, qos=1, retain=retain)
        self._process_network_until(message_info.is_published)

    def _process_network_until(self, condition: Callable[[], bool]) -> None:
        deadline_s = time.monotonic() + RESPONSE_TIMEOUT_S
        while not condition():
            if time.monotonic() > deadline_s:
                raise TimeoutError(f"The broker does not respond within {RESPONSE_TIMEOUT_S:g} s")
            self._process_network(NETWORK_POLL_TIMEOUT_S)

    def _process_network(self, timeout_s: float) -> None:
        error_code = self._client.loop(timeout_s)
        if self._connack_reason is not None and self._connack_reason.is_failure:
            raise ConnectionError(f"The broker refuses the login ({self._connack_reason})")
        if error_code != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise ConnectionError(error_string(error_code))


def build_discovery_configs(base_topic: str) -> dict[str, dict[str, object]]:
    """Return Home Assistant's sensor configs by discovery topic: the last item, and the count."""
    device_id = re.sub(
        r"[^A-Za-z0-9-]",
        lambda match: "_" if match[0] == "/" else f"_{ord(match[0]):x}",
        base_topic,
    )
    device = {"identifiers": [device_id], "name": f"Sortsight {base_topic.rpartition('/')[2]}"}
    sensors: dict[str, dict[str, object]] = {
        "item": {
            "name": "Last item",
            "value_template": "{{ value_json.label or value_json.status }}",
            "json_attributes_topic": f"{base_topic}/state",
            "force_update": True,  # Consecutive items with the same label are separate updates.
        },
        "count": {
            "name": "Items",
            "value_template": "{{ value_json.counts.values() | sum }}",
            "state_class": "total_increasing",
        },
    }
    return {
        f"homeassistant/sensor/{device_id}_{key}/config": {
            **sensor,
            "unique_id": f"{device_id}_{key}",
            "state_topic": f"{base_topic}/state",
            "availability_topic": f"{base_topic}/availability",
            "device": device,
        }
        for key, sensor in sensors.items()
    }


def _create_tls_context(ca_file: str) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file or None)
    except (OSError, ValueError) as error:
        raise UsageError(f"mqtt.ca_file: {ca_file} is not a readable PEM certificate.") from error
    if ca_file:
        # The CA in Mosquitto's manual lacks the key usage extension that strict mode requires.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
