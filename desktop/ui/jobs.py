"""Background tasks on worker threads, with callbacks on the GUI thread."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from desktop.engine.common.errors import Cancelled, SortsightError

type ProgressReporter = Callable[..., None]
"""Passes its arguments to `on_progress`. Raises `Cancelled` once the request is superseded."""
type Task[Output] = Callable[[ProgressReporter], Output]
type ErrorCallback = Callable[[str], object]


def format_error(error: BaseException) -> str:
    """Return a one-sentence message for the user. An unexpected exception is also logged."""
    if isinstance(error, SortsightError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    logging.getLogger(__name__).error("Unexpected error", exc_info=error)
    return f"Unexpected error: {error!r}"


class Job(QObject):
    """Runs a task on a worker thread. Only the latest request's callbacks run, on the GUI thread.

    `close_jobs` finds a job through the QObject tree, so `parent` is required.
    """

    _callback_posted = Signal(int, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.is_running = False
        self._request_id = 0
        self._threads: list[threading.Thread] = []
        self._callback_posted.connect(self._invoke_callback, Qt.ConnectionType.QueuedConnection)

    def start[Output](
        self,
        task: Task[Output],
        on_success: Callable[[Output], object],
        on_error: ErrorCallback,
        on_progress: Callable[..., object] | None = None,
    ) -> None:
        """Cancel any earlier request and run `task`. `on_error` receives the formatted message."""
        self.cancel()
        self.is_running = True
        request_id = self._request_id

        def report_progress(*values: Any) -> None:
            if request_id != self._request_id:
                raise Cancelled
            if on_progress and values:
                self._callback_posted.emit(request_id, lambda: on_progress(*values))

        def run_task() -> None:
            callback: Callable[[Any], object]
            argument: object
            try:
                callback, argument = on_success, task(report_progress)
            except Cancelled:
                return
            except Exception as error:
                callback, argument = on_error, format_error(error)
            self._callback_posted.emit(request_id, lambda: self._finish_task(callback, argument))

        worker = threading.Thread(target=run_task, name="sortsight-job")
        self._threads = [*(thread for thread in self._threads if thread.is_alive()), worker]
        worker.start()

    def cancel(self) -> None:
        """Discard pending callbacks. The task itself stops at its next progress report."""
        self._request_id += 1
        self.is_running = False

    def close(self) -> None:
        """Cancel the request and join the worker threads."""
        self.cancel()
        for thread in self._threads:
            thread.join()

    def _finish_task(self, callback: Callable[[Any], object], argument: object) -> None:
        self.is_running = False
        callback(argument)

    def _invoke_callback(self, request_id: int, callback: Callable[[], object]) -> None:
        if request_id == self._request_id:
            callback()


class JobQueue(Job):
    """A FIFO queue for tasks that write user data. `close` runs the tasks that are pending."""

    def __init__(self, parent: QObject, on_error: ErrorCallback) -> None:
        super().__init__(parent)
        self._on_error = on_error
        self._pending: deque[tuple[Task[Any], Callable[[Any], object], ErrorCallback]] = deque()

    def enqueue[Output](
        self,
        task: Task[Output],
        on_success: Callable[[Output], object],
        on_error: ErrorCallback | None = None,
    ) -> None:
        """`on_error` replaces the queue's own callback for this task."""
        self._pending.append((task, on_success, on_error or self._on_error))
        self._start_next_task()

    def close(self) -> None:
        """A pending task runs to completion unless it reports progress, which cancels it."""
        super().close()

        def raise_cancelled(*_: object) -> None:
            raise Cancelled

        while self._pending:
            task, *_ = self._pending.popleft()
            with suppress(Cancelled, SortsightError, OSError):
                task(raise_cancelled)

    def _start_next_task(self) -> None:
        if self._pending and not self.is_running:
            self.start(*self._pending.popleft())

    def _finish_task(self, callback: Callable[[Any], object], argument: object) -> None:
        super()._finish_task(callback, argument)
        self._start_next_task()


def close_jobs(parent: QObject) -> None:
    """Close every `Job` among the descendants of `parent`."""
    jobs = list(parent.findChildren(Job))
    for job in jobs:  # Cancel all before joining any, so that they stop concurrently.
        job.cancel()
    for job in jobs:
        job.close()
