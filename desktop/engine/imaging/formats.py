"""Supported image formats: suffixes and file signatures."""

import re

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif"}
    | {".heic", ".heif", ".hif", ".tif", ".tiff", ".bmp", ".gif"}
)
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".dng", ".erf", ".iiq", ".nef", ".nrw", ".pef", ".sr2", ".srw"}
    | {".cr3", ".crw", ".dcr", ".fff", ".gpr", ".kdc", ".mef", ".mos", ".mrw", ".orf", ".ori"}
    | {".raf", ".raw", ".rw2", ".rwl", ".srf", ".x3f"}
)
"""Many camera raw files have a TIFF signature but contain sensor data."""

HEADER_BYTES = 48
"""Covers every signature, including the compatible brands in an AVIF file's `ftyp` box."""
_SIGNATURES = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)"
    rb"|(?P<PNG>\x89PNG\r\n\x1a\n)"
    rb"|(?P<WEBP>RIFF....WEBP)"
    rb"|(?P<AVIF>....ftyp(?:....)*?avi[fs])"
    rb"|(?P<HEIF>....ftyp(?:hei[cxms]|hev[cxms]|mif1|msf1))"
    rb"|(?P<TIFF>II[*+]\0|MM\0[*+])"
    rb"|(?P<BMP>BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0)"
    rb"|(?P<GIF>GIF8[79]a)",
    re.DOTALL,
)


def detect_format(header: bytes) -> str | None:
    """Return Pillow's name for the format whose signature `header` starts with."""
    match = _SIGNATURES.match(header[:HEADER_BYTES])
    return match.lastgroup if match else None
