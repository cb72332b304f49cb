import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.inference.boxes import Box
from desktop.engine.inference.cropping import crop_object

fractions = st.floats(0, 1)


@given(fractions, fractions, fractions, fractions, st.integers(1, 200), st.integers(1, 200))
def test_crop_contains_whole_box(x, y, width, height, width_px, height_px):
    box = Box(x, y, width * (1 - x), height * (1 - y))
    image = np.zeros((height_px, width_px, 3), np.uint8)
    box.crop_image(image)[:] = 1
    crop = crop_object(image, box, "items")
    assert crop.size
    # Rounding may shift the crop by a pixel.
    expected_size_px = np.array(box.crop_image(image).shape[:2])
    assert crop[..., 0].sum() >= np.prod(expected_size_px - 1)


def test_thin_object_at_border_gets_same_crop_size_as_in_center():
    image = np.zeros((200, 400, 3), np.uint8)
    shapes = {crop_object(image, Box(x, 0.25, 0.025, 0.5), "items").shape for x in (0, 0.5, 0.975)}
    assert shapes == {(120, 60, 3)}


def test_item_has_a_margin_and_hand_has_none():
    image, box = np.zeros((400, 400, 3), np.uint8), Box(0.25, 0.25, 0.5, 0.5)
    assert crop_object(image, box, "items").shape == (240, 240, 3)
    assert crop_object(image, box, "gestures").shape == (200, 200, 3)
