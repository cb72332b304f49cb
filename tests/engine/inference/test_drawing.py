import numpy as np

from desktop.engine.inference.boxes import Box
from desktop.engine.inference.drawing import OK_COLOR, PENDING_COLOR, UNSURE_COLOR, draw_objects
from desktop.engine.inference.results import Guess, Result, Status

IMAGE = np.zeros((200, 400, 3), np.uint8)


def make_result(label, status=Status.OK):
    return Result(status, (Guess(label, 0.9),))


def test_box_color_shows_status_and_input_is_unchanged():
    results = [make_result("can"), make_result("can", Status.UNSURE), None]
    objects = [(Box(0.1 + 0.3 * index, 0.3, 0.2, 0.5), results[index]) for index in range(3)]
    annotated = draw_objects(IMAGE, objects)
    colors = [tuple(annotated[100, column]) for column in (40, 160, 280)]
    assert colors == [OK_COLOR, UNSURE_COLOR, PENDING_COLOR]
    assert np.array_equal(draw_objects(IMAGE, objects, bgr=True), annotated[..., ::-1])
    assert not IMAGE.any()


def test_cyrillic_labels_are_drawn_inside_image():
    first, second = (
        draw_objects(IMAGE, [(Box(0.97, 0, 0.03, 0.1), make_result(label))]) for label in "ЖЯ"
    )
    assert not np.array_equal(first, second)
