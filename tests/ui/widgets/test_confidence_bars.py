import pytest

from desktop.engine import Guess, Result, Status
from desktop.ui.theme import LABEL_COLORS, NO_LABEL_COLOR
from desktop.ui.widgets.confidence_bars import BAR_HEIGHT_PX, BAR_TOP_PX, ConfidenceBars
from tests.helpers.waiting import wait_until

TOP = (Guess("rock", 0.92), Guess("paper", 0.08))


@pytest.mark.parametrize(
    ("result", "expected_label", "expected_color"),
    [
        (Result(Status.OK, TOP), "rock", LABEL_COLORS[0]),
        (Result(Status.UNSURE, TOP), None, NO_LABEL_COLOR),
        (Result(Status.OK, TOP, correction="paper"), "paper", LABEL_COLORS[0]),
    ],
)
def test_only_the_final_label_is_emphasized(qtbot, result, expected_label, expected_color):
    bars = ConfidenceBars()
    qtbot.addWidget(bars)
    bars.set_labels(["rock", "paper"])
    bars.set_result(Result(Status.OK, TOP))
    bars.set_result(result)
    wait_until(lambda: bars.get_bar_states()["rock"].length_fraction > 0.9)
    color = bars.grab().toImage().pixelColor(20, BAR_TOP_PX + BAR_HEIGHT_PX // 2)
    assert (bars.emphasized_label, color.name().upper()) == (expected_label, expected_color)
