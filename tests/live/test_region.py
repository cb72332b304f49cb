import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.common.errors import UsageError
from desktop.live.region import Region
from tests.helpers.scenes import make_plain_background


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("0.1,0.1,0.5", "four numbers"),
        ("a,b,c,d", "four numbers"),
        ("10,20,300,200", "not pixels"),
        ("nan,0,1,1", "from 0 to 1"),
        ("-0.1,0,0.5,0.5", "from 0 to 1"),
        ("0.5,0.5,0,0.2", "too small"),
        ("0.5,0.5,0.6,0.2", "past the frame"),
    ],
)
def test_invalid_region_error_names_cause(text, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        Region.parse(text)


@given(
    x=st.floats(0, 0.98),
    y=st.floats(0, 0.98),
    size_fraction=st.floats(0, 1),
    side_px=st.integers(1, 144),
)
def test_region_round_trips_and_crop_is_never_empty(x, y, size_fraction, side_px):
    region = Region(x, y, max(0.01, (1 - x) * size_fraction), max(0.01, (1 - y) * size_fraction))
    assert str(Region.parse(str(region))) == str(region)
    assert region.crop(make_plain_background()[:side_px, :side_px]).size > 0
    assert region.flip_horizontally().flip_horizontally().x == pytest.approx(x)
