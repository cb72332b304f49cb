"""The set of running outputs, kept in sync with a `StationConfig`."""

import time
from collections.abc import Mapping
from typing import Any

from desktop.live.config import StationConfig
from desktop.live.events import Event
from desktop.live.outputs.base import ConnectionState, Output, OutputConfig
from desktop.live.outputs.registry import OUTPUT_SPECS

CLOSE_TIMEOUT_S = 5.0
"""Allows for one MQTT response timeout, or for one more attempt to write to disk."""


def check_outputs(config: StationConfig) -> None:
    """Raise `UsageError` for a setting that cannot work. Connects and creates nothing."""
    _create_outputs(config.sections)


def _create_outputs(sections: Mapping[str, OutputConfig]) -> dict[str, Output[Any]]:
    return {
        key: OUTPUT_SPECS[key].output_class(section)
        for key, section in sections.items()
        if section.enabled
    }


class OutputGroup:
    """`configure` and `close` belong to one thread. Any thread may call `send_event`."""

    def __init__(self) -> None:
        self.config = StationConfig()
        self.active_outputs: dict[str, Output[Any]] = {}
        """By registry key. Replaced and never mutated, so that other threads can iterate it."""
        self._closing_outputs: dict[str, Output[Any]] = {}

    def configure(self, config: StationConfig) -> None:
        """Restart the outputs whose section changed. If this raises, nothing has changed."""
        changed_sections = {
            key: section
            for key, section in config.sections.items()
            if section != self.config.sections[key]
        }
        new_outputs = _create_outputs(changed_sections)
        retained_outputs = dict(self.active_outputs)
        for key in changed_sections:
            if old_output := retained_outputs.pop(key, None):
                old_output.close(timeout_s=0)
                self._closing_outputs[key] = old_output
        for key, output in new_outputs.items():
            output.start(predecessor=self._closing_outputs.get(key))
        self.config, self.active_outputs = config, retained_outputs | new_outputs

    @property
    def is_ready(self) -> bool:
        """Whether every output's first connection attempt has succeeded or failed."""
        return all(
            output.status.state is not ConnectionState.CONNECTING
            for output in self.active_outputs.values()
        )

    @property
    def has_scheduled_payloads(self) -> bool:
        return any(output.has_scheduled_payloads for output in self.active_outputs.values())

    def send_event(self, event: Event) -> None:
        for output in self.active_outputs.values():
            output.send_event(event)

    def close(self, timeout_s: float = CLOSE_TIMEOUT_S) -> None:
        """Flush and close all outputs, waiting at most `timeout_s` in total."""
        self.configure(StationConfig())
        deadline_s = time.monotonic() + timeout_s
        for output in self._closing_outputs.values():
            output.close(max(0.0, deadline_s - time.monotonic()))
