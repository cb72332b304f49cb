import pytest

from desktop.ui.widgets.text import format_label_list


@pytest.mark.parametrize(
    ("labels", "expected"),
    [("a", "a"), ("ab", "a and b"), ("abc", "a, b and c"), ("abcde", "a, b and 3 more")],
)
def test_label_list_is_truncated_to_max_count(labels, expected):
    assert format_label_list(tuple(labels), max_count=3) == expected
