"""The report's charts, as SVG."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from trainer.reporting.metrics import CalibrationBin

BLUE, ORANGE, GRAY = "#2f7fd1", "#e08a00", "#8a919c"
# Gray on a transparent background is legible on both a light and a dark page.
STYLE: dict[Any, Any] = {
    "axes.edgecolor": GRAY,
    "axes.labelcolor": GRAY,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "text.color": GRAY,
    "xtick.color": GRAY,
    "ytick.color": GRAY,
}
FIGURE_SIZE_INCHES = (5, 3.2)
# With this many epochs, markers would hide the line.
MARKER_EPOCH_LIMIT = 30
# In square points: a bin's marker stays visible, and grows with its sample count.
MIN_MARKER_AREA, MARKER_AREA_RANGE = 12, 300


def plot_learning_curve(
    metric_name: str,
    epochs: Sequence[int],
    train_values: Sequence[float | None],
    val_values: Sequence[float | None],
    best_epoch: int,
    *,
    as_percentage: bool = False,
) -> bytes:
    """A value of None leaves a gap in its curve."""
    with _create_axes("Epoch", metric_name) as axes:
        line_style = "o-" if len(epochs) < MARKER_EPOCH_LIMIT else "-"
        axes.plot(epochs, np.array(train_values, float), line_style, color=BLUE, label="Training")
        axes.plot(epochs, np.array(val_values, float), line_style, color=ORANGE, label="Validation")
        axes.axvline(best_epoch, color=GRAY, linestyle=":", label="Kept")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if as_percentage:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend()
        return _render_svg(axes)


def plot_reliability_diagram(bins: Sequence[CalibrationBin]) -> bytes:
    with _create_axes("Confidence", "Accuracy") as axes:
        axes.plot([0, 1], [0, 1], color=GRAY, linestyle=":")
        max_count = max(entry.sample_count for entry in bins)
        axes.scatter(
            [entry.mean_confidence for entry in bins],
            [entry.accuracy for entry in bins],
            [
                MIN_MARKER_AREA + MARKER_AREA_RANGE * entry.sample_count / max_count
                for entry in bins
            ],
            BLUE,
            alpha=0.8,
            clip_on=False,
        )
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        return _render_svg(axes)


@contextmanager
def _create_axes(x_label: str, y_label: str) -> Iterator[Axes]:
    with matplotlib.rc_context(STYLE):
        figure = Figure(FIGURE_SIZE_INCHES, layout="constrained")
        yield figure.add_subplot(xlabel=x_label, ylabel=y_label)


def _render_svg(axes: Axes) -> bytes:
    buffer = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(buffer, format="svg", transparent=True)
    return buffer.getvalue()
