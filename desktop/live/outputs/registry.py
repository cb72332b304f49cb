"""The registry of outputs, which the station config, the output group and the window follow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from desktop.live.outputs.base import Output, OutputConfig
from desktop.live.outputs.log import LogConfig, LogOutput
from desktop.live.outputs.mqtt import MqttConfig, MqttOutput
from desktop.live.outputs.serial_port import SerialConfig, SerialOutput
from desktop.live.outputs.snapshots import SnapshotsConfig, SnapshotsOutput


@dataclass(frozen=True)
class OutputSpec:
    key: str
    """The name of the section in `station.toml`."""
    title: str
    """The name in the window and in status messages."""
    config_class: type[OutputConfig]
    output_class: Callable[[Any], Output[Any]]
    """Constructed with an instance of `config_class`."""


OUTPUT_SPECS = {
    spec.key: spec
    for spec in (
        OutputSpec("log", "Log", LogConfig, LogOutput),
        OutputSpec("snapshots", "Snapshots", SnapshotsConfig, SnapshotsOutput),
        OutputSpec("serial", "Serial", SerialConfig, SerialOutput),
        OutputSpec("mqtt", "MQTT", MqttConfig, MqttOutput),
    )
}


def get_output_key(config_class: type[OutputConfig]) -> str:
    return {spec.config_class: key for key, spec in OUTPUT_SPECS.items()}[config_class]
