"""`python -m benchmarks.compare`: Sortsight and its peers on the same workloads."""

import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from benchmarks.image_directories import create_image_directory
from benchmarks.processes import ProcessResult, run_process
from benchmarks.timing import ROUND_COUNT
from desktop.console import print_message, print_table, run_command
from desktop.engine.common.concurrency import get_core_count
from desktop.engine.inference.catalog import find_model

STOP_ACCURACY = 0.94
"""Training is timed until this validation accuracy."""
LIVE_DURATION_S = 10
SOAK_FRAME_COUNT = 100_000
# (Sortsight's, the peer's) image counts, chosen so that a round takes each several seconds.
SMALL_IMAGE_COUNTS = (3000, 600)
LARGE_IMAGE_COUNTS = (120, 30)
SIGLIP_IMAGE_COUNTS = (80, 24)
COLUMNS = ("workload", "model", "Sortsight", "peer", "ratio", "time over the lower bound")


class Workload(StrEnum):
    SMALL_FAST = "small-fast"
    LARGE_FAST = "large-fast"
    LARGE = "large"
    BELT_FAST = "belt-fast"
    BELT = "belt"
    LIVE_FAST = "live-fast"
    LIVE = "live"
    STILL = "still"
    MEMORY = "memory"
    START = "start"
    SIGLIP = "siglip"
    TRAIN = "train"


class TableRow(NamedTuple):
    """The formatted cells, in the order of `COLUMNS`. A ratio above 1 favors Sortsight."""

    workload: str
    model: str
    sortsight: str
    peer: str = ""
    ratio: str = ""
    lower_bound: str = ""


