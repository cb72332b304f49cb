import copy

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop.engine.inference.boxes import Box, compute_ious
from tests.helpers.detection import draw_boxes_on_belt, write_yolo_dataset
from tests.helpers.samples import save_image
from trainer.detection.batches import SceneBatches, mirror_batch
from trainer.detection.datasets import split_examples
from trainer.detection.image_store import ImageStore
from trainer.detection.recipe import load_detector_task
from trainer.detection.synthesis.backgrounds import frame_photo
from trainer.detection.synthesis.library import Library, Photo
from trainer.detection.synthesis.sampling import Sampler
from trainer.detection.synthesis.sprites import segment_hand, segment_item
from trainer.training.run_options import RunOptions


def draw_hand_from_right_edge():
    image = np.full((160, 240, 3), (30, 150, 50), np.uint8)
    cv2.rectangle(image, (80, 60), (240, 100), (220, 170, 150), -1)
    return cv2.circle(image, (80, 80), 40, (220, 170, 150), -1)


def draw_item_on_white():
    return draw_boxes_on_belt([Box(0.25, 0.25, 0.5, 0.5)], (120, 80), belt_level=235)


@pytest.fixture(scope="module", params=["item-detector", "hand-detector"])
def batches(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("library")
    recipe = copy.replace(load_detector_task(request.param).recipe, batch_size=6)
    save_image(draw_hand_from_right_edge(), directory / "hands" / "fist" / "0.png")
    save_image(draw_item_on_white(), directory / "items" / "box" / "0.png")
    other_target = "items" if recipe.target == "hands" else "hands"
    options = RunOptions(
        [write_yolo_dataset(directory / "photos"), directory / recipe.target],
        negative_directories=[write_yolo_dataset(directory / "other"), directory / other_target],
    )
    library = Library(ImageStore(directory / "store"), recipe.target)
    library.load_examples(split_examples(options)[0])
    assert (len(library.items), len(library.hands), library.skipped_paths) == (1, 1, [])
    return SceneBatches(library, recipe, seed=0)


def test_item_is_segmented_and_blank_image_is_not():
    assert np.ptp(segment_item(draw_item_on_white()).outline, axis=0) == pytest.approx(
        (60, 40), abs=3
    )
    assert segment_item(np.full((80, 80, 3), 235, np.uint8)) is None


def test_hand_is_turned_upright_and_its_outline_omits_forearm():
    sprite = segment_hand(draw_hand_from_right_edge())
    assert sprite.rgba[-1, :, 3].any() and not sprite.rgba[0, :, 3].any()
    assert 80 <= sprite.length_px < 100


@settings(max_examples=40, deadline=None, derandomize=True)
@given(index=st.integers(0, 10**6))
def test_batches_are_reproducible_and_their_boxes_lie_inside(batches, index):
    images, labels = batches[index]
    assert all(map(torch.equal, batches[index], (images, labels), strict=True))
    for _, batch_labels in ((images, labels), mirror_batch(images, labels)):
        left, top, right, bottom, _ = batch_labels[batch_labels[..., 4] == 1].T
        assert ((left > -0.01) & (left < right) & (right < images.shape[2] + 0.01)).all()
        assert ((top > -0.01) & (top < bottom) & (bottom < images.shape[1] + 0.01)).all()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_boxes_follow_objects_of_framed_photo(seed):
    image = np.zeros((200, 300, 3), np.uint8)
    cv2.ellipse(image, (90, 80), (40, 30), 0, 0, 360, (255, 0, 255), -1)
    photo = Photo(image, np.array([[50, 50, 131, 111]], np.float32))
    canvas = frame_photo(Sampler(np.random.default_rng(seed)), photo, 320, 192, has_targets=True)
    mask = cv2.inRange(canvas.image, (200, 0, 200), (255, 5, 255))
    statistics = cv2.connectedComponentsWithStats(mask)[2][1:]
    boxes = np.reshape(canvas.boxes, (-1, 5))[:, :4]
    for x, y, width, height, _ in statistics:
        if x > 0 and y > 0 and x + width < 320 and y + height < 192:
            assert compute_ious(np.array([[x, y, x + width, y + height]]), boxes).max() > 0.75
