"""The serial output: a text command per event, for a microcontroller such as an Arduino."""

import errno
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

import serial
from msgspec import field
from serial.tools.list_ports import comports

from desktop.engine.common.errors import UsageError
from desktop.engine.common.formatting import format_names
from desktop.engine.inference.results import Status
from desktop.live.events import Event, ReferenceTime
from desktop.live.outputs.base import ConnectionState, Output, OutputConfig

BITS_PER_BYTE = 10
"""8N1 framing: a start bit, eight data bits and a stop bit."""
MAX_DELAY_S = 600
"""Rejects most delays that were given in milliseconds."""
MAX_LISTED_LABELS = 20
"""Keeps a message readable for a model with hundreds of labels."""
ERRNO_MESSAGES = {
    errno.ENOENT: "Not plugged in",
    errno.EACCES: "Permission denied. On Linux, join the dialout group",
    errno.EAGAIN: "In use by another program",
    errno.EBUSY: "In use by another program",
}


class SerialConfig(OutputConfig, frozen=True, kw_only=True):
    port: str = field(default="", name="port")
    baud_rate: int = field(default=9600, name="baud")
    line_ending: str = field(default="\n", name="line_ending")
    boot_delay_s: int | float = field(default=3.0, name="boot_s")
    """Opening the port resets an Arduino, which discards input until it has booted."""
    max_latency_s: int | float = field(default=1.0, name="late_s")
    """A command that cannot be written within this time of its due time is dropped."""
    delay_s: int | float | dict[str, int | float] = field(default_factory=dict, name="delay_s")
    """From `Event.reference_time` to the due time, for all categories or for each."""
    commands: dict[str, str] = field(default_factory=dict, name="texts")
    """The command for each `Event.category`. An empty one marks a label as deliberately silent."""

    def __post_init__(self) -> None:
        check_value = self._check_value
        check_value(self.port.strip(), "serial.port", "a port, such as /dev/ttyACM0 or COM3")
        check_value(50 <= self.baud_rate <= 4_000_000, "serial.baud", "from 50 to 4000000")
        check_value(0 <= self.boot_delay_s <= 30, "serial.boot_s", "from 0 to 30 seconds")
        check_value(0.05 <= self.max_latency_s <= 30, "serial.late_s", "from 0.05 to 30 seconds")
        delays_s = self.delay_s.values() if isinstance(self.delay_s, dict) else [self.delay_s]
        is_valid = all(0 <= delay_s <= MAX_DELAY_S for delay_s in delays_s)
        check_value(is_valid, "serial.delay_s", f"from 0 to {MAX_DELAY_S} seconds")

    def get_delay_s(self, category: str) -> float | None:
        """Return None if the command is due at the event."""
        return self.delay_s.get(category) if isinstance(self.delay_s, dict) else self.delay_s

    def get_command(self, category: str) -> str:
        """Return "" if nothing is sent. If `commands` is empty, the command is `category`."""
        if self.commands:
            return self.commands.get(category, "")
        return "".join(character if character.isprintable() else " " for character in category)

    def check_labels(self, labels: Sequence[str]) -> None:
        """An unknown key beside a label without a text is a typo, or is from another model."""
        if self._find_unknown_keys(labels) and (warning := self.get_label_warning(labels)):
            raise UsageError(
                f'{warning} In serial.texts, give each label a text, or "" to send nothing.'
            )
        if self.enabled and isinstance(self.delay_s, dict):
            categories = [*labels, Status.UNSURE.value]
            unknown_keys = [key for key in self.delay_s if key not in categories]
            immediate_labels = [
                category
                for category in categories
                if self.get_command(category) and category not in self.delay_s
            ]
            if unknown_keys and immediate_labels:
                raise UsageError(
                    f"serial.delay_s has no delay for {_format_labels(immediate_labels)}, and the "
                    f"model has no label {_format_labels(unknown_keys)}."
                )

    def get_label_warning(self, labels: Sequence[str]) -> str:
        categories = dict.fromkeys([*labels, Status.UNSURE.value])
        missing_labels = [category for category in categories if category not in self.commands]
        if not (self.enabled and self.commands and missing_labels):
            return ""
        warning = f"The serial output has no text for {_format_labels(missing_labels)}."
        if unknown_keys := self._find_unknown_keys(labels):
            return f"{warning} The model has no label {_format_labels(unknown_keys)}."
        return f"{warning} Nothing is sent for a label without one."

    def get_new_label_warning(self, new_labels: Sequence[str]) -> str:
        """Without `commands`, a label that was just taught is sent to a device that lacks it."""
        if not self.enabled or self.commands:
            return ""
        has_no_delay = isinstance(self.delay_s, dict) and any(
            self.delay_s and label not in self.delay_s for label in new_labels
        )
        suffix = ", without a delay" if has_no_delay else ""
        return f"The serial output now also sends {_format_labels(new_labels)}{suffix}."

    def _find_unknown_keys(self, labels: Sequence[str]) -> list[str]:
        categories = {*labels, Status.UNSURE.value}
        return [key for key, command in self.commands.items() if command and key not in categories]


