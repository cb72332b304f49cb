from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QRectF, QSizeF

from desktop.ui.widgets.object_boxes import place_badge

BOUNDS = QRectF(0, 0, 400, 300)


@st.composite
def draw_rect(draw):
    left, right = sorted(draw(st.lists(st.integers(0, 400), min_size=2, max_size=2, unique=True)))
    top, bottom = sorted(draw(st.lists(st.integers(0, 300), min_size=2, max_size=2, unique=True)))
    return QRectF(left, top, right - left, bottom - top)


@given(draw_rect(), draw_rect(), st.integers(30, 176))
def test_badge_stays_inside_the_image_and_off_the_handles(box_rect, region, width_px):
    corners = (region.topLeft(), region.topRight(), region.bottomLeft(), region.bottomRight())
    handles = [QRectF(corner.x() - 8, corner.y() - 8, 16, 16) for corner in corners]
    badge_rect = place_badge(QSizeF(width_px, 19), box_rect, BOUNDS, handles, [])
    assert BOUNDS.contains(badge_rect)
    assert not any(map(badge_rect.intersects, handles))


def test_badges_of_adjacent_boxes_do_not_overlap():
    size = QSizeF(90, 19)
    first_rect = place_badge(size, QRectF(100, 100, 40, 60), BOUNDS, [], [])
    second_rect = place_badge(size, QRectF(145, 100, 40, 60), BOUNDS, [], [first_rect])
    assert first_rect.bottom() <= 100
    assert not first_rect.intersects(second_rect)
