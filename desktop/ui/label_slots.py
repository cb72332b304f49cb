"""A label's slot selects its color and its digit key, on every page and from model to model."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count

DIGIT_KEYS = "1234567890"
"""By slot."""

_active_slots: dict[str, int] = {}


def assign_label_slots(labels: Sequence[str], previous_slots: Mapping[str, int]) -> dict[str, int]:
    """Return the slots in ascending order. A new label gets the lowest free one.

    A label keeps its slot, unless that has no digit key and all of `labels` could have one.
    """
    unique_labels = dict.fromkeys(labels)
    slot_count = max(len(unique_labels), len(DIGIT_KEYS))
    labels_by_slot = {
        slot: label
        for label, slot in previous_slots.items()
        if label in unique_labels and slot < slot_count
    }
    retained_labels = set(labels_by_slot.values())
    free_slots = (slot for slot in count() if slot not in labels_by_slot)
    for label in unique_labels:
        if label not in retained_labels:
            labels_by_slot[next(free_slots)] = label
    return {label: slot for slot, label in sorted(labels_by_slot.items())}


def set_active_slots(slots: Mapping[str, int]) -> None:
    """Set the slots of the model in use. Like the theme, they apply to the whole application."""
    _active_slots.clear()
    _active_slots.update(slots)
    _compute_label_slots.cache_clear()


def get_label_slots(labels: Sequence[str]) -> Mapping[str, int]:
    """The slots that `labels` have, or would have if they were those of the next model."""
    return _compute_label_slots(tuple(labels))


@lru_cache(maxsize=8)
def _compute_label_slots(labels: tuple[str, ...]) -> Mapping[str, int]:
    return assign_label_slots(labels, _active_slots)
