"""Compares patches of thumbnails, to tell an object's arrival from a change of light or noise."""

from collections import deque

import cv2
import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.inference.boxes import Box
from desktop.live.tracking.config import TrackingConfig
from desktop.live.tracking.geometry import expand_box

PATCH_SIDE_PX = 10
"""Coarse enough that the jitter of a box hardly changes its patch."""
RELATIVE_SURROUND = 0.2
"""The margin around a box, in its sizes. Without it, a plain object would have no contrast."""
NOISE_VARIANCE = 16.0
"""In squared 8-bit levels. Keeps the normalization from amplifying a flat patch's noise."""
SHARPNESS_SIDE_PX = 40
"""Averages out the sensor noise, and still resolves the penumbra of a shadow."""
HISTORY_INTERVAL_S = 0.25
"""Shorter than the time for which a position is empty between two items."""


def compute_patch_distance(
    thumbnail: ImageArray, box: Box, other_thumbnail: ImageArray, other_box: Box
) -> float:
    """Return one minus the normalized cross-correlation, which ignores gain and offset.

    Two flat patches have distance 0, and a flat one has about 0.5 to any other.
    """
    difference = _extract_patch(thumbnail, box) - _extract_patch(other_thumbnail, other_box)
    return float(np.vdot(difference, difference)) / (2 * difference.size)


def is_vacated(box: Box, before: ImageArray, after: ImageArray, config: TrackingConfig) -> bool:
    """Whether the object in `box` was removed between two thumbnails, and not covered.

    Whatever covers an object also changes its surroundings, or differs from them.
    """
    is_surround = np.zeros(after.shape[:2], np.uint8)
    _add_surround(box).crop_image(is_surround)[:] = 1
    box.crop_image(is_surround)[:] = 0
    surround_before, surround_after = before[is_surround > 0], after[is_surround > 0]
    if not surround_after.size:
        return False
    is_changed = cv2.absdiff(surround_before, surround_after).max(axis=1) > config.min_level_change
    contrast = np.abs(box.crop_image(after).mean(axis=(0, 1)) - surround_after.mean(axis=0))
    return bool(
        is_changed.mean() <= config.max_surround_change and contrast.max() < config.min_level_change
    )


def is_restored(box: Box, before: ImageArray, after: ImageArray, config: TrackingConfig) -> bool:
    """Whether `box` has the same pattern and brightness in two thumbnails."""
    level_change = cv2.absdiff(box.crop_image(before), box.crop_image(after)).mean()
    return bool(level_change < config.min_level_change) and (
        compute_patch_distance(before, box, after, box) <= config.max_same_distance
    )


def compute_edge_sharpness(bgr_crop: ImageArray) -> float:
    """Return the steepest gradient over the range of levels: about 0.5 for any sharp outline."""
    size = tuple(min(side_px, SHARPNESS_SIDE_PX) for side_px in bgr_crop.shape[1::-1])
    patch = cv2.resize(bgr_crop, size, interpolation=cv2.INTER_AREA)
    gradients = (cv2.Sobel(patch, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    return float(np.hypot(*gradients).max()) / max(int(np.ptp(patch, axis=(0, 1)).max()), 1)


def compute_changed_fraction(
    box: Box, before: ImageArray, after: ImageArray, config: TrackingConfig
) -> float:
    difference = cv2.absdiff(box.crop_image(before), box.crop_image(after))
    return float((difference.max(axis=2) > config.min_level_change).mean())


def is_dark(thumbnail: ImageArray, config: TrackingConfig) -> bool:
    return max(cv2.mean(thumbnail)) < config.max_dark_level


class Background:
    """What the view looked like at the start, and during the last `arrival_window_s`."""

    def __init__(self, thumbnail: ImageArray, time_s: float, config: TrackingConfig) -> None:
        self.start_time_s = time_s
        self._config = config
        self._first_thumbnail = thumbnail
        self._initial_thumbnail = thumbnail.copy()
        """The first thumbnail without the items that have counted."""
        self._is_initially_dark = is_dark(thumbnail, config)
        history_length = round(config.arrival_window_s / HISTORY_INTERVAL_S)
        self._history = deque([thumbnail], maxlen=history_length)
        self._last_sample_time_s = time_s

    @property
    def recent_thumbnails(self) -> tuple[ImageArray, ...]:
        """Oldest first."""
        return tuple(self._history)

    def update(self, thumbnail: ImageArray, time_s: float) -> None:
        if self._is_initially_dark and np.median(thumbnail) >= self._config.max_dark_level:
            # The camera has warmed up, or the light went on: what is there now did not arrive.
            self._initial_thumbnail, self.start_time_s = thumbnail.copy(), time_s
            self._first_thumbnail, self._is_initially_dark = thumbnail, False
        if time_s - self._last_sample_time_s >= HISTORY_INTERVAL_S:
            self._history.append(thumbnail)
            self._last_sample_time_s = time_s

    def is_covered(self, thumbnail: ImageArray, box: Box) -> bool:
        """Whether much of `box` differs from the first frame."""
        fraction = compute_changed_fraction(box, self._first_thumbnail, thumbnail, self._config)
        return fraction >= self._config.min_filled_fraction

    def was_present_at_start(self, thumbnail: ImageArray, box: Box) -> bool:
        distance = compute_patch_distance(thumbnail, box, self._initial_thumbnail, box)
        return distance <= self._config.max_same_distance

    def erase_object(self, box: Box) -> None:
        """Forget an item of the first frame, so that it counts again when it is put back."""
        _add_surround(box).crop_image(self._initial_thumbnail)[:] = 0


def _add_surround(box: Box) -> Box:
    return expand_box(box, RELATIVE_SURROUND * box.width, RELATIVE_SURROUND * box.height)


def _extract_patch(thumbnail: ImageArray, box: Box) -> FloatArray:
    crop, size = _add_surround(box).crop_image(thumbnail), (PATCH_SIDE_PX, PATCH_SIDE_PX)
    patch = cv2.resize(crop, size, interpolation=cv2.INTER_AREA).astype(np.float32).reshape(-1, 3)
    patch -= patch.mean(axis=0)
    return np.asarray(patch / np.sqrt(np.vdot(patch, patch) / patch.size + NOISE_VARIANCE))
