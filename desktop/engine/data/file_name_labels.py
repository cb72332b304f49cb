"""Labels in file names: `cat.12.jpg`, `cat_12.jpg`, `cat (3).jpg`, `cat12.jpg` or `12_cat.jpg`."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from desktop.engine.data.labels import normalize_label
from desktop.engine.data.split_names import is_plain_split_name, split_words

TEACHABLE_MACHINE_SEPARATOR = "-!-"

_SEPARATOR = r"[\s._()-]"
_NUMBERED_NAMES = (
    re.compile(rf"(?P<label>.*?[^\W\d_].*?)(?:{_SEPARATOR}++\d++)++\)?"),
    re.compile(r"(?P<label>\D+)\d+"),
    re.compile(rf"\d+{_SEPARATOR}++(?P<label>\D+)"),
)
_CAMERA_NAME = re.compile(r"(?![A-Z]{2,}_)[A-Z_]{1,5}\d{4,}")
"""A maker's code and a counter, as in the DCF standard's `P1010001`, but not `OK_0001`."""
_CAMERA_WORDS = re.compile(
    r"img|mvimg|mvi|mg|dsc[a-z]?|dcp|dcim|pxl|dji|gopr|vid|vlcsnap|whats(app)?|screenshot"
    r"|bildschirmfoto"
)
"""One of these words makes a name a device's."""
_GENERIC_WORDS = re.compile(
    r"images?|imgs|pics?|pict|pictures?|photos?|foto|bild|frames?|scans?|captures?|snapshots?|pano"
    r"|screen|shot|files?|downloads?|untitled|unnamed|samples?|cam|camera|copy|sam|win|signal|data"
)
"""A name that has no other words is no class, unlike `frame saw` or `traffic signal`."""


def read_file_name_labels(paths: Iterable[Path]) -> dict[Path, str]:
    """Return the label of each path that has one. A label of only one file is no class."""
    labels = {path: label for path in paths if (label := parse_file_name_label(path.stem))}
    counts = Counter(map(normalize_label, labels.values()))
    return {
        path: label
        for path, label in labels.items()
        if counts[normalize_label(label)] > 1 or TEACHABLE_MACHINE_SEPARATOR in path.stem
    }


def parse_file_name_label(stem: str) -> str | None:
    if TEACHABLE_MACHINE_SEPARATOR in stem:
        return stem.rpartition(TEACHABLE_MACHINE_SEPARATOR)[0].strip() or None
    match = next(filter(None, (pattern.fullmatch(stem) for pattern in _NUMBERED_NAMES)), None)
    if not match or _CAMERA_NAME.match(stem):
        return None
    label = match["label"].strip(" ._-")
    return None if is_generic_name(label) else label


def is_generic_name(name: str) -> bool:
    """Whether `name`, such as `IMG` or `images`, says nothing about the content."""
    words = split_words(name)
    return any(map(_CAMERA_WORDS.fullmatch, words)) or all(map(_GENERIC_WORDS.fullmatch, words))


def are_class_names(labels: Iterable[str]) -> bool:
    """Whether there are two or more, and not only the split names of `train0.jpg`, `test0.jpg`."""
    names = set(map(normalize_label, labels))
    return len(names) > 1 and not all(map(is_plain_split_name, names))
