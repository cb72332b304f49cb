"""Directories that an application or the system manages, and that moving a file would corrupt."""

import re
from enum import StrEnum
from pathlib import Path


class ManagedKind(StrEnum):
    LIBRARY = "an application's library"
    BUNDLE = "an application bundle"
    RECYCLE_BIN = "a recycle bin"
    CACHE = "a thumbnail store"
    BACKUP = "a backup or a system folder"


_NAME_PATTERNS = {
    ManagedKind.LIBRARY: (
        # Photos, iPhoto, Aperture, iMovie, Lightroom, Capture One, Eagle, Final Cut Pro.
        r".+\.\w*(library|catalog)",
        r".+\.(lrdata|lrcat-data|lrprev|apvault|approject|fcpbundle|rcproject|theater)",
        r".+\.(imovieproject|dtbase2)|photo booth-mediathek",
        r".+\.(photos?library|aplibrary|lrdata|cocatalog)[ ._-].+",  # A copy: `.lrdata.bak`.
        r"(iphoto|photo booth) library|imovie (events|projects)(\.localized)?",
        r"captureone|luminar (\w+ )?catalog|\.picasaoriginals",
    ),
    ManagedKind.BUNDLE: (
        r".+\.(app|appex|bundle|framework|plugin|lrplugin|lrdevplugin|xcassets)",
        r".+\.(pages|numbers|key|rtfd|pxd|scriv|band|logicx|imoviemobile|graffle)",  # Documents.
    ),
    ManagedKind.RECYCLE_BIN: (
        r"[$#@.]_?recycled?([ ._-]?bin)?",  # Windows, Synology, QNAP, Samba.
        r"recycler|recycle\.bin|recycle bin( - .+)?|network trash folder|trashbox",
        r"\.(trash(es|-\d+)?|dtrash|stversions)",
    ),
    ManagedKind.CACHE: (
        r"@eadir|\.?@__thumb|\.(thumbnails|thumbs|sh_thumbnails|wdmc)|ipod photo cache",
    ),
    ManagedKind.BACKUP: (
        r"[#@.]snapshots?|@recently-snapshot|.+\.(backupdb|sparsebundle|backupbundle)",
        r"system volume information|lost\+found",
    ),
}
_MANAGED_NAME = re.compile(
    "|".join(f"(?P<{kind.name}>{'|'.join(names)})" for kind, names in _NAME_PATTERNS.items()),
    re.IGNORECASE,
)
_RECYCLE_BIN_MARKERS = {
    "trash": ("info/*.trashinfo", "../*.cosessiondb"),  # freedesktop; a Capture One session.
    "recycled": ("info2",),  # Windows on FAT.
}
"""These names are also common class names, so a match of one of the globs must confirm them."""


def identify_managed_directory(directory: Path) -> ManagedKind | None:
    """Judges `directory` itself, not its ancestors. Letter case is ignored."""
    if (match := _MANAGED_NAME.fullmatch(directory.name)) and match.lastgroup:
        return ManagedKind[match.lastgroup]
    markers = _RECYCLE_BIN_MARKERS.get(directory.name.lower(), ())
    is_recycle_bin = any(any(directory.glob(marker, case_sensitive=False)) for marker in markers)
    return ManagedKind.RECYCLE_BIN if is_recycle_bin else None


def find_managed_ancestor(directory: Path) -> tuple[Path, ManagedKind] | None:
    """The outermost managed directory that is or contains `directory`, which must be resolved."""
    for ancestor in (*reversed(directory.parents), directory):
        if kind := identify_managed_directory(ancestor):
            return ancestor, kind
    return None
