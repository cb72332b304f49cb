import threading

from desktop.engine.common.concurrency import WeightedSemaphore


def test_weight_above_capacity_waits_for_exclusive_access():
    semaphore, completion_order = WeightedSemaphore(10), []

    def run_large_job():
        with semaphore.acquire(1000):
            completion_order.append("large")

    thread = threading.Thread(target=run_large_job)
    with semaphore.acquire(4), semaphore.acquire(4):
        thread.start()
        thread.join(0.05)
        completion_order.append("small")
    thread.join()
    assert completion_order == ["small", "large"]
