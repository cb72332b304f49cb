"""Copies of images with their detections drawn on them."""

import io
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from PIL import Image

from desktop.engine.common.file_names import generate_numbered_names
from desktop.engine.common.file_system import write_atomically
from desktop.engine.common.file_transfer import move_file, remove_file
from desktop.engine.imaging.decoding import read_image
from desktop.engine.inference.drawing import draw_objects
from desktop.engine.inference.results import Detection

JPEG_QUALITY = 90
"""Keeps the captions free of visible artifacts."""
RETAINED_SUFFIXES = (".png", ".jpg", ".jpeg")


def encode_annotated_copy(path: Path, detections: Iterable[Detection]) -> bytes:
    """Return a full-size, upright file without metadata: PNG for a `.png`, otherwise JPEG."""
    objects = [(detection.box, detection.result) for detection in detections]
    image, buffer = Image.fromarray(draw_objects(read_image(path), objects)), io.BytesIO()
    image.save(buffer, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=JPEG_QUALITY)
    return buffer.getvalue()


class AnnotatedCopyWriter:
    """Mirrors the directories below `input_paths`. A name that is in use gets a number."""

    def __init__(self, output_directory: Path, input_paths: Iterable[Path]) -> None:
        self._output_directory = output_directory
        self._input_directories = {path for path in input_paths if path.is_dir()}
        self._names_by_path: dict[Path, Iterator[str]] = {}
        """Resumes each numbering, so that many equal names take linear time."""

    def write_copy(self, source: Path, data: bytes) -> Path:
        """Write `encode_annotated_copy`'s result atomically, and return its path."""
        preferred_path = self._output_directory / self._get_relative_path(source)
        names = self._names_by_path.setdefault(
            preferred_path, generate_numbered_names(preferred_path.name)
        )
        temporary_path = preferred_path.with_name(f".{secrets.token_hex(6)}.part")
        write_atomically(temporary_path, data)
        try:
            while True:
                path = preferred_path.with_name(next(names))
                with suppress(FileExistsError):
                    move_file(temporary_path, path, temporary_path)
                    return path
        finally:
            remove_file(temporary_path)

    def _get_relative_path(self, source: Path) -> Path:
        roots = (parent for parent in source.parents if parent in self._input_directories)
        path = source.relative_to(next(roots, source.parent))
        if os.pardir in path.parts:  # As for `../a.jpg` beside the input directory `.`.
            path = Path(path.name)
        return path if path.suffix.lower() in RETAINED_SUFFIXES else path.with_suffix(".jpg")
