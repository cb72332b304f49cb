"""The station's jobs for `benchmarks.compare`, on a generated belt of real items."""

import threading
from collections import Counter
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks import timing
from benchmarks.scenes import Belt, Scene
from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.process import configure_process
from desktop.engine.imaging.decoding import read_image
from desktop.engine.imaging.discovery import find_images
from desktop.engine.inference.metadata import DEFAULT_STRICTNESS
from desktop.live.capture.sources import Frame, parse_source
from desktop.live.config import StationConfig
from desktop.live.events import Event
from desktop.live.headless import run_headless
from desktop.live.live_classifier import open_live_classifier
from desktop.live.tracking.frame_processor import FrameProcessor, PipelineSettings
from trainer.data.cutouts import compute_bounding_box, extract_cutout

BELT = Belt(item_count=40, lane_count=2, speed=0.7, spacing=0.7)
"""Two items a second."""
FRAME_SIZE_PX = (1280, 720)
STILL_TIME_S = 5.0
"""The still scene is the belt at this time, with several items in view."""
SOAK_SIZE_PX = (480, 270)
SOAK_ITEM_COUNT = 12
"""The memory job repeats a short, small video that it holds in memory."""


def create_belt_scene(
    image_directory: str, belt: Belt = BELT, size_px: tuple[int, int] = FRAME_SIZE_PX
) -> Scene:
    """The items are cut out of photos with a plain, light background, such as TrashNet's."""
    paths = list(find_images([Path(image_directory)]))
    indices = np.random.default_rng(0).permutation(len(paths))[: belt.item_count]
    return belt.create_scene(size_px, sprites=[_load_sprite(paths[index]) for index in indices])


def write_videos(image_directory: str, belt_path: str, still_path: str, duration_s: str) -> None:
    scene = create_belt_scene(image_directory)
    scene.save_video(Path(belt_path))
    stopped_belt = replace(BELT, pauses_s=[(STILL_TIME_S, STILL_TIME_S + 2 * float(duration_s))])
    still_scene = create_belt_scene(image_directory, stopped_belt)
    replace(still_scene, start_s=STILL_TIME_S, duration_s=2 * float(duration_s)).save_video(
        Path(still_path)
    )


def measure_belt(model_path: str, video_path: str, image_directory: str) -> timing.Metrics:
    """Run the video through `watch`'s code, including its decoding."""
    scene, settings, events = (
        create_belt_scene(image_directory),
        _open_settings(model_path),
        list[Event](),
    )

    def watch_video() -> int:
        events.clear()
        run_headless(
            parse_source(video_path),
            settings,
            StationConfig(),
            threading.Event(),
            on_event=events.append,
            on_message=lambda _: None,
        )
        return round(scene.duration_s * scene.fps)

    metrics = timing.measure_throughput(watch_video)
    counts = Counter(scene.find_nearest_object(event.box, event.position_s) for event in events)
    return metrics | {
        "item_count": len(scene.objects),
        "event_count": len(events),
        "counted_once_count": sum(count == 1 for count in counts.values()),
    }


def measure_live(model_path: str, video_path: str, duration_s: str) -> timing.Metrics:
    """Process frames as from a camera, with the classifier on its own thread."""
    processor = FrameProcessor(_open_settings(model_path), is_blocking=False)
    return timing.measure_live_processing(
        lambda bgr_frame, time_s: processor.process_frame(Frame(bgr_frame, time_s)),
        video_path,
        float(duration_s),
    )


def measure_memory(model_path: str, image_directory: str, frame_count: str) -> timing.Metrics:
    """Return the resident memory after a tenth of the frames and after all of them."""
    belt = replace(BELT, item_count=SOAK_ITEM_COUNT)
    scene = create_belt_scene(image_directory, belt, SOAK_SIZE_PX)
    frames = islice(cycle(scene.generate_frames()), int(frame_count))
    processor, rss_mb, event_count = FrameProcessor(_open_settings(model_path)), [], 0
    for index, frame in enumerate(frames, start=1):
        event_count += len(processor.process_frame(Frame(frame.bgr, index / scene.fps)).events)
        if index in (int(frame_count) // 10, int(frame_count)):
            rss_mb.append(psutil.Process().memory_info().rss / 1e6)
    return {"early_rss_mb": rss_mb[0], "final_rss_mb": rss_mb[-1], "event_count": event_count}


def _open_settings(model_path: str) -> PipelineSettings:
    return PipelineSettings(open_live_classifier(model_path, strictness=DEFAULT_STRICTNESS))


def _load_sprite(path: Path) -> ImageArray:
    cutout = extract_cutout(read_image(path))
    left, top, width, height = compute_bounding_box(cutout)
    bgra = cutout[top : top + height, left : left + width, [2, 1, 0, 3]] * (1, 1, 1, 255)
    return np.ascontiguousarray(bgra.clip(0, 255), np.uint8)


if __name__ == "__main__":
    configure_process()
    timing.run_requested_job([write_videos, measure_belt, measure_live, measure_memory])
