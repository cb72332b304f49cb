"""Times the Folder page from the arrival of a new head until a large directory is relabeled."""

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from copy import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Annotated

import psutil
import typer

from benchmarks.feature_jobs import run_event_loop_until
from benchmarks.image_directories import create_image_directory
from benchmarks.timing import ROUND_COUNT
from desktop.engine import Classifier
from desktop.engine.imaging.discovery import find_images
from desktop.engine.review.cached_classifier import CachedClassifier

SAMPLE_COUNT = 40
"""Only these images are encoded. The others are hard links, with copies of their cache entries."""


def fill_cache(classifier: Classifier, source: Path, directory: Path, image_count: int) -> float:
    """Create `directory` with cached images, and return the views per image."""
    sample_directory = create_image_directory(directory.with_name("sample"), source, SAMPLE_COUNT)
    paths = list(find_images([create_image_directory(directory, sample_directory, image_count)]))
    cached_classifier = CachedClassifier(classifier)
    list(cached_classifier.classify_files(paths[:SAMPLE_COUNT]))
    with cached_classifier.open_cache() as cache:
        if cache is None:
            raise typer.BadParameter(f"{classifier.path.name} has no separable head.")
        samples = cache.read_views(paths[:SAMPLE_COUNT])
        for path, sample in zip(paths, cycle(samples)):
            (views,) = cache.read_views([path])
            cache.write_views(replace(sample, file_key=views.file_key))
    return statistics.mean(len(sample.features) for sample in samples)


def measure_page(classifier: Classifier, directory: Path) -> None:
    from PySide6.QtWidgets import QApplication, QWidget

    from desktop.ui.folder.page import FolderPage
    from desktop.ui.jobs import close_jobs
    from desktop.ui.widgets.messages import Toast

    _application, toast_parent = QApplication(["sortsight"]), QWidget()
    page = FolderPage(Toast(toast_parent))
    page.resize(1240, 720)
    page.show()
    page.set_classifier(classifier)

    def measure_step(title: str, start_step: Callable[[], object]) -> None:
        start_s, cpu_start_s = time.perf_counter(), time.process_time()
        start_step()
        run_event_loop_until(lambda: page.scan.is_complete)
        print(
            f"{title}: {time.perf_counter() - start_s:.2f} s, "
            f"{time.process_time() - cpu_start_s:.2f} s of CPU time, "
            f"{psutil.Process().memory_info().rss / 1e6:.0f} MB resident"
        )

    measure_step("reopen", partial(page.open_paths, [directory]))
    for index in range(ROUND_COUNT):
        # A copy is hashed and split like a newly taught model.
        path = shutil.copyfile(classifier.path, directory.with_name(f"head-{index}.onnx"))
        measure_step("new head", partial(page.set_classifier, Classifier.open(path)))
    close_jobs(page)


def measure_relabeling(
    image_source: Annotated[Path, typer.Argument(metavar="images", exists=True)],
    model: Annotated[str, typer.Option("--model")] = "garbage",
    image_count: Annotated[int, typer.Option("--count", min=SAMPLE_COUNT)] = 10_000,
) -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    classifier = Classifier.open(model)
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["SORTSIGHT_HOME"] = temporary_directory
        directory = Path(temporary_directory) / "images"
        view_count = fill_cache(classifier, image_source, directory, image_count)
        print(f"{image_count:,} images, with {view_count:.2f} cached views each")
        measure_page(classifier, directory)


if __name__ == "__main__":
    typer.run(measure_relabeling)
