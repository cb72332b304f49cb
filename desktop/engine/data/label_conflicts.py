"""Finds images that are in two classes, as identical files or as resized or recompressed copies."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.common.errors import ImageError
from desktop.engine.common.formatting import format_count
from desktop.engine.data.layouts import Example
from desktop.engine.data.near_duplicates import find_nearest_in_other_class
from desktop.engine.imaging.decoding import read_image

MAX_COPY_DISTANCE = 0.15
"""Between fingerprints. Photos resized to 40-100% and recompressed stay within it."""
COMPARISON_SIDE_PX = 48
DECODE_SIDE_PX = 512
"""A JPEG that is decoded at a smaller scale is shifted against a copy of another size."""
MAX_PIXEL_DIFFERENCE = 30
"""In 8-bit levels. Resized photos stay below it, and a small part or defect exceeds it."""
MAX_COMPARED_PAIRS = 200
"""Bounds the decoding time where a fixed camera makes all fingerprints similar."""
MAX_LISTED_PAIRS = 10


def report_label_conflicts(examples: Sequence[Example], fingerprints: FloatArray) -> list[str]:
    """Return one warning that names the images that are in two classes, or no warning.

    `fingerprints` has one row per example, from `compute_fingerprint`.
    """
    class_indices: IntArray = np.unique_inverse([e.label for e in examples]).inverse_indices
    pairs = find_nearest_in_other_class(fingerprints, class_indices, MAX_COPY_DISTANCE)
    read_thumbnail = cache(_read_thumbnail)
    lines = []
    for first_index, second_index in pairs[:MAX_COMPARED_PAIRS]:
        first, second = examples[first_index], examples[second_index]
        try:
            difference = np.abs(read_thumbnail(first.path) - read_thumbnail(second.path)).max()
        except ImageError:
            continue  # The file was removed or changed after its fingerprint was computed.
        if difference <= MAX_PIXEL_DIFFERENCE:
            lines.append(f"\n  {first.path} ({first.label}) = {second.path} ({second.label})")
    if not lines:
        return []
    count = format_count(len(lines), "image")
    is_complete = len(pairs) <= MAX_COMPARED_PAIRS
    return [
        f"Found {count if is_complete else f'at least {count}'} in two classes. "
        f"Remove each from the wrong class{', such as' if len(lines) > MAX_LISTED_PAIRS else ''}:"
        + "".join(sorted(lines)[:MAX_LISTED_PAIRS])
    ]


def _read_thumbnail(path: Path) -> FloatArray:
    """Not `resize_image`, whose halving shifts an image of odd size against its copies."""
    image = Image.fromarray(read_image(path, DECODE_SIDE_PX, is_thumbnail=True))
    return np.asarray(image.resize((COMPARISON_SIDE_PX,) * 2, Image.Resampling.BICUBIC), np.float32)
