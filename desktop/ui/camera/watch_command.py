"""The `sortsight watch` command line that is equivalent to the camera page's state."""

import os
import shlex
import subprocess
from pathlib import Path

from desktop.live.capture.sources import Source, SourceKind
from desktop.live.config import get_window_config_path
from desktop.live.region import WHOLE_FRAME
from desktop.live.tracking.frame_processor import PipelineSettings


def format_watch_command(
    source: Source | None, settings: PipelineSettings | None, video_path: Path | None
) -> str:
    """Quote for the platform's shell. A stream's URL is omitted: it may contain a password."""
    address = source.address if source and source.kind is not SourceKind.STREAM else "SOURCE"
    arguments = ["sortsight", "watch", address]
    if settings:
        arguments += ["--model", str(settings.classifier.path)]
        arguments += ["--strictness", f"{settings.classifier.strictness:g}"]
        if settings.region != WHOLE_FRAME:
            arguments += ["--roi", str(settings.region)]
        if settings.mode:
            arguments += ["--mode", settings.mode]
        if settings.detector:
            arguments += ["--detector", str(settings.detector.path.absolute())]
    if video_path:
        arguments += ["--save", str(video_path)]
    arguments += ["--config", str(get_window_config_path())]
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)
