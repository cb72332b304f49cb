"""Tells a hand from an item, and from an item that a hand holds."""

import math
from collections.abc import Sequence
from enum import Enum, auto

from desktop.engine.inference.boxes import ScoredBox
from desktop.live.tracking.config import TrackingConfig
from desktop.live.tracking.crossing import fit_uniform_motion
from desktop.live.tracking.geometry import compute_area, compute_intersection_area
from desktop.live.tracking.track import Track

MAX_VELOCITY_DEVIATION = 0.3
"""Of the current velocity from the mean one. A hand that has just stopped exceeds it."""


class HandContact(Enum):
    NONE = auto()
    TOUCHED = auto()
    IS_HAND = auto()


def find_hand_contact(
    track: Track, hands: Sequence[ScoredBox], config: TrackingConfig
) -> HandContact:
    box, contact = track.box, HandContact.NONE
    for hand in hands:
        if intersection := compute_intersection_area(box, hand.box):
            union = compute_area(box) + compute_area(hand.box) - intersection
            is_credible = hand.score >= config.min_hand_score_ratio * track.score
            if is_credible and intersection / union >= config.min_hand_iou:
                return HandContact.IS_HAND
            contact = HandContact.TOUCHED
    return contact


def is_on_belt(track: Track, config: TrackingConfig) -> bool:
    """The hand detector mistakes some items for hands, but a hand hardly moves like a belt."""
    if track.has_rested or track.last_seen_s - track.first_seen_s < config.min_belt_travel_s:
        return False
    if (motion := fit_uniform_motion(track, config)) is None:
        return False
    _, velocity = motion
    return math.dist(velocity, track.velocity) <= MAX_VELOCITY_DEVIATION * math.hypot(*velocity)
