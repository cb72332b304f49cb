"""Base classes of an output and its config: a worker thread, a bounded queue and reconnection."""

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

import msgspec

from desktop.engine.common.errors import UsageError
from desktop.live.events import Event

POLL_INTERVAL_S = 0.2
"""Bounds the time until a lost connection is detected while there are no events."""
SCHEDULE_INTERVAL_S = 0.005
"""Bounds the lateness of a scheduled payload. Its due time may change, so it is polled."""
RECONNECT_INTERVAL_S = 1.0


class OutputConfig(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The schema of one section of `station.toml`.

    Each field states its TOML key and has a default. Values are validated in `__post_init__` and
    not with `msgspec.Meta`, because the window constructs configs directly, and because a
    disabled section may hold any value of the right type.
    """

    path_keys: ClassVar[tuple[str, ...]] = ()
    """TOML keys whose values are paths, relative to the directory of the TOML file."""

    enabled: bool = msgspec.field(default=True, name="enabled")

    def check_labels(self, labels: Sequence[str]) -> None:
        """Raise `UsageError` if the config was evidently not written for the model's `labels`."""

    def get_label_warning(self, labels: Sequence[str]) -> str:
        """Name those of the model's `labels` that the config does not cover, or return ""."""
        return ""

    def _check_value(self, is_valid: object, qualified_key: str, requirement: str) -> None:
        """The message omits the value, which may be a password."""
        if self.enabled and not is_valid:
            raise UsageError(f"{qualified_key} must be {requirement}.")


class ConnectionState(StrEnum):
    CONNECTING = "connecting"
    UP = "up"
    DOWN = "down"


@dataclass(frozen=True)
class OutputStatus:
    state: ConnectionState
    detail: str
    """The destination, followed by the error message if the state is `DOWN`."""


class Output[Payload](ABC):
    """`send_event` never blocks: all I/O with the destination runs on the worker thread.

    A subclass's constructor takes its config, and raises `UsageError` for a setting that cannot
    work. It must not connect or create anything.
    """

    max_queue_size: ClassVar[int] = 1000
    queues_while_down: ClassVar[bool] = False
    """Must be False for an output that may drive an actuator, where a stale command does harm."""

    def __init__(self, destination: str) -> None:
        self.destination = destination
        self.status = OutputStatus(ConnectionState.CONNECTING, destination)
        self.dropped_count = 0
        self._queue: deque[Payload] = deque()
        self._wake_event = threading.Event()
        self._close_event = threading.Event()
        self._predecessor_thread: threading.Thread | None = None
        self._thread = threading.Thread(
            target=self._run_connection_loop, name="sortsight-output", daemon=True
        )

    def start(self, predecessor: Output[Payload] | None = None) -> None:
        """Connect once `predecessor`, which may still hold the same port, has closed."""
        self._predecessor_thread = predecessor._thread if predecessor else None
        self._thread.start()

    @property
    def has_scheduled_payloads(self) -> bool:
        """Whether a payload waits for its due time. Closing the output would drop it."""
        return False

    def send_event(self, event: Event) -> None:
        if (payload := self._create_payload(event)) is not None:
            self._enqueue(payload)

    def close(self, timeout_s: float) -> None:
        """Have the worker flush the queue, if it can, and exit. Wait at most `timeout_s`."""
        self._close_event.set()
        self._wake_event.set()
        self._thread.join(timeout_s)

    def _enqueue(self, payload: Payload) -> None:
        is_accepting = self.queues_while_down or self.status.state is ConnectionState.UP
        if is_accepting and len(self._queue) < self.max_queue_size:
            self._queue.append(payload)
            self._wake_event.set()
        else:
            self.dropped_count += 1

    @abstractmethod
    def _create_payload(self, event: Event) -> Payload | None:
        """Extract what must be queued, or None to skip `event`. Runs on the caller's thread."""

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _write_payload(self, payload: Payload) -> None: ...

    def _poll_connection(self) -> None:  # noqa: B027 (optional hook)
        """Called between events. Raises if the connection is lost."""

    def _disconnect(self) -> None:  # noqa: B027 (optional hook)
        """Also called after any failure, including one of `_connect`."""

    def _run_connection_loop(self) -> None:
        if self._predecessor_thread:
            self._predecessor_thread.join()
        while True:
            is_last_attempt = self._close_event.is_set()
            try:
                self._connect()
                self.status = OutputStatus(ConnectionState.UP, self.destination)
                self._process_queue()
                return
            except Exception as error:  # Drivers raise many types, and none may end the retries.
                reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
                detail = f"{self.destination}: {reason.rstrip('.')}"
                self.status = OutputStatus(ConnectionState.DOWN, detail)
            finally:
                with suppress(Exception):
                    self._disconnect()
            if is_last_attempt or not self.queues_while_down:
                self.dropped_count += len(self._queue)
                self._queue.clear()
            if self._close_event.wait(RECONNECT_INTERVAL_S) and not self._queue:
                return

    def _process_queue(self) -> None:
        while True:
            self._wake_event.clear()
            is_closing = self._close_event.is_set()
            self._write_due_payloads()
            if is_closing:
                self.dropped_count += len(self._queue)
                return
            self._poll_connection()
            self._wake_event.wait(
                SCHEDULE_INTERVAL_S if self.has_scheduled_payloads else POLL_INTERVAL_S
            )

    def _write_due_payloads(self) -> None:
        while self._queue:
            self._write_next_payload()

    def _write_next_payload(self) -> None:
        """A payload stays queued if writing it raises."""
        self._write_payload(self._queue[0])
        self._queue.popleft()
