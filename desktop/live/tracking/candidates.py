"""A track's progress toward its event, and the rule by which two tracks are one item."""

import math
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from desktop.live.tracking.classification import Classification
from desktop.live.tracking.config import TrackingConfig
from desktop.live.tracking.geometry import Vector, compute_containment
from desktop.live.tracking.track import Track
from desktop.live.tracking.tracker import Tracker
from desktop.live.tracking.visibility import BestCrop, Visibility


@dataclass
class Candidate:
    track: Track
    visibility: Visibility
    best_crop: BestCrop = field(default_factory=BestCrop)
    future: Future[Classification] | None = None
    classifications: list[Classification] = field(default_factory=list)
    is_final: bool = False
    """No further classification follows, so an inconclusive result is sent too."""
    is_crop_clipped: bool = True
    """Whether the view's border cuts the object in every classified crop."""
    is_crop_proposal: bool = False
    """Whether the latest classified crop is that of a `RegionProposal`."""
    event_classification: Classification | None = None
    """That of its event, or a later model's classification of the same crop."""
    has_arrived: bool = False
    is_in_hand: bool = False
    hand_time_s: float = -math.inf
    """When the track was last found to be a hand."""
    background_displacement: Vector | None = None
    """The track's displacement when it was found to be background."""
    original: Candidate | None = None
    """The candidate of which this one is a duplicate."""

    @property
    def is_counted(self) -> bool:
        return self.event_classification is not None

    @property
    def is_committed(self) -> bool:
        """Whether it has counted, or is being classified in order to count."""
        is_awaiting_second = bool(self.classifications) and not self.is_final
        return self.is_counted or self.future is not None or is_awaiting_second

    @property
    def is_background(self) -> bool:
        return self.background_displacement is not None

    def mark_background(self) -> None:
        self.background_displacement = self.track.history[-1].displacement
        self.classifications, self.is_final = [], False

    def retry_if_better_visible(self) -> None:
        """Discard a final result that was withheld, once the detector sees the whole object."""
        track = self.track
        is_better = self.is_crop_proposal or (self.is_crop_clipped and not track.is_clipped)
        if self.is_final and is_better and not (self.future or track.is_proposal):
            self.classifications, self.is_final = [], False


def update_original(
    candidate: Candidate, visible: Sequence[Candidate], tracker: Tracker, config: TrackingConfig
) -> None:
    """A box that is nested with a committed one is its duplicate until the two separate."""
    track = candidate.track
    if original := candidate.original:
        overlap = compute_containment(track.box, original.track.box)
        is_separate = original.track.is_visible and overlap < config.max_separate_overlap
        if is_separate or not original.is_committed:
            candidate.original, candidate.visibility = None, Visibility(config)
    elif not candidate.is_committed:
        originals = (
            other
            for other in visible
            if other.is_committed
            and _is_nested(track, other.track, config)
            and not tracker.is_put_onto(track, other.track)
        )
        candidate.original = next(originals, None)


def _is_nested(track: Track, other: Track, config: TrackingConfig) -> bool:
    is_part = other.track_id in track.parent_ids
    min_overlap = config.min_part_overlap if is_part else config.min_duplicate_overlap
    return compute_containment(track.box, other.box) >= min_overlap
