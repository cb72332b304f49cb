"""Snapshot files, as the station writes them."""

import zlib

from desktop.engine.projects.snapshots import SnapshotRecord, encode_snapshot
from tests.helpers.samples import COLORS, make_image


def write_snapshot(path, top_labels=tuple(COLORS), model_name="colors"):
    """The record names the directory of `path`. Each file name has its own image."""
    record = SnapshotRecord(
        model_name=model_name, directory_name=path.parent.name, top_labels=top_labels
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    image = make_image("red", (48, 32), seed=zlib.crc32(path.name.encode()))
    path.write_bytes(encode_snapshot(image, record))
    return path


def move_snapshot(path, directory_name):
    directory = path.parent.parent / directory_name
    directory.mkdir(exist_ok=True)
    return path.move_into(directory)
