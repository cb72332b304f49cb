"""Every threshold of the live pipeline. docs/tracking.md explains how they interact.

Lengths are fractions of the view (the part of the frame that the detector receives), unless their
name says that they are relative to an object's size. Times are on the frames' clock.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TrackingConfig:
    # Detection
    view_margin: float = 0.1
    """The view is the region plus this fraction of the frame, to see an item that fills it."""
    relative_view_margin: float = 0.25
    """The view also adds this fraction of the region."""
    detection_interval_s: float = 0.065
    """Between detections: every second frame at 30 fps."""
    steady_detection_interval_s: float = 0.095
    """Between detections, while all tracks are confirmed and moving: every third frame."""
    min_detection_interval_s: float = 0.015
    """Between detections, for new or fast objects."""
    max_relative_step: float = 0.4
    """An object that has moved this many of its sizes since the last detection is fast."""
    weak_score_ratio: float = 0.5
    """From this fraction of the detector's threshold, a box continues a track and starts none."""
    traveling_score_ratio: float = 0.75
    """From this fraction, a box starts a track, which is confirmed if it travels its own size."""
    min_filled_fraction: float = 0.3
    """If this much of a still region changes and nothing is detected, the region is classified."""
    min_large_area: float = 0.25
    large_border_width: float = 0.06
    """A box of `min_large_area` that is this close to two borders needs the same change."""
    max_proposal_s: float = 10.0
    """After this time, that state of the region is taken as its empty one."""
    max_frame_interval_s: float = 1.0
    """A longer gap in the frames, such as a reconnection, counts as this long."""

    # Association
    border_width: float = 0.012
    """A box edge this close to the view's border is clipped: the object may extend past it."""
    relative_match_distance: float = 0.5
    """The distance between a prediction and its detection that is always allowed, in sizes."""
    max_speed_change: float = 1.0
    """Per second. Widens that distance, for an object that starts, stops or turns."""
    max_speed: float = 2.5
    """Per second. Widens it for a track whose velocity is not yet known."""
    max_maneuver_s: float = 0.4
    """For a track that has been lost longer, the distance is not widened."""
    max_area_ratio: float = 6.0
    """Between a track and its detection, unless the smaller one is clipped."""
    velocity_smoothing_s: float = 0.15
    """The time constant of the velocity's exponential moving average."""
    history_s: float = 3.0
    """A track's size is the median over this time, so that a partial occlusion leaves it."""
    relative_rest_distance: float = 0.12
    """An object that stays within this many of its sizes is at rest."""
    min_rest_s: float = 0.25

    # Lifetime of a track
    min_hit_count: int = 3
    """Detections above the detector's threshold that confirm a track."""
    tentative_timeout_s: float = 0.25
    removed_timeout_s: float = 0.25
    """For an object at rest whose position is seen empty, and for one that has left the view."""
    lost_timeout_s: float = 2.0
    """For a moving object that is not detected."""
    occluded_timeout_s: float = 3.0
    """For an object at rest that something covers."""

    # Appearance. A distance is 0 for equal patches and about 1 for unrelated ones.
    max_same_distance: float = 0.12
    """Up to this, a patch is unchanged."""
    min_replaced_distance: float = 0.4
    """From this, between two detections at one position, the second is another object."""
    min_level_change: float = 24.0
    """In 8-bit levels. A smaller difference between two pixels is noise or a faint shadow."""
    max_surround_change: float = 0.25
    """If a larger fraction of the pixels around a missing object has changed, it is covered."""
    max_dark_level: float = 16.0
    """A view with a lower mean level is dark: the light is off, or the camera is starting."""
    arrival_window_s: float = 3.0
    """An object has arrived if its position looked different within this time before its track."""

    # Events for items
    settle_s: float = 0.2
    """From an item's being wholly visible to its first classification."""
    max_settled_growth: float = 1.4
    """A box whose area grows by this factor is still emerging, and starts to settle again."""
    min_relative_speed: float = 0.15
    """In sizes per second. A clipped box that is faster is entering or leaving the view."""
    min_clipped_aspect_ratio: float = 0.6
    """A box that reaches less far into the view, relative to its other side, is a sliver."""
    second_classification_s: float = 0.35
    """From its being wholly visible to the second one, if the first is not conclusive."""
    decision_deadline_s: float = 0.55
    """No second classification starts later."""
    conclusive_confidence: float = 0.8
    exit_lead_s: float = 0.15
    """An item that will leave the region within this time is decided at once."""
    min_edge_sharpness: float = 0.22
    """An object with softer edges is a shadow, unless its label is conclusive."""
    min_empty_edge_sharpness: float = 0.33
    """The same for one that the classifier calls an empty scene. A plain gray box has 0.5."""
    clipped_rest_s: float = 1.5
    """An unknown item that the view's border cuts counts after this time at rest."""
    startup_s: float = 1.5
    """A known item that is found within this time counts although it did not arrive."""
    min_duplicate_overlap: float = 0.7
    """Two boxes are one object if this fraction of the smaller lies inside the larger."""
    min_part_overlap: float = 0.4
    """The same for a box that first appeared on the other: most likely it is a part."""
    max_separate_overlap: float = 0.3
    """They are two objects again once that fraction is below this."""
    min_tray_margin: float = 0.1
    """An item on a tray lies this many of the tray's sizes inside it. A bottle's cap does not."""
    min_hand_iou: float = 0.45
    """A box that overlaps a hand's this much is that hand."""
    min_hand_score_ratio: float = 0.9
    """Unless the hand's score is below this fraction of the box's, as for a brown bottle."""
    min_belt_travel_s: float = 0.5
    """Or unless the box has traveled uniformly for this long."""
    hand_veto_s: float = 0.3
    """A track cannot count for this long after it was last found to be a hand."""
    max_pending_count: int = 32
    """Bounds the crops that wait for a classifier that is slower than the items arrive."""

    # Uniform motion, as on a belt
    path_window_s: float = 1.0
    """A line is fitted to this much of the track."""
    max_path_deviation: float = 0.1
    """The line's largest RMS error, as a fraction of its length, for a uniform motion."""

    # Events for gestures and scenes
    hand_timeout_s: float = 0.6
    """A hand that is not detected for this long has left, so its gesture may count again."""
    hold_s: float = 0.5
    """A label counts once it has been stable for this long."""
    max_unsure_s: float = 0.4
    """An unsure interval up to this long, as when a hand turns edge-on, only pauses the hold."""
    max_held_distance: float = 0.06
    """A patch that is further from the last classified one may show another label."""
    label_interval_s: float = 0.125
    """Between classifications, while the image changes or a label is not yet stable."""
    label_refresh_s: float = 1.0
    """Between classifications otherwise, unless no pixel has changed."""


DEFAULT_CONFIG = TrackingConfig()
