"""The Python API and window jobs of `benchmarks.features`. Each returns seconds by feature."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from benchmarks import timing
from desktop.engine import Classifier
from desktop.engine.common.process import configure_process
from desktop.engine.imaging.decoding import read_image
from desktop.engine.inference.saliency import compute_occlusion_saliency
from desktop.engine.review.csv_export import write_csv
from desktop.engine.review.prediction_table import PredictionTable, RowFilter, SortOrder
from desktop.engine.sorting.sorter import sort_results
from desktop.engine.sorting.undo import undo_sort

SCROLL_STEP_COUNT = 100
TICK_INTERVAL_MS = 10
"""A longer gap between two timer ticks shows that the GUI thread was blocked."""


class Timings(dict[str, float]):
    """Elapsed seconds by feature."""

    @contextmanager
    def measure_feature(self, feature: str) -> Iterator[None]:
        start_s = time.perf_counter()
        yield
        self[feature] = time.perf_counter() - start_s


def measure_python_api(model_path: str, image_directory: str) -> Timings:
    classifier, timings = Classifier.open(model_path), Timings()
    source_directory, output_directory = Path(image_directory), Path("sorted")
    table = PredictionTable(classifier, source_directory)
    with timings.measure_feature("first result"):
        next(classifier.classify_paths(source_directory))
    with timings.measure_feature("classify"):
        _exhaust_iterator(map(table.add_result, classifier.classify_paths(source_directory)))
    with timings.measure_feature("filter, search, order"):
        table.select_rows(RowFilter.ALL, "0", SortOrder.CONFIDENCE_DESCENDING)
    with timings.measure_feature("count"):
        table.compute_counts()
    with timings.measure_feature("correct"):
        table.correct_rows([0], "other")
    with timings.measure_feature("undo a correction"):
        table.undo_correction()
    with timings.measure_feature("why"):
        compute_occlusion_saliency(classifier, read_image(table.get_path(0)))
    with timings.measure_feature("csv"):
        write_csv(Path("results.csv"), table)
    with timings.measure_feature("sort preview"):
        _exhaust_iterator(sort_results(table, source_directory, output_directory, dry_run=True))
    with timings.measure_feature("sort, moving"):
        _exhaust_iterator(sort_results(table, source_directory, output_directory, move=True))
    with timings.measure_feature("undo"):
        _exhaust_iterator(undo_sort(output_directory))
    return timings


def measure_window(model_path: str, image_directory: str) -> Timings:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    # Qt is imported here, so that it does not count toward the Python API's peak memory.
    from PySide6.QtWidgets import QApplication

    from desktop.ui.theme import apply_theme
    from desktop.ui.window import MainWindow

    app, timings = QApplication(["sortsight"]), Timings()
    apply_theme("light")
    window = MainWindow(model_path)
    window.show()
    run_event_loop_until(lambda: window.classifier)
    scan, browser = window.folder_page.scan, window.folder_page.browser

    window.open_paths([Path(image_directory)])
    with timings.measure_feature("classify"):
        with timings.measure_feature("first result"):
            tick_times_s = run_event_loop_until(lambda: scan.table)
        tick_times_s += run_event_loop_until(lambda: scan.is_complete)
    timings["longest freeze while classifying"] = max(
        end_s - start_s for start_s, end_s in pairwise(tick_times_s)
    )

    def repaint_window() -> None:
        app.processEvents()
        window.repaint()

    scroll_bar, frame_timings = browser.grid.verticalScrollBar(), Timings()
    for step in range(SCROLL_STEP_COUNT):
        with frame_timings.measure_feature(str(step)):
            scroll_bar.setValue(scroll_bar.maximum() * step // SCROLL_STEP_COUNT)
            repaint_window()
    timings["slowest frame while scrolling"] = max(frame_timings.values())

    browser.search_edit.setText("0")
    browser.order_combo.setCurrentIndex(1)
    with timings.measure_feature("filter, search, order"):
        browser.refresh_rows()
        repaint_window()
    window.close()
    return timings


def run_event_loop_until(condition: Callable[[], object]) -> list[float]:
    """Poll `condition` on a timer, and return the time of each tick in seconds."""
    from PySide6.QtCore import QEventLoop, QTimer

    event_loop, timer, tick_times_s = QEventLoop(), QTimer(interval=TICK_INTERVAL_MS), list[float]()
    timer.timeout.connect(lambda: tick_times_s.append(time.perf_counter()))
    timer.timeout.connect(lambda: event_loop.quit() if condition() else None)
    timer.start()
    event_loop.exec()
    return tick_times_s


def _exhaust_iterator(items: Iterable[object]) -> None:
    deque(items, maxlen=0)


if __name__ == "__main__":
    configure_process()
    timing.run_requested_job([measure_python_api, measure_window])
