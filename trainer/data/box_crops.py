"""Classification examples from a data set with boxes: the crop of each object, under its class."""

import hashlib
from pathlib import Path

import cv2

from desktop.engine.common.concurrency import parallel_map
from desktop.engine.common.errors import DataError, ImageError
from desktop.engine.common.file_system import compute_file_digest, write_atomically
from desktop.engine.common.formatting import format_count
from desktop.engine.common.user_directories import get_cache_directory
from desktop.engine.data.layouts import Dataset, Example
from desktop.engine.imaging.decoding import read_image
from desktop.engine.imaging.discovery import find_images
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.cropping import crop_object
from desktop.engine.inference.main_object import MIN_CROP_SIDE_PX
from trainer.data.yolo import (
    YoloImage,
    find_class_names_file,
    read_class_names,
    read_yolo_directory,
)

DECODE_SIDE_PX = 1024
"""Leaves a fifth of a large photo's side at an encoder's resolution."""


def has_box_labels(path: Path) -> bool:
    """Whether `path` is a YOLO data set that names its classes."""
    if find_class_names_file(path) is None:
        return False
    # Text files beside the images of class directories are captions.
    is_yolo_layout = any(path.glob("**/labels", case_sensitive=False)) or all(
        image_path.parent == path for image_path in find_images([path])
    )
    return is_yolo_layout and any(image.class_ids for image in read_yolo_directory(path))


def read_box_crops(directory: Path) -> Dataset:
    """The crops are framed as the app frames an item, and stored in the user's cache directory."""
    names_path = find_class_names_file(directory)
    assert names_path is not None
    class_names = read_class_names(names_path)

    def read_crops(image: YoloImage) -> list[Example] | str:
        for class_id in image.class_ids:
            if class_id not in class_names:
                raise DataError(
                    f"The label file of {image.path} has the class {class_id}, but "
                    f"{names_path} names only {format_count(len(class_names), 'class id')}."
                )
        try:
            return _write_crops(image, class_names)
        except ImageError as error:
            return f"Skipped {image.path}: {error.reason}"

    images = [image for image in read_yolo_directory(directory) if image.boxes]
    results = list(parallel_map(read_crops, images))
    examples = [example for result in results if not isinstance(result, str) for example in result]
    notes = [result for result in results if isinstance(result, str)]
    readable_images = (
        image for image, result in zip(images, results, strict=True) if not isinstance(result, str)
    )
    if small_count := sum(len(image.class_ids) for image in readable_images) - len(examples):
        notes.append(
            f"Left out {format_count(small_count, 'object')} of {directory}, "
            f"whose crop has a side below {MIN_CROP_SIDE_PX} px."
        )
    return Dataset(tuple(examples), tuple(notes), frozenset())


def _write_crops(image: YoloImage, class_names: dict[str, str]) -> list[Example]:
    pixels, examples = read_image(image.path, DECODE_SIDE_PX), []
    image_digest = compute_file_digest(image.path)
    for corners, class_id in zip(image.boxes or (), image.class_ids, strict=True):
        crop = crop_object(pixels, Box.from_corners(*corners), "items")
        if min(crop.shape[:2]) < MIN_CROP_SIDE_PX:
            continue
        key = hashlib.sha256(f"{image_digest}{corners}".encode()).hexdigest()[:24]
        path = get_cache_directory() / "crops" / key / image.path.with_suffix(".png").name
        if not path.exists():
            _, encoded = cv2.imencode(".png", cv2.cvtColor(crop, cv2.COLOR_RGB2BGR))
            write_atomically(path, encoded.tobytes())
        examples.append(Example(path, class_names[class_id], image.split))
    return examples
