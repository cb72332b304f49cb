"""The interface that the event detectors of all modes implement."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.results import Result
from desktop.live.tracking.classification import Classification
from desktop.live.tracking.track import Track


@dataclass(frozen=True, slots=True)
class Decision:
    """An object that counts, before it is given a timestamp and frame coordinates."""

    track: Track
    classification: Classification
    is_in_hand: bool


class EventDetector(Protocol):
    def update(
        self, tracks: Sequence[Track], bgr_frame: ImageArray, time_s: float
    ) -> list[Decision]:
        """Request the classifications that `tracks` need, then call `collect_decisions`."""

    def collect_decisions(self) -> list[Decision]:
        """Return each decision once, as soon as its classifications have finished."""

    def is_displayed(self, track: Track) -> bool:
        """False for background, for duplicates and outside the region."""

    def get_result(self, track: Track) -> Result | None: ...
