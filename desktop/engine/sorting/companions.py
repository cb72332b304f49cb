"""Companion files, which pair with an image by name: sidecars, raw files and Live Photo videos."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath

from desktop.engine.common.file_names import fold_name
from desktop.engine.imaging.formats import IMAGE_SUFFIXES, RAW_SUFFIXES

_MEDIA_SUFFIXES = RAW_SUFFIXES | {".mov", ".mp4", ".m4v", ".wav"}
"""Raw files, Live Photo videos and cameras' voice memos. They can have sidecars of their own."""
_EDIT_SUFFIXES = {".xmp", ".aae", ".acr", ".pp3", ".out.pp3", ".arp", ".dop", ".on1"}
"""XMP, and the edits of Apple Photos, Camera Raw, RawTherapee, ART, DxO and ON1."""
_SIDECAR_SUFFIXES = _EDIT_SUFFIXES | {".txt", ".xml", ".yml", ".yaml", ".thm"}
"""Also captions, YOLO and Pascal VOC annotations, PhotoPrism's metadata and video thumbnails."""
_TAKEOUT_INFIX = ".supplemental-metadata"
_TAKEOUT_MAX_STEM_LENGTH = 46
"""Google Takeout truncates what precedes `.json` to this many characters."""


def _join_alternatives(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts)))


_TAKEOUT_INFIXES = (_TAKEOUT_INFIX[: index + 1] for index in range(len(_TAKEOUT_INFIX)))
_FILE_NAME = re.compile(
    rf"(?P<stem>.+?)(?P<media>{_join_alternatives(IMAGE_SUFFIXES | _MEDIA_SUFFIXES)})?"
    rf"(?P<sidecar>{_join_alternatives(_SIDECAR_SUFFIXES)}"
    rf"|(?(media)(?:{_join_alternatives(_TAKEOUT_INFIXES)})?)(?P<counter>\(\d+\))?\.json)?",
    re.IGNORECASE | re.DOTALL,
)
_ORIGINAL_EDITS_NAME = re.compile(r"(IMG_)O(\d.*\.aae)", re.IGNORECASE)
"""An iPhone exports `IMG_O1234.AAE` next to `IMG_1234.AAE`."""


@dataclass(frozen=True, slots=True)
class FileName:
    name: str
    stem: str
    """What an image and its companions share: `a` in `a.JPG`, `a.CR2` and `a.JPG.xmp`."""
    suffix: str
    is_companion: bool = False
    image_suffix: str = ""
    """In lower case. Set if the file pairs with only one of the images that have its stem."""

    def replace_stem(self, stem: str) -> str:
        if _ORIGINAL_EDITS_NAME.fullmatch(self.name):
            stem = stem.replace("_", "_O", 1)
        return stem + self.suffix


@lru_cache(maxsize=64)  # Planning parses the names of one group repeatedly.
def parse_file_name(name: str) -> FileName:
    original_edits = _ORIGINAL_EDITS_NAME.fullmatch(name)
    match = _FILE_NAME.fullmatch(original_edits.expand(r"\1\2") if original_edits else name)
    assert match is not None
    stem, media, sidecar, counter = match.groups("")
    if not sidecar and media.lower() not in _MEDIA_SUFFIXES:
        path = PurePath(name)
        return FileName(name, path.stem, path.suffix)
    # Takeout names the sidecar of `a(1).jpg` `a.jpg(1).json`.
    suffix = media + sidecar.replace(counter, "")
    image_suffix = media.lower() if media.lower() in IMAGE_SUFFIXES else ""
    return FileName(name, stem + counter, suffix, is_companion=True, image_suffix=image_suffix)


class CompanionIndex:
    """Pairs the files of one directory, as they are named at construction."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._companions_by_stem: defaultdict[str, list[FileName]] = defaultdict(list)
        self._images_by_companion: defaultdict[str, list[str]] = defaultdict(list)
        with os.scandir(directory) as entries:
            file_names = list(map(parse_file_name, sorted(entry.name for entry in entries)))
        for file_name in file_names:
            if file_name.is_companion and (directory / file_name.name).is_file():
                self._companions_by_stem[fold_name(file_name.stem)].append(file_name)
        for file_name in file_names:
            if file_name.suffix.lower() in IMAGE_SUFFIXES:
                for companion in self.find_companions(file_name):
                    self._images_by_companion[companion.name].append(file_name.name)

    def find_companions(self, image: FileName) -> list[FileName]:
        companions = [
            companion
            for companion in self._companions_by_stem.get(fold_name(image.stem), ())
            if companion.image_suffix in ("", image.suffix.lower()) and companion != image
        ]
        return companions + self._find_truncated_sidecars(image)

    def list_images(self, companion_name: str) -> list[Path]:
        image_names = self._images_by_companion.get(companion_name, ())
        return [self._directory / name for name in image_names]

    def _find_truncated_sidecars(self, image: FileName) -> list[FileName]:
        """The Takeout sidecar whose name was cut inside the image's name."""
        if len(image.name) <= _TAKEOUT_MAX_STEM_LENGTH:
            return []
        truncated_name = f"{image.name[:_TAKEOUT_MAX_STEM_LENGTH]}.json"
        stem = parse_file_name(truncated_name).stem
        return [
            FileName(sidecar.name, image.stem, f"{image.suffix}.json", is_companion=True)
            for sidecar in self._companions_by_stem.get(fold_name(stem), ())
            if fold_name(sidecar.name) == fold_name(truncated_name) and stem != image.stem
        ]
