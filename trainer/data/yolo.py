"""Reading data sets in the YOLO layout: `images/` beside `labels/`, with a text file per image."""

import math
from dataclasses import dataclass
from pathlib import Path

import yaml

from desktop.engine.common.errors import DataError
from desktop.engine.data.split_names import Split, parse_split
from desktop.engine.imaging.discovery import find_images

type Corners = tuple[float, float, float, float]
"""Left, top, right and bottom, in fractions of the image's size."""

# Annotation tools let a box pass the image's edge a little. Far more means pixel coordinates.
COORDINATE_TOLERANCE = 0.25
CLASS_NAMES_FILES = ("classes.txt", "labels/classes.txt", "data.yaml", "dataset.yaml")


@dataclass(frozen=True)
class YoloImage:
    path: Path
    boxes: tuple[Corners, ...] | None
    """None if the image has no label file."""
    class_ids: tuple[str, ...]
    """The first word of each box's line."""
    split: Split | None


def read_yolo_directory(directory: Path) -> list[YoloImage]:
    """List every image under `directory` with its boxes."""
    root = directory.absolute()
    images = []
    for path in find_images([directory]):
        parts = (root.name, *path.absolute().relative_to(root).parts[:-1])
        split = next(filter(None, map(parse_split, reversed(parts))), None)
        label_path = _find_label_file(path.absolute())
        class_id_by_box = read_label_file(label_path) if label_path else {}
        boxes = tuple(class_id_by_box) if label_path else None
        images.append(YoloImage(path, boxes, tuple(class_id_by_box.values()), split))
    return images


def find_class_names_file(directory: Path) -> Path | None:
    return next(filter(Path.is_file, map(directory.joinpath, CLASS_NAMES_FILES)), None)


def read_class_names(path: Path) -> dict[str, str]:
    """Map class ids to names, from one name per line or from the key `names` of a YAML file."""
    text = _read_text(path)
    if path.suffix == ".txt":
        names = text.strip().splitlines()
    else:
        try:
            # BaseLoader keeps names such as `no` and `007` as text.
            names = yaml.load(text, yaml.BaseLoader)["names"]
        except (yaml.YAMLError, KeyError, TypeError) as error:
            raise DataError(f"{path} must be YAML with the key `names`: {error}") from error
    items = list(names.items() if isinstance(names, dict) else enumerate(names))
    if isinstance(names, str) or not all(
        isinstance(name, str) and name.strip() for _, name in items
    ):
        raise DataError(f"{path} must give a name for each class, got {names!r:.80}.")
    return {str(class_id): name.strip() for class_id, name in items}


def read_label_file(path: Path) -> dict[Corners, str]:
    """Map each box to its class id."""
    class_id_by_box = {}
    for line_number, line in enumerate(_read_text(path).splitlines(), start=1):
        try:
            if line.strip():
                class_id_by_box[_parse_line(line)] = line.split()[0].removesuffix(".0")
        except ValueError as error:
            raise DataError(f"{path}, line {line_number}: {error}, got {line[:80]!r}.") from error
    # Exports contain duplicate rows, and boxes that a crop has reduced to nothing.
    return {
        box: class_id
        for box, class_id in class_id_by_box.items()
        if box[2] > box[0] and box[3] > box[1]
    }


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise DataError(f"{path} cannot be read as UTF-8 text: {error}.") from error


def _find_label_file(image_path: Path) -> Path | None:
    """Look under the `labels` that parallels the innermost `images`, then beside the image."""
    sibling_path = image_path.with_suffix(".txt")
    candidates = [
        parent.with_name(name) / sibling_path.relative_to(parent)
        for parent in image_path.parents
        if parent.name.casefold() == "images"
        for name in ("labels", "Labels")
    ]
    return next(filter(Path.is_file, [*candidates[:2], sibling_path]), None)


def _parse_line(line: str) -> Corners:
    """Parse a box, which a confidence or keypoints may follow, or a polygon or oriented box."""
    try:
        values = [float(word) for word in line.split()[1:]]
    except ValueError:
        raise ValueError("the values after the class must be numbers such as 0.25") from None
    visibilities = values[6::3]
    has_keypoints = len(values) % 3 == 1 and 2 in visibilities and set(visibilities) <= {0, 1, 2}
    if len(values) in (4, 5) or has_keypoints:
        x, y, width, height = values = values[:4]
        if min(width, height) < 0:
            raise ValueError("the width and height must not be negative")
        corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    elif len(values) >= 6 and len(values) % 2 == 0:
        corners = (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    else:
        raise ValueError("a line must be `class x y width height`, or a class and 3 or more points")
    if not all(math.isclose(value, 0.5, abs_tol=0.5 + COORDINATE_TOLERANCE) for value in values):
        raise ValueError("coordinates must be fractions of the image's size, from 0 to 1")
    left, top, right, bottom = (min(max(value, 0.0), 1.0) for value in corners)
    return left, top, right, bottom
