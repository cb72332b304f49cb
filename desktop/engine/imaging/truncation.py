"""Distinguishes a truncated file from one that lacks only its end marker.

Decoders cannot be trusted with this: they stop at the first frame's last row, accept zero padding
as image data, and reject a complete JPEG without an end marker, such as a Samsung panorama.
"""

import io
import os
import re
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

from PIL import Image

from desktop.engine.common.errors import ImageError

type ImageOpener = Callable[[BinaryIO], Image.Image]

_TRUNCATION_REASON = "The file is cut off."
_END_MARKERS = {"JPEG": b"\xff\xd9", "PNG": b"\0\0\0\0IEND\xaeB`\x82", "GIF": b"\0;"}
_MPO_ENTRIES_TAG = 0xB002

_JPEG_BLOCK_COEFFICIENTS = 64
_JPEG_START_OF_SCAN = b"\xff\xda"
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
"""Excludes what entropy-coded data contains: stuffed zeros, restart markers and fill bytes."""
_JPEG_INTER_SCAN_SEGMENT = re.compile(rb"\xff[\xc4\xda\xdb\xdd\xe0-\xef\xfe][\x00\x01]")
"""A table, scan header or comment below 512 bytes. A vendor's trailer is unlikely to match."""
_JPEG_FILLER = b"".join(bytes([*range(0x55, 0x95), 0xFF, 0xD0 + index]) for index in range(8))
"""Arbitrary entropy-coded data, with every restart marker so that a decoder resumes within it."""


def has_end_marker(file: BinaryIO, image_format: str) -> bool:
    """Data may follow the marker: phones append videos. True if the format has no end marker."""
    end_marker = _END_MARKERS.get(image_format)
    if end_marker is None or _ends_with(file, end_marker):
        return True
    file.seek(0)
    data = file.read()
    if image_format == "JPEG":
        _, end_offset = _parse_jpeg_scans(data)
        return data.startswith(end_marker, end_offset)
    if image_format == "GIF":
        return data.rstrip(b"\0\r\n ").endswith(end_marker)
    return end_marker in data


def restore_end_marker(file: BinaryIO, image_format: str, open_image: ImageOpener) -> BinaryIO:
    """Return a copy of `file` with an end marker. Raise ImageError if image data is missing too."""
    file.seek(0)
    data, end_marker = file.read(), _END_MARKERS[image_format]
    if image_format == "JPEG":
        _, end_offset = _parse_jpeg_scans(data)
        data = data[:end_offset].rstrip(b"\0").removesuffix(end_marker[:1])
        is_complete = _is_complete_jpeg(data, open_image)
    else:
        is_complete = image_format == "PNG" and _is_valid_png(
            open_image(io.BytesIO(data + end_marker))
        )
    if not is_complete:
        raise ImageError(_TRUNCATION_REASON)
    return io.BytesIO(data + end_marker)


def check_mpo_size(image: Any, file: BinaryIO) -> None:
    """Raise ImageError if an MPO file ends within a frame that its index declares.

    An editor may drop whole frames and leave the index, so a final end marker is sufficient.
    """
    declared_bytes = sum(entry["Size"] for entry in image.mpinfo[_MPO_ENTRIES_TAG])
    end_marker = _END_MARKERS["JPEG"]
    is_short = file.seek(0, os.SEEK_END) + len(end_marker) < declared_bytes
    if is_short and not _ends_with(file, end_marker):
        raise ImageError(_TRUNCATION_REASON)


def _ends_with(file: BinaryIO, suffix: bytes) -> bool:
    file.seek(max(0, file.seek(0, os.SEEK_END) - len(suffix)))
    return file.read() == suffix


def _parse_jpeg_scans(data: bytes) -> tuple[list[bytes], int]:
    """Return each scan's header, and the offset at which the last scan's data ends."""
    offset, scan_headers = 2, list[bytes]()
    while marker := _JPEG_MARKER.search(data, offset):
        if scan_headers and not _JPEG_INTER_SCAN_SEGMENT.match(data, marker.start()):
            return scan_headers, marker.start()
        offset = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        if marker[0] == _JPEG_START_OF_SCAN:
            scan_headers.append(data[marker.end() + 2 : offset])
    return scan_headers, len(data)


def _is_complete_jpeg(data: bytes, open_image: ImageOpener) -> bool:
    """`data` ends with its last scan. If that is whole, the decoder ignores what follows it."""
    checksums = set()
    for filler in (b"", _JPEG_FILLER):
        image = open_image(io.BytesIO(data + filler + _END_MARKERS["JPEG"]))
        if not image.info.get("progressive"):
            image.draft(None, (1, 1))
        elif _count_final_coefficients(data) < _JPEG_BLOCK_COEFFICIENTS * len(image.getbands()):
            return False
        checksums.add(zlib.crc32(image.tobytes()))
    return len(checksums) == 1


def _count_final_coefficients(data: bytes) -> int:
    """Count the DCT coefficients, over all components, that a scan refines to their last bit."""
    scan_headers, _ = _parse_jpeg_scans(data)
    return sum(
        component_count * (last_index - first_index + 1)
        for component_count, *_, first_index, last_index, bit_positions in scan_headers
        if bit_positions & 0x0F == 0
    )


def _is_valid_png(image: Image.Image) -> bool:
    """Whether every chunk is whole, by its checksum."""
    try:
        image.verify()
    except OSError, SyntaxError:
        return False
    return True
