"""The examples of a detector's data directories, and their splits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from desktop.engine.common.errors import DataError
from desktop.engine.common.formatting import format_count
from desktop.engine.data.split_names import Split
from trainer.data.yolo import Corners, read_yolo_directory
from trainer.training.run_options import RunOptions

VALIDATION_FRACTION = 0.15


@dataclass(frozen=True)
class DetectionExample:
    path: Path
    boxes: tuple[Corners, ...] | None
    """None for one object on a plain background, which is cut out."""
    dataset_index: int
    is_negative: bool = False
    """Whether its objects must get no box."""
    split: Split | None = None


def read_detection_directory(
    directory: Path, dataset_index: int, warnings: list[str]
) -> list[DetectionExample]:
    """Read a YOLO data set or, if no image has a label file, a directory of objects to cut out."""
    if not directory.is_dir():
        raise DataError(f"{directory} is not a directory. Pass one with images/ and labels/.")
    images = read_yolo_directory(directory)
    if not images:
        raise DataError(f"{directory} has no images. Pass a directory with images/ and labels/.")
    unlabeled_paths = [image.path for image in images if image.boxes is None]
    is_labeled = len(unlabeled_paths) < len(images)
    if is_labeled and unlabeled_paths:
        warnings.append(
            f"{directory} has {format_count(len(unlabeled_paths), 'image')} without a label file, "
            f"such as {unlabeled_paths[0].name}. Such an image counts as showing no object."
        )
    if not is_labeled and any(directory.glob("**/labels", case_sensitive=False)):
        raise DataError(
            f"No image in {directory} has a label file. "
            f"That of images/{images[0].path.name} must be labels/{images[0].path.stem}.txt."
        )
    return [
        DetectionExample(
            image.path,
            (image.boxes or ()) if is_labeled else None,
            dataset_index,
            split=image.split,
        )
        for image in images
    ]


def split_examples(options: RunOptions) -> tuple[list[DetectionExample], list[str]]:
    """Return the examples of all directories, each with a split, and warnings about them."""
    warnings: list[str] = []
    examples: dict[Path, DetectionExample] = {}
    directories = [
        *((directory, None, False) for directory in options.data_directories),
        *((directory, "train", True) for directory in options.negative_directories),
        *((directory, "val", False) for directory in options.validation_directories),
    ]
    for index, (directory, split, is_negative) in enumerate(directories):
        for example in read_detection_directory(directory, index, warnings):
            if split == "val":
                example = replace(example, split="val")
            elif example.split != "test" and (is_negative or example.boxes is None):
                example = replace(example, split="train")
            # A later role wins, so that --validation may name a directory inside --data.
            examples[example.path.resolve()] = replace(example, is_negative=is_negative)
    usable = [
        example
        for example in examples.values()
        if example.split in (None, "train")
        or (example.boxes is not None and not example.is_negative)
    ]
    if not any(example.split == "val" for example in usable):
        if options.validation_directories:
            raise _make_missing_boxes_error("--validation")
        usable = _hold_out_validation(usable)
    usable = [replace(example, split=example.split or "train") for example in usable]
    _check_splits(usable)
    return usable, warnings


def select_evaluation_examples(
    directories: Sequence[Path],
) -> tuple[list[DetectionExample], list[str]]:
    """Return each directory's test split, else its validation split, else all its images."""
    warnings: list[str] = []
    selected = []
    for index, directory in enumerate(directories):
        examples = read_detection_directory(directory, index, warnings)
        if examples[0].boxes is None:
            raise _make_missing_boxes_error(str(directory))
        for split in ("test", "val"):
            if held_out := [example for example in examples if example.split == split]:
                warnings.append(f"Using the {split} split of {directory}.")
                break
        selected += held_out or examples
    return selected, warnings


def _hold_out_validation(examples: Sequence[DetectionExample]) -> list[DetectionExample]:
    """Take each data set's last files with boxes: neighboring names are often near-duplicates."""
    candidates: dict[int, list[Path]] = {}
    for example in examples:
        if example.boxes and not example.is_negative and example.split != "test":
            candidates.setdefault(example.dataset_index, []).append(example.path)
    held_out_paths = {
        path
        for paths in candidates.values()
        for path in paths[-math.ceil(VALIDATION_FRACTION * len(paths)) :]
    }
    return [
        replace(example, split="val") if example.path in held_out_paths else example
        for example in examples
    ]


def _check_splits(examples: Sequence[DetectionExample]) -> None:
    positives = [example for example in examples if not example.is_negative]
    if not any(example.boxes for example in positives):
        raise _make_missing_boxes_error("--data")
    if not any(example.boxes for example in positives if example.split == "val"):
        raise _make_missing_boxes_error("The validation split")
    if not any(example.boxes != () for example in positives if example.split == "train"):
        raise DataError("No image with an object is left for training. Add images to --data.")


def _make_missing_boxes_error(subject: str) -> DataError:
    return DataError(
        f"{subject} has no boxes. A detector needs YOLO labels: for images/NAME.jpg, a file "
        "labels/NAME.txt with a line `class x y width height` for each object."
    )
