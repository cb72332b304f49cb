"""Events for the tests of outputs."""

from datetime import UTC, datetime

from desktop.engine.inference.boxes import Box
from desktop.engine.inference.results import Guess, Result, Status
from desktop.live.events import Event
from tests.helpers.scenes import draw_item, make_plain_background


def make_event(label):
    """An event with the image of a red item. If `label` is None, its status is `unsure`."""
    result = Result(Status.OK if label else Status.UNSURE, (Guess(label or "red", 0.9),))
    image = draw_item(make_plain_background(), "red")
    return Event(datetime(2026, 1, 2, tzinfo=UTC), 1.5, result, image, 1, Box(0.3, 0.2, 0.4, 0.6))