@dataclass
class Comparison:
    peer_python: Path
    garbage_directory: Path
    photo_directory: Path
    model_path: Path
    fast_model_path: Path
    workload_scale: float
    training_timeout_factor: float
    working_directory: Path
    _peer_metrics_cache: dict[tuple[object, ...], Any] = field(default_factory=dict)

    def measure_workload(self, workload: Workload) -> Iterator[TableRow]:
        match workload:
            case Workload.SMALL_FAST:
                directories = map(self._prepare_small_images, SMALL_IMAGE_COUNTS)
                yield self._compare_throughput("512x384 JPEGs", self.fast_model_path, *directories)
            case Workload.LARGE_FAST:
                directories = map(self._prepare_large_images, LARGE_IMAGE_COUNTS)
                yield self._compare_throughput("12 MP JPEGs", self.fast_model_path, *directories)
            case Workload.LARGE:
                directory = self._prepare_large_images(min(LARGE_IMAGE_COUNTS))
                yield self._compare_throughput("12 MP JPEGs", self.model_path, directory, directory)
            case Workload.SIGLIP:
                directories = map(self._prepare_small_images, SIGLIP_IMAGE_COUNTS)
                yield self._compare_throughput(
                    "512x384 against SigLIP",
                    self.model_path,
                    *directories,
                    peer_job="measure_siglip_directory",
                )
            case Workload.BELT_FAST | Workload.BELT:
                is_fast = workload is Workload.BELT_FAST
                yield self._compare_belt(self.fast_model_path if is_fast else self.model_path)
            case Workload.LIVE_FAST | Workload.LIVE:
                model_path = self.model_path if workload is Workload.LIVE else self.fast_model_path
                yield from self._compare_live("live belt", model_path, self._prepare_videos()[0])
            case Workload.STILL:
                yield from self._compare_live("still", self.model_path, self._prepare_videos()[1])
            case Workload.MEMORY:
                yield self._measure_memory()
            case Workload.START:
                yield self._compare_startup()
            case Workload.TRAIN:
                yield self._compare_training()

    def run_peer_job(self, *arguments: object) -> ProcessResult:
        command = [self.peer_python, "-m", "benchmarks.peer", *arguments]
        return run_process(command, self.working_directory)

    def _measure_peer(self, *arguments: object) -> Any:
        if arguments not in self._peer_metrics_cache:
            self._peer_metrics_cache[arguments] = self.run_peer_job(*arguments).metrics
        return self._peer_metrics_cache[arguments]

    def _measure_sortsight(self, *arguments: object) -> Any:
        command = [sys.executable, "-m", "benchmarks.sortsight_jobs", *arguments]
        return run_process(command, self.working_directory).metrics

    def _prepare_small_images(self, image_count: int) -> Path:
        return self._prepare_images("small", self.garbage_directory / "test", image_count)

    def _prepare_large_images(self, image_count: int) -> Path:
        return self._prepare_images("large", self.photo_directory, image_count)

    def _prepare_images(self, name: str, source: Path, image_count: int) -> Path:
        directory = self.working_directory / f"{name}-{image_count}"
        if not directory.exists():
            scaled_count = max(2, int(image_count * self.workload_scale))
            create_image_directory(directory, source, scaled_count)
        return directory

    def _compare_throughput(
        self, name: str, model_path: Path, *directories: Path, peer_job: str = "measure_directory"
    ) -> TableRow:
        sortsight_directory, peer_directory = directories
        peer_rate = self._measure_peer(peer_job, peer_directory)["images_per_s"]
        metrics = self._measure_sortsight("measure_directory", model_path, sortsight_directory)
        rate, max_rate = metrics["images_per_s"], metrics["max_images_per_s"]
        return TableRow(
            name,
            model_path.stem,
            f"{rate:.1f}/s",
            f"{peer_rate:.1f}/s",
            f"{rate / peer_rate:.1f}x",
            f"{max_rate / rate:.2f}x of {max_rate:.0f}/s",
        )

    def _measure_station(self, *arguments: object) -> Any:
        command = [sys.executable, "-m", "benchmarks.station_jobs", *arguments]
        return run_process(command, self.working_directory).metrics

    def _prepare_videos(self) -> tuple[Path, Path]:
        """Return the paths of the running belt and of the still one."""
        paths = self.working_directory / "belt.mp4", self.working_directory / "still.mp4"
        if not paths[0].exists():
            image_directory = self.garbage_directory / "test"
            self._measure_station("write_videos", image_directory, *paths, LIVE_DURATION_S)
            self.run_peer_job("export_yolo_detector")
        return paths

    def _compare_belt(self, model_path: Path) -> TableRow:
        video_path, _ = self._prepare_videos()
        image_directory = self.garbage_directory / "test"
        metrics = self._measure_station("measure_belt", model_path, video_path, image_directory)
        rate = metrics["images_per_s"]
        peer_rate = self._measure_peer("measure_belt", video_path)["images_per_s"]
        counts = "{counted_once_count} of {item_count} items once, {event_count} events"
        return TableRow(
            "720p belt video, frames",
            model_path.stem,
            f"{rate:.0f}/s; {counts.format_map(metrics)}",
            f"{peer_rate:.1f}/s",
            f"{rate / peer_rate:.1f}x",
        )

    def _compare_live(self, name: str, model_path: Path, video_path: Path) -> Iterator[TableRow]:
        duration_s = max(1.0, LIVE_DURATION_S * min(self.workload_scale, 1))
        metrics = self._measure_station("measure_live", model_path, video_path, duration_s)
        peer_metrics = self._measure_peer("measure_live", video_path, duration_s)
        for title, key, unit in (
            ("frames", "frames_per_s", "/s"),
            ("time per frame", "latency_ms", " ms"),
            ("CPU", "cpu_percent", "%"),
        ):
            ratio = metrics[key] / peer_metrics[key]
            yield TableRow(
                f"{name}, {title}",
                model_path.stem,
                f"{metrics[key]:.1f}{unit}",
                f"{peer_metrics[key]:.1f}{unit}",
                f"{ratio if key == 'frames_per_s' else 1 / ratio:.1f}x",
            )

    def _measure_memory(self) -> TableRow:
        frame_count = max(10, round(SOAK_FRAME_COUNT * self.workload_scale))
        metrics = self._measure_station(
            "measure_memory", self.fast_model_path, self.garbage_directory / "test", frame_count
        )
        cell = "{early_rss_mb:.0f} MB, then {final_rss_mb:.0f} MB; {event_count} events"
        name = f"memory after {frame_count // 10:,} and {frame_count:,} frames"
        return TableRow(name, self.fast_model_path.stem, cell.format_map(metrics))

    def _compare_startup(self) -> TableRow:
        image_path = min(self._prepare_small_images(min(SIGLIP_IMAGE_COUNTS)).iterdir())
        arguments = ["classify", image_path, "--model", self.model_path, "--format", "jsonl"]
        load_script = "import sys, onnxruntime; print(onnxruntime.InferenceSession(sys.argv[1]))"
        commands = (
            [sys.executable, "-m", "desktop", *arguments],
            [self.peer_python, "-m", "benchmarks.peer", "classify_image", image_path],
            [sys.executable, "-u", "-c", load_script, self.model_path],
        )
        rounds = [
            [run_process(command, self.working_directory).first_line_s for command in commands]
            for _ in range(ROUND_COUNT)
        ]
        sortsight_s, peer_s, lower_bound_s = map(statistics.median, zip(*rounds, strict=True))
        return TableRow(
            "start to first result",
            self.model_path.stem,
            f"{sortsight_s:.2f} s",
            f"{peer_s:.2f} s",
            f"{peer_s / sortsight_s:.1f}x",
            f"{sortsight_s / lower_bound_s:.2f}x of {lower_bound_s:.2f} s",
        )

    def _read_best_accuracy(self) -> float:
        paths = self.working_directory.glob("runs/*/history.json")
        epochs = (epoch for path in paths for epoch in json.loads(path.read_bytes())["epochs"])
        return max((float(epoch["val_accuracy"]) for epoch in epochs), default=0.0)

    def _compare_training(self) -> TableRow:
        name = f"training to {STOP_ACCURACY:.0%}"
        arguments = ["train", "garbage", "--kind", "accurate", "--data"]
        sortsight_s = run_process(
            [sys.executable, "-m", "trainer", *arguments, self.garbage_directory],
            self.working_directory,
            should_stop=lambda: self._read_best_accuracy() >= STOP_ACCURACY,
        ).elapsed_s
        if (best_accuracy := self._read_best_accuracy()) < STOP_ACCURACY:
            return TableRow(name, "train", f"{best_accuracy:.1%} at best")
        timeout_s = sortsight_s * self.training_timeout_factor
        peer = self.run_peer_job("train_resnet", self.garbage_directory, STOP_ACCURACY, timeout_s)
        peer_cell, ratio = f"{peer.elapsed_s:.0f} s", f"{peer.elapsed_s / sortsight_s:.1f}x"
        if (accuracy := peer.metrics["accuracy"]) < STOP_ACCURACY:
            peer_cell += f", stopped at {accuracy:.1%} after {peer.metrics['epoch_count']} epochs"
            ratio = f"over {ratio}"
        return TableRow(name, "train", f"{sortsight_s:.0f} s", peer_cell, ratio)


