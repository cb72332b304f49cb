"""The station's snapshots: the record in each file, and their listing for review."""

import io
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from pathlib import Path

import msgspec
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.file_names import UNSURE_DIRECTORY, fold_name
from desktop.engine.data.labels import LabelMatcher
from desktop.engine.imaging.discovery import find_images
from desktop.engine.inference.classifier import Classifier
from desktop.engine.review.corrections import CorrectionStore

JPEG_QUALITY = 95
"""Snapshots become examples, so their artifacts must not change a model's features."""
MAX_LISTED_COUNT = 200
"""Of the unlabeled snapshots of one category: more than a user reviews at a time."""


class SnapshotRecord(msgspec.Struct, frozen=True, kw_only=True):
    """JSON in the JPEG's comment, which stays with a file that is moved or renamed."""

    version: int = msgspec.field(default=1, name="sortsight_snapshot")
    model_name: str = msgspec.field(name="model")
    """The stem of the model's file, without its directory."""
    directory_name: str = msgspec.field(name="folder")
    """The directory to which the station wrote the file. In any other, the user has labeled it."""
    top_labels: tuple[str, ...] = msgspec.field(name="top")
    """By descending confidence, also if the status was `unsure`."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    path: Path
    category: str | None
    """The label that its directory stands for. None is `unsure`."""
    top_labels: tuple[str, ...] = ()
    """Empty for a file without a record."""
    is_moved: bool = False
    correction: str | None = None
    """The label in the `CorrectionStore`."""

    @property
    def user_label(self) -> str | None:
        """None unless the user has labeled, confirmed or moved it."""
        return self.correction or (self.category if self.is_moved else None)

    @property
    def suggested_label(self) -> str | None:
        """The label that confirming it assigns: its directory's, or else the best guess."""
        return self.category or next(iter(self.top_labels), None)


@dataclass(frozen=True)
class SnapshotListing:
    snapshots: tuple[Snapshot, ...]
    """Newest first."""
    older_count: int
    """The snapshots that are omitted because of `MAX_LISTED_COUNT`."""
    other_model_count: int
    """The snapshots of other models, whether or not they are listed."""


def encode_snapshot(rgb_crop: ImageArray, record: SnapshotRecord) -> bytes:
    # `json` escapes the lone surrogates of a name that is not valid Unicode, and msgspec raises.
    buffer, comment = io.BytesIO(), json.dumps(msgspec.to_builtins(record))
    Image.fromarray(rgb_crop).save(buffer, "JPEG", quality=JPEG_QUALITY, comment=comment)
    return buffer.getvalue()


def read_snapshot_record(path: Path) -> SnapshotRecord | None:
    """Reads the header alone. Returns None for a file without a valid record."""
    try:
        with JpegImageFile(path) as image:
            return msgspec.convert(json.loads(image.info.get("comment", b"")), SnapshotRecord)
    except OSError, SyntaxError, ValueError:  # Pillow raises SyntaxError for another format.
        return None


def list_snapshots(
    directory: Path,
    classifier: Classifier,
    corrections: CorrectionStore,
    *,
    include_other_models: bool = False,
    on_progress: Callable[[], object] = lambda: None,
) -> SnapshotListing:
    """List each snapshot that the user has labeled, and the newest others of each category.

    `on_progress` is called before each file, and may raise to cancel.
    """
    matcher, snapshots = _SnapshotMatcher(classifier), []
    unlabeled_counts, other_model_count = Counter[str | None](), 0
    for path in sorted(_find_files(directory), key=lambda path: path.stem, reverse=True):
        on_progress()
        record = read_snapshot_record(path)
        snapshot = matcher.create_snapshot(path, record)
        is_own = matcher.is_own(snapshot, record)
        other_model_count += not is_own
        if is_own or include_other_models:
            snapshot = replace(snapshot, correction=corrections.get_label(path))
            unlabeled_counts[snapshot.category] += snapshot.user_label is None
            if snapshot.user_label or unlabeled_counts[snapshot.category] <= MAX_LISTED_COUNT:
                snapshots.append(snapshot)
    older_count = sum(max(count - MAX_LISTED_COUNT, 0) for count in unlabeled_counts.values())
    return SnapshotListing(tuple(snapshots), older_count, other_model_count)


def group_snapshots(
    snapshots: Sequence[Snapshot], labels: Sequence[str]
) -> dict[str | None, list[int]]:
    """The indices of `snapshots` by category: `unsure` first, then `labels`, then any others."""
    groups: dict[str | None, list[int]] = {category: [] for category in (None, *labels)}
    for index, snapshot in enumerate(snapshots):
        groups.setdefault(snapshot.category, []).append(index)
    return {category: indices for category, indices in groups.items() if indices}


def _find_files(directory: Path) -> Iterator[Path]:
    """The images that are directly in a subdirectory."""
    if directory.is_dir():
        yield from (path for path in find_images([directory]) if path.parent.parent == directory)


class _SnapshotMatcher:
    """Interprets directory names and records in terms of one model's labels."""

    def __init__(self, classifier: Classifier) -> None:
        self._model_name = classifier.path.stem
        self._find_label = LabelMatcher(classifier.info.labels).find_label

    def create_snapshot(self, path: Path, record: SnapshotRecord | None) -> Snapshot:
        name = path.parent.name
        is_moved = record is not None and fold_name(name) != fold_name(record.directory_name)
        top_labels = record.top_labels if record else ()
        if fold_name(name) == UNSURE_DIRECTORY:
            return Snapshot(path, None, top_labels, is_moved)
        if top_labels and not is_moved:  # A label that was added since may have the same name.
            name = top_labels[0]
        return Snapshot(path, self._find_label(name) or name, top_labels, is_moved)

    def is_own(self, snapshot: Snapshot, record: SnapshotRecord | None) -> bool:
        """A model that was taught on top of another has all of that one's labels."""
        if record is None:
            return snapshot.category is None or bool(self._find_label(snapshot.category))
        matches = map(self._find_label, record.top_labels)
        # With the same name, it is an earlier version of the model, unless no label is left.
        return any(matches) if record.model_name == self._model_name else all(matches)
