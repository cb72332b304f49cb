import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.inference.boxes import Box, suppress_overlaps
from desktop.engine.inference.detector_input import choose_input_size, resize_for_detector

BOTTLE = Box(0.2, 0.1, 0.2, 0.8)
fractions = st.floats(0, 1)
boxes = st.builds(Box, fractions, fractions, st.floats(0.01, 1), st.floats(0.01, 1))


def suppress(scored_boxes, min_score=0.3):
    corners = np.array([box.corners for box, _ in scored_boxes], np.float32).reshape(-1, 4)
    scores = np.array([score for _, score in scored_boxes], np.float32)
    return suppress_overlaps(corners, scores, min_score)


@pytest.mark.parametrize(
    ("other", "score", "expected_count"),
    [
        pytest.param(Box(0.21, 0.1, 0.2, 0.8), 0.85, 1, id="duplicate"),
        pytest.param(Box(0.2, 0.5, 0.2, 0.35), 0.85, 1, id="large part"),
        pytest.param(Box(0.25, 0.1, 0.1, 0.1), 0.55, 1, id="weak small part"),
        pytest.param(Box(0.1, 0.0, 0.8, 1.0), 0.55, 1, id="weak group"),
        pytest.param(Box(0.25, 0.1, 0.1, 0.1), 0.85, 2, id="confident small item"),
        pytest.param(Box(0.39, 0.1, 0.2, 0.8), 0.55, 2, id="touching neighbor"),
        pytest.param(Box(0.7, 0.1, 0.2, 0.8), 0.2, 1, id="below the minimum score"),
    ],
)
def test_each_object_keeps_one_box(other, score, expected_count):
    retained = suppress([(other, score), (BOTTLE, 0.9)])
    assert len(retained) == expected_count
    assert retained[0].box == pytest.approx(BOTTLE, abs=0.01)


@given(st.lists(st.tuples(boxes, st.floats(0.05, 1)), max_size=12))
def test_lower_min_score_only_appends_boxes(scored_boxes):
    strong, everything = suppress(scored_boxes, 0.5), suppress(scored_boxes, 0.05)
    assert everything[: len(strong)] == strong
    assert all(entry.score < 0.5 for entry in everything[len(strong) :])


@given(st.builds(Box, *[st.floats(-1, 2)] * 2, fractions, fractions))
def test_crop_is_never_empty(box):
    assert box.crop_image(np.zeros((7, 9, 3), np.uint8)).size


@given(st.integers(1, 3000), st.integers(1, 3000))
def test_input_has_bounded_area_and_similar_aspect_ratio(width, height):
    input_width, input_height = choose_input_size(width, height, 250)
    assert input_width % 32 == input_height % 32 == 0
    assert 0.7 < input_width * input_height / 250**2 < 1.35
    if 1 / 16 <= width / height <= 16:
        assert 0.75 < (input_width / input_height) / (width / height) < 1.33


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 4000, 3), (4000, 2, 3), (721, 1281, 3)])
def test_image_of_any_shape_is_resized(shape):
    resized = resize_for_detector(np.full(shape, 9, np.uint8), 250)
    assert resized.shape[1::-1] == choose_input_size(shape[1], shape[0], 250)
    assert (resized == 9).all()