def _format_labels(labels: Sequence[str]) -> str:
    return format_names(labels, MAX_LISTED_LABELS)


@dataclass(frozen=True)
class PortInfo:
    device: str
    description: str
    """Empty if the driver provides none."""


def list_ports() -> list[PortInfo]:
    """Enumerate the serial ports, USB devices first."""
    ports = sorted(comports(), key=lambda port: (port.vid is None, port.device))
    return [
        PortInfo(port.device, "" if port.description == "n/a" else port.description)
        for port in ports
    ]


@dataclass(frozen=True, eq=False)
class _Command:
    data: bytes
    reference_time: ReferenceTime
    delay_s: float

    @property
    def due_time_s(self) -> float:
        """On the `time.monotonic` clock."""
        return self.reference_time.monotonic_time_s + self.delay_s


class SerialOutput(Output[_Command]):
    """Drops a command that misses its deadline, because it would act on the next item."""

    def __init__(self, config: SerialConfig) -> None:
        super().__init__(config.port)
        self._config = config
        self._port = serial.Serial(baudrate=config.baud_rate, timeout=0, exclusive=True)
        self._port.port = config.port  # Passed to the constructor, it would open the port.
        self._port.write_timeout = config.max_latency_s
        self._drain_deadline_s = 0.0

    @property
    def has_scheduled_payloads(self) -> bool:
        return bool(self._queue)

    def send_command(self, text: str) -> None:
        """Send `text` without an event, to test the device."""
        self._enqueue(_Command(self._encode_text(text), ReferenceTime(), 0))

    def _create_payload(self, event: Event) -> _Command | None:
        if not (text := self._config.get_command(event.category)):
            return None
        if (delay_s := self._config.get_delay_s(event.category)) is None:
            return _Command(self._encode_text(text), ReferenceTime(event.monotonic_time_s), 0)
        return _Command(self._encode_text(text), event.reference_time, delay_s)

    def _encode_text(self, text: str) -> bytes:
        return (text + self._config.line_ending).encode(errors="replace")

    def _write_due_payloads(self) -> None:
        while self._queue:
            # Copied, because another thread may append meanwhile.
            command = min(self._queue.copy(), key=lambda command: command.due_time_s)
            if command.due_time_s > time.monotonic():
                return
            self._write_payload(command)
            self._queue.remove(command)

    def _connect(self) -> None:
        try:
            self._port.open()
        except serial.SerialException as error:
            if not error.errno:
                raise
            message = ERRNO_MESSAGES.get(error.errno) or os.strerror(error.errno)
            raise ConnectionError(message) from error
        self._close_event.wait(self._config.boot_delay_s)

    def _write_payload(self, payload: _Command) -> None:
        deadline_s = payload.due_time_s + self._config.max_latency_s
        if time.monotonic() > deadline_s:
            self.dropped_count += 1
            return
        self._port.write(payload.data)
        transmission_time_s = BITS_PER_BYTE * len(payload.data) / self._config.baud_rate
        self._drain_deadline_s = deadline_s + transmission_time_s

    def _poll_connection(self) -> None:
        # Discard the device's replies: it blocks once its transmit buffer is full.
        self._port.read(self._port.in_waiting)
        if self._port.out_waiting and time.monotonic() > self._drain_deadline_s:
            raise TimeoutError("Write timeout: the device accepts no data")

    def _disconnect(self) -> None:
        try:
            # Otherwise the operating system would transmit the stale bytes later.
            if self.status.state is ConnectionState.DOWN:
                self._port.reset_output_buffer()
        finally:
            self._port.close()
