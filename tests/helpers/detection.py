"""Generated images with boxes, and data sets of them in the YOLO layout."""

import numpy as np

from desktop.engine.inference.boxes import Box, compute_ious
from tests.helpers.samples import save_image


def draw_boxes_on_belt(boxes, size=(320, 180), color=(200, 30, 30), belt_level=70, seed=0):
    """Return an RGB image with a flat rectangle for each `Box`, and slight noise."""
    image = np.full((size[1], size[0], 3), belt_level, np.uint8)
    for box in boxes:
        box.crop_image(image)[:] = color
    noise = np.random.default_rng(seed).normal(0, 3, image.shape)
    return (image + noise).clip(0, 255).astype(np.uint8)


def write_yolo_dataset(directory, image_count=8, image_path="images", label_path="labels"):
    rng = np.random.default_rng(0)
    (directory / label_path).mkdir(parents=True, exist_ok=True)
    for index in range(image_count):
        box = Box(*rng.uniform(0.1, 0.5, 2), *rng.uniform(0.25, 0.4, 2))
        image = draw_boxes_on_belt([box], (128, 96), seed=index)
        save_image(image, directory / image_path / f"{index}.png")
        line = f"0 {box.x + box.width / 2} {box.y + box.height / 2} {box.width} {box.height}\n"
        (directory / label_path / f"{index}.txt").write_text(line)
    return directory


def compute_best_ious(expected_boxes, detections):
    """Return, for each expected `Box`, its largest IoU with a `ScoredBox`."""
    expected = np.array([box.corners for box in expected_boxes]).reshape(-1, 4)
    actual = np.array([detection.box.corners for detection in detections]).reshape(-1, 4)
    return compute_ious(expected, actual).max(axis=1, initial=0)
