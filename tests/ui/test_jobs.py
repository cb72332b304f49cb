import threading

import pytest
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication

from desktop.engine.common.errors import DataError
from desktop.ui.jobs import Job, JobQueue, close_jobs
from tests.helpers.waiting import TIMEOUT_S, wait_until


@pytest.fixture
def parent():
    parent = QObject()
    yield parent
    close_jobs(parent)


def test_result_of_superseded_request_is_discarded(parent):
    job, release_event, results = Job(parent), threading.Event(), []
    job.start(lambda _: release_event.wait(TIMEOUT_S) and "old", results.append, results.append)
    job.start(lambda _: "new", results.append, results.append)
    wait_until(lambda: results)

    release_event.set()
    job.close()
    QApplication.processEvents()

    assert results == ["new"]


@pytest.mark.parametrize(
    ("error", "expected_message"),
    [
        (DataError("Too few."), "Too few."),
        (PermissionError(13, "Denied", "a.jpg"), "a.jpg: Denied."),
    ],
)
def test_error_callback_receives_message_on_gui_thread(parent, error, expected_message):
    calls = []

    def raise_error(_):
        raise error

    def record_call(message):
        calls.append((message, threading.current_thread()))

    Job(parent).start(raise_error, on_success=pytest.fail, on_error=record_call)
    wait_until(lambda: calls)

    assert calls == [(expected_message, threading.main_thread())]


def test_closing_queue_runs_pending_tasks_in_order(parent):
    queue, completed_indices = JobQueue(parent, on_error=pytest.fail), []
    for index in range(5):
        queue.enqueue(lambda _, index=index: completed_indices.append(index), lambda _: None)

    queue.close()

    assert completed_indices == [0, 1, 2, 3, 4]


def test_closing_queue_cancels_pending_task_at_its_progress_report(parent):
    queue, completed_names = JobQueue(parent, on_error=pytest.fail), []

    def run_long_task(report_progress):
        report_progress(1, 100)
        completed_names.append("long")

    queue.enqueue(lambda _: completed_names.append("first"), lambda _: None)
    queue.enqueue(run_long_task, lambda _: None)
    queue.enqueue(lambda _: completed_names.append("last"), lambda _: None)

    queue.close()

    assert completed_names == ["first", "last"]
