"""Sortsight's jobs for `benchmarks.compare`."""

import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks import timing
from desktop.engine import Classifier, Status
from desktop.engine.common.concurrency import get_core_count
from desktop.engine.common.process import configure_process
from desktop.engine.imaging.decoding import LARGE_IMAGE_PIXELS
from desktop.engine.inference.tensor_names import IMAGE_INPUT

LOWER_BOUND_SAMPLE_COUNT = 40
"""Decodes and inferences timed for the lower bound; enough for a stable average."""
IMREAD_FLAG_BY_REDUCTION = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


def measure_directory(model_path: str, image_directory: str) -> timing.Metrics:
    """`max_images_per_s` is the rate of bare decoding and inference on all cores."""
    classifier = Classifier.open(model_path)
    paths = sorted(Path(image_directory).iterdir())[:LOWER_BOUND_SAMPLE_COUNT]
    decode_s = _measure_decode_s(paths, classifier.min_decode_side_px)
    lower_bound_s = decode_s + _measure_inference_s(classifier)

    def classify_images() -> int:
        results = classifier.classify_paths([image_directory])
        return sum(result.status is not Status.ERROR for result in results)

    metrics = timing.measure_throughput(classify_images)
    return metrics | {"max_images_per_s": get_core_count() / lower_bound_s}


def _measure_decode_s(paths: list[Path], min_side_px: int) -> float:
    """Return libjpeg-turbo's mean time from memory, at the largest reduction that is allowed."""
    total_s = 0.0
    for path in paths:
        with Image.open(path) as image:
            is_large = image.width * image.height > LARGE_IMAGE_PIXELS
            reduction = max(
                factor
                for factor in IMREAD_FLAG_BY_REDUCTION
                if factor == 1 or (is_large and min(image.size) // factor >= min_side_px)
            )
        encoded = np.frombuffer(path.read_bytes(), np.uint8)
        start_s = time.perf_counter()
        cv2.imdecode(encoded, IMREAD_FLAG_BY_REDUCTION[reduction] | cv2.IMREAD_IGNORE_ORIENTATION)
        total_s += time.perf_counter() - start_s
    return total_s / len(paths)


def _measure_inference_s(classifier: Classifier) -> float:
    """Return the median time of the bare onnxruntime session."""
    shape = (1, classifier.info.height_px, classifier.info.width_px, 3)
    batch = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    durations_s = []
    for _ in range(LOWER_BOUND_SAMPLE_COUNT):
        start_s = time.perf_counter()
        classifier.model.session.run(None, {IMAGE_INPUT: batch})
        durations_s.append(time.perf_counter() - start_s)
    return float(np.median(durations_s))


if __name__ == "__main__":
    configure_process()
    timing.run_requested_job([measure_directory])
