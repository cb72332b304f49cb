from hypothesis import given
from hypothesis import strategies as st

from desktop.ui.label_slots import DIGIT_KEYS, assign_label_slots

LABELS = st.lists(st.sampled_from("abcdefghijklmn"), min_size=1, unique=True)


def test_new_label_takes_the_lowest_free_slot():
    slots = assign_label_slots(["foil", "bottle", "can"], {})
    assert assign_label_slots(["bottle", "cup", "foil", "jar"], slots) == {
        "foil": 0, "bottle": 1, "cup": 2, "jar": 3,
    }  # fmt: skip


@given(LABELS, LABELS)
def test_slots_are_distinct_and_keys_are_retained(first_labels, second_labels):
    first_slots = assign_label_slots(first_labels, {})
    slots = assign_label_slots(second_labels, first_slots)
    assert set(slots) == set(second_labels)
    assert len(set(slots.values())) == len(slots)
    assert max(slots.values()) < max(len(slots), len(DIGIT_KEYS))
    assert all(
        slots[label] == slot
        for label, slot in first_slots.items()
        if label in slots and slot < len(DIGIT_KEYS)
    )