def _create_directory_option(name: str, help_text: str) -> Any:
    return typer.Option(name, exists=True, file_okay=False, resolve_path=True, help=help_text)


def compare_with_peers(
    peer_python: Annotated[
        Path, typer.Option("--peer-python", exists=True, help="The peers' Python program.")
    ],
    garbage_directory: Annotated[
        Path, _create_directory_option("--garbage", "TrashNet, as train, val and test folders.")
    ],
    photo_directory: Annotated[Path, _create_directory_option("--photos", "12-megapixel JPEGs.")],
    included_workloads: Annotated[
        list[Workload] | None, typer.Option("--row", help="Only this; may be repeated.")
    ] = None,
    excluded_workloads: Annotated[
        list[Workload] | None, typer.Option("--skip", help="Not this; may be repeated.")
    ] = None,
    model: Annotated[str, typer.Option("--model")] = "garbage",
    fast_model: Annotated[str, typer.Option("--fast-model")] = "garbage-fast",
    workload_scale: Annotated[
        float, typer.Option("--scale", min=0.001, help="Of the usual amount of work.")
    ] = 1.0,
    training_timeout_factor: Annotated[
        float,
        typer.Option(
            "--training-limit", min=0, help="Stop the peer at this multiple of our training time."
        ),
    ] = 6.0,
) -> None:
    """Measure Sortsight and its peers in turn, and print the ratios."""
    workloads = [
        workload
        for workload in included_workloads or Workload
        if workload not in (excluded_workloads or ())
    ]
    rows = []
    with tempfile.TemporaryDirectory(prefix="sortsight-benchmark-") as working_directory:
        comparison = Comparison(
            peer_python.absolute(),  # Resolving the symlink would leave the virtual environment.
            garbage_directory,
            photo_directory,
            find_model(model).resolve(),
            find_model(fast_model).resolve(),
            workload_scale,
            training_timeout_factor,
            Path(working_directory),
        )
        if set(workloads) - {Workload.SIGLIP, Workload.TRAIN}:
            ultralytics_version = comparison.run_peer_job("export_yolo").metrics
            print_message(f"Ultralytics {ultralytics_version}, {get_core_count()} cores")
        for workload in workloads:
            for row in comparison.measure_workload(workload):
                print_message(" | ".join(row))
                rows.append(row)
    print_table(COLUMNS, rows)


if __name__ == "__main__":
    run_command(lambda: typer.run(compare_with_peers))
