"""Timing loops shared with the peers' environment, so nothing is imported from `desktop`."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import cv2

ROUND_COUNT = 3
"""The median of three rounds discards one outlier."""
CAMERA_FPS = 30
WARM_UP_FRAME_COUNT = 10
"""Excluded from the timing, since the first inferences allocate memory."""

Metrics = dict[str, float]


def measure_throughput(classify_images: Callable[[], int]) -> Metrics:
    """Return the median rate of `classify_images`, which returns its image count."""
    rates = []
    for _ in range(ROUND_COUNT):
        start_s = time.perf_counter()
        rates.append(classify_images() / (time.perf_counter() - start_s))
    return {"images_per_s": statistics.median(rates)}


def measure_live_processing(
    process_frame: Callable[[Any, float], object], video_path: str, duration_s: float
) -> Metrics:
    """Call `process_frame(bgr_frame, time_s)` with the latest frame of a video in real time.

    Frames that arrive during a call are dropped. `cpu_percent` is relative to one core, and leaves
    out the decoding, as for a camera that delivers raw frames.
    """
    capture = cv2.VideoCapture(video_path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    for index in range(WARM_UP_FRAME_COUNT):
        process_frame(capture.read()[1], index / CAMERA_FPS)
    latencies_s, index, read_count, decode_cpu_s = [], 0, 0, 0.0
    start_s, cpu_start_s = time.perf_counter(), time.process_time()
    while index < duration_s * CAMERA_FPS:
        decode_start_s = time.thread_time()
        for _ in range(index + 1 - read_count):
            capture.grab()
        bgr_frame, read_count = capture.retrieve()[1], index + 1
        decode_cpu_s += time.thread_time() - decode_start_s
        time.sleep(max(0.0, start_s + index / CAMERA_FPS - time.perf_counter()))
        call_start_s = time.perf_counter()
        process_frame(bgr_frame, (WARM_UP_FRAME_COUNT + index) / CAMERA_FPS)
        latencies_s.append(time.perf_counter() - call_start_s)
        index = max(index + 1, int((time.perf_counter() - start_s) * CAMERA_FPS))
    elapsed_s = max(duration_s, time.perf_counter() - start_s)
    return {
        "latency_ms": 1000 * statistics.mean(latencies_s),
        "cpu_percent": 100 * (time.process_time() - cpu_start_s - decode_cpu_s) / elapsed_s,
        "frames_per_s": len(latencies_s) / elapsed_s,
    }


def run_requested_job(jobs: Iterable[Callable[..., object]]) -> None:
    """Call the function named by `argv[1]` with `argv[2:]`, and print its result as JSON."""
    job = {job.__name__: job for job in jobs}[sys.argv[1]]
    print(f"\n{json.dumps(job(*sys.argv[2:]))}", flush=True)
