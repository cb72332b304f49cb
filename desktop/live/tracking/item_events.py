"""Mode `items`: decides which tracks are items, and gives each of them one event."""

import math
from collections.abc import Callable, Sequence
from functools import cache

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import ScoredBox
from desktop.engine.inference.results import Result
from desktop.live.tracking.appearance import compute_edge_sharpness
from desktop.live.tracking.candidates import Candidate, update_original
from desktop.live.tracking.classification import CropClassifier
from desktop.live.tracking.config import DEFAULT_CONFIG, TrackingConfig
from desktop.live.tracking.decisions import Decision
from desktop.live.tracking.hands import HandContact, find_hand_contact, is_on_belt
from desktop.live.tracking.track import Track
from desktop.live.tracking.tracker import Tracker
from desktop.live.tracking.view import View
from desktop.live.tracking.visibility import (
    BestCrop,
    Visibility,
    is_about_to_exit,
    is_plausible_clipped_item,
)


class ItemEventDetector:
    """Implements `EventDetector`. `detect_hands` takes a frame and returns boxes in the view."""

    def __init__(
        self,
        tracker: Tracker,
        crop_classifier: CropClassifier,
        detect_hands: Callable[[ImageArray], Sequence[ScoredBox]],
        view: View,
        config: TrackingConfig = DEFAULT_CONFIG,
    ) -> None:
        self._tracker = tracker
        self._crop_classifier = crop_classifier
        self._detect_hands = detect_hands
        self._view = view
        self._config = config
        self._candidates: dict[int, Candidate] = {}

    def update(
        self, tracks: Sequence[Track], bgr_frame: ImageArray, time_s: float
    ) -> list[Decision]:
        decisions = self.collect_decisions()
        # A fast item may leave before a slow classifier answers, and must still get its event.
        pending = {key: other for key, other in self._candidates.items() if other.future}
        self._candidates = pending | {
            track.track_id: self._candidates.get(track.track_id)
            or Candidate(track, Visibility(self._config))
            for track in tracks
        }
        visible = [self._candidates[track.track_id] for track in tracks if track.is_visible]
        get_hands = cache(lambda: self._detect_hands(bgr_frame))
        width_px, height_px = self._view.get_size_px(bgr_frame)
        for candidate in visible:
            if not candidate.is_counted:
                track = candidate.track
                candidate.visibility.update(track, width_px / height_px)
                bgr_crop = self._view.crop_object(bgr_frame, track.box, "items")
                candidate.best_crop.update(track, bgr_crop)
                candidate.retry_if_better_visible()
                update_original(candidate, visible, self._tracker, self._config)
                self._advance_candidate(candidate, get_hands, time_s)
        return decisions + self.collect_decisions()

    def collect_decisions(self) -> list[Decision]:
        decisions = []
        for candidate in self._candidates.values():
            self._collect_classification(candidate)
            while self._resubmit_stale_crop(candidate):
                self._collect_classification(candidate)
            is_classified = candidate.classifications and not candidate.future
            if is_classified and (decision := self._decide_event(candidate)):
                decisions.append(decision)
        return decisions

    def is_displayed(self, track: Track) -> bool:
        candidate = self._candidates[track.track_id]
        return candidate.is_counted or (
            not (track.is_proposal or candidate.is_background or candidate.original)
            and track.last_seen_s - candidate.hand_time_s > self._config.lost_timeout_s
            and self._view.is_in_region(track.center)
        )

    def get_result(self, track: Track) -> Result | None:
        """Follows a later change of the strictness or of the model."""
        entry = self._candidates[track.track_id].event_classification
        return self._crop_classifier.get_result(entry) if entry else None

    def _collect_classification(self, candidate: Candidate) -> None:
        if candidate.future and candidate.future.done():
            if candidate.is_counted:
                candidate.event_classification = candidate.future.result()
            else:
                candidate.classifications.append(candidate.future.result())
            candidate.future = None

    def _resubmit_stale_crop(self, candidate: Candidate) -> bool:
        """Have a new model classify one crop again. Return whether one was submitted."""
        crop_classifier = self._crop_classifier
        if candidate.future:
            return False
        if entry := candidate.event_classification:
            # It only updates the display, so it must not delay the items that have yet to count.
            if crop_classifier.is_stale(entry) and not crop_classifier.pending_count:
                candidate.future = crop_classifier.submit_crop(entry.bgr_crop)
        else:
            for index, entry in enumerate(candidate.classifications):
                if crop_classifier.is_stale(entry):
                    del candidate.classifications[index]
                    candidate.future = crop_classifier.submit_crop(entry.bgr_crop)
                    break
        return candidate.future is not None

    def _advance_candidate(
        self, candidate: Candidate, get_hands: Callable[[], Sequence[ScoredBox]], time_s: float
    ) -> None:
        """Request a classification if one is due, and if the track is no background or hand."""
        track, config = candidate.track, self._config
        if not self._is_eligible(candidate):
            return
        is_urgent = is_about_to_exit(track, self._view, config)
        due_s = config.second_classification_s if candidate.classifications else config.settle_s
        if not is_urgent and candidate.visibility.duration_s < due_s:
            return
        candidate.has_arrived = self._tracker.has_arrived(track)
        if not (candidate.has_arrived or self._is_from_startup(track)):
            if not track.is_proposal:
                candidate.mark_background()
            return
        if not is_on_belt(track, config) and self._is_blocked_by_hand(
            candidate, get_hands(), time_s
        ):
            return
        is_late = candidate.visibility.duration_s >= config.decision_deadline_s
        candidate.background_displacement = None
        candidate.is_final = is_urgent or is_late or bool(candidate.classifications)
        if not (candidate.classifications and is_late):
            candidate.is_crop_proposal = track.is_proposal
            candidate.is_crop_clipped &= candidate.best_crop.is_clipped
            candidate.future = self._crop_classifier.submit_crop(candidate.best_crop.take_crop())

    def _is_eligible(self, candidate: Candidate) -> bool:
        track, config = candidate.track, self._config
        if candidate.future or candidate.is_final or candidate.original:
            return False
        if candidate.background_displacement is not None:
            shift = track.history[-1].displacement - candidate.background_displacement
            if math.hypot(*(shift / track.scale)) < config.relative_match_distance:
                return False
        return (
            track.is_confirmed
            and track.last_seen_s - track.last_hit_s <= config.settle_s
            and self._view.is_in_region(track.center)
            and self._crop_classifier.pending_count < config.max_pending_count
        )

    def _is_blocked_by_hand(
        self, candidate: Candidate, hands: Sequence[ScoredBox], time_s: float
    ) -> bool:
        """Also records the contact in `candidate`."""
        contact = find_hand_contact(candidate.track, hands, self._config)
        if contact is HandContact.IS_HAND:
            candidate.hand_time_s, candidate.classifications = time_s, []
        candidate.is_in_hand |= contact is HandContact.TOUCHED
        is_taken_away = candidate.is_background and candidate.is_in_hand
        is_hand = time_s - candidate.hand_time_s < self._config.hand_veto_s
        return is_hand or is_taken_away

    def _decide_event(self, candidate: Candidate) -> Decision | None:
        track, config = candidate.track, self._config
        classification = self._crop_classifier.combine_classifications(candidate.classifications)
        result = classification.result
        is_conclusive = result.label and result.top[0].confidence >= config.conclusive_confidence
        # A hand hides a part of the item, and may be taking it away: it is looked at twice.
        is_sufficient = is_conclusive or (result.label and not track.is_visible)
        if not (candidate.is_final or (is_sufficient and not candidate.is_in_hand)):
            return None
        if candidate.is_crop_proposal and (candidate.is_in_hand or not is_conclusive):
            return None
        if result.label is None and not candidate.has_arrived:
            candidate.mark_background()
            return None
        is_doubtful = result.label is None and candidate.is_crop_clipped
        if is_doubtful and (candidate.is_in_hand or not is_plausible_clipped_item(track, config)):
            return None
        min_sharpness = (
            config.min_empty_edge_sharpness if result.empty else config.min_edge_sharpness
        )
        if not is_conclusive and compute_edge_sharpness(classification.bgr_crop) < min_sharpness:
            return None
        candidate.event_classification = classification
        candidate.classifications, candidate.best_crop = [], BestCrop()  # Releases the frames.
        if self._tracker.background and not candidate.has_arrived:
            self._tracker.background.erase_object(track.box)
        return Decision(track, classification, candidate.is_in_hand)

    def _is_from_startup(self, track: Track) -> bool:
        background = self._tracker.background
        start_time_s = background.start_time_s if background else -math.inf
        return track.first_seen_s - start_time_s <= self._config.startup_s
