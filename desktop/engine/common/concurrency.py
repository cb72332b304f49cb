"""Thread counts, an ordered parallel map and a weighted semaphore."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

MAX_LIVE_THREAD_COUNT = 4
"""Leaves the other cores of a large machine to capture and display."""
SMALL_MODEL_BYTES = 8_000_000
"""Below this file size, inference finishes before additional threads would wake up."""
PREFETCH_PER_WORKER = 4
"""Keeps the workers busy behind one slow item, and bounds the results held in memory."""

type ProgressCallback = Callable[[int, int], None]
"""Receives the completed and the total count. An exception from it cancels the job."""


def get_core_count() -> int:
    """Return the number of logical cores in this process's CPU affinity mask."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def choose_live_thread_count(model_path: Path) -> int:
    """Return the intra-op thread count for classifying one frame at a time."""
    is_small = model_path.stat().st_size < SMALL_MODEL_BYTES
    return 1 if is_small else min(get_core_count(), MAX_LIVE_THREAD_COUNT)


def parallel_map[Input, Output](
    function: Callable[[Input], Output], items: Iterable[Input]
) -> Generator[Output]:
    """Lazy, ordered `map` on one thread per core. Closing the generator joins the threads."""
    worker_count = get_core_count()
    futures: deque[Future[Output]] = deque()
    executor = ThreadPoolExecutor(worker_count, thread_name_prefix="sortsight")
    try:
        for item in items:
            futures.append(executor.submit(function, item))
            if len(futures) >= PREFETCH_PER_WORKER * worker_count:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)


class WeightedSemaphore:
    """A semaphore whose waiters are served in order, so that a large weight cannot starve."""

    def __init__(self, capacity: int) -> None:
        self._capacity = self._available = capacity
        self._queue_lock = threading.Lock()
        self._released = threading.Condition()

    @contextmanager
    def acquire(self, weight: int) -> Iterator[None]:
        """Block until `weight` is available. A weight above the capacity acquires all of it."""
        weight = min(weight, self._capacity)
        with self._queue_lock, self._released:
            self._released.wait_for(lambda: self._available >= weight)
            self._available -= weight
        try:
            yield
        finally:
            with self._released:
                self._available += weight
                self._released.notify()
