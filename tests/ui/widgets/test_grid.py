import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QRectF, Qt
from PySide6.QtTest import QTest

from desktop.ui.widgets.grid import VirtualGrid

NAVIGATION_KEYS = [
    Qt.Key_Left,
    Qt.Key_Right,
    Qt.Key_Up,
    Qt.Key_Down,
    Qt.Key_PageDown,
    Qt.Key_End,
    Qt.Key_Home,
]


class RecordingGrid(VirtualGrid):
    def __init__(self):
        super().__init__(min_cell_width_px=100, caption_height_px=20)
        self.painted_items = []

    def paint_item(self, painter, rect, item):
        self.painted_items.append(item)

    def describe_item(self, item):
        return str(item)


@pytest.fixture
def grid(qtbot):
    grid = RecordingGrid()
    qtbot.addWidget(grid)
    grid.resize(520, 360)
    grid.show()
    return grid


def test_only_visible_items_are_painted(grid):
    grid.set_items(np.arange(100_000))
    QTest.keyClick(grid, Qt.Key_End)  # The first key press only selects index 0.
    QTest.keyClick(grid, Qt.Key_End)
    grid.painted_items.clear()

    grid.grab()

    assert 99_999 in grid.painted_items
    assert len(grid.painted_items) <= 20


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1, 300), st.lists(st.sampled_from(NAVIGATION_KEYS), min_size=1, max_size=12))
def test_current_item_is_visible_and_clickable_after_key_navigation(grid, item_count, keys):
    grid.set_items(np.arange(item_count)[::-1])
    for key in keys:
        QTest.keyClick(grid, key)
    current_item = grid.current_item
    item_rect = grid.get_item_rect(grid.find_index(current_item))

    QTest.mouseClick(grid.viewport(), Qt.LeftButton, pos=item_rect.center().toPoint())

    assert QRectF(grid.viewport().rect()).contains(item_rect)
    assert grid.selected_items == {current_item}
