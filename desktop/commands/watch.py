"""`sortsight watch SOURCE`"""

import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from desktop.commands import options
from desktop.console import discard_stdout, print_message
from desktop.engine.common.errors import UsageError
from desktop.engine.inference.catalog import DEFAULT_MODEL
from desktop.engine.inference.metadata import DEFAULT_STRICTNESS


def watch_source(
    address: Annotated[
        str,
        typer.Argument(metavar="source", help="A camera's number, a video file or a stream URL."),
    ],
    model: options.Model = DEFAULT_MODEL,
    region_text: Annotated[
        str,
        typer.Option(
            "--roi", metavar="X,Y,W,H", help="The region to watch, in fractions of the frame."
        ),
    ] = "0,0,1,1",
    config_path: Annotated[
        Path | None, typer.Option("--config", metavar="FILE", help="A TOML file of outputs.")
    ] = None,
    mode: options.OptionalMode = None,
    detector_name: options.OptionalDetector = None,
    video_path: Annotated[
        Path | None,
        typer.Option("--save", metavar="VIDEO", help="Write the frames with boxes and labels."),
    ] = None,
    strictness: options.Strictness = DEFAULT_STRICTNESS,
    normalization: options.Normalization = None,
    resize: options.Resize = None,
) -> None:
    """Print a line for each item that a camera sees, and send it to the outputs."""
    stop_event = threading.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda *_: stop_event.set())

    # Imported after the handlers are installed, so that a signal during start-up exits cleanly.
    from desktop.engine.inference.detector import Detector
    from desktop.live.capture.sources import parse_source
    from desktop.live.config import StationConfig, read_config
    from desktop.live.headless import run_headless
    from desktop.live.live_classifier import open_live_classifier
    from desktop.live.region import Region
    from desktop.live.tracking.frame_processor import PipelineSettings

    region, source = Region.parse(region_text), parse_source(address)
    config = read_config(config_path) if config_path else StationConfig()
    if config_path and not any(section.enabled for section in config.sections.values()):
        print_message(f"{config_path} enables no output, so events are only printed.")
    classifier = open_live_classifier(
        model, strictness=strictness, normalisation=normalization, resize=resize
    )
    detector = Detector.open(detector_name) if detector_name else None
    settings = PipelineSettings(classifier, region, mode, detector)
    if detector and settings.effective_mode == "scene":
        raise UsageError("Mode scene uses no --detector. Add --mode items or --mode gestures.")
    try:
        run_headless(
            source,
            settings,
            config,
            stop_event,
            on_event=lambda event: print(event.to_json(), flush=True),
            on_message=print_message,
            video_path=video_path,
        )
    except BrokenPipeError:  # The reader, such as `head`, closed the pipe: not an error.
        discard_stdout()
