"""Selects an image's main object, and decides whether it is classified in place of the image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from desktop.engine.inference.boxes import Box, ScoredBox
from desktop.engine.inference.catalog import HAND_DETECTOR, ITEM_DETECTOR
from desktop.engine.inference.cropping import crop_object
from desktop.engine.inference.detector import Detector
from desktop.engine.inference.input_image import InputImage
from desktop.engine.inference.metadata import (
    DEFAULT_STRICTNESS,
    Mode,
    ModelInfo,
    RejectionThresholds,
)
from desktop.engine.inference.results import ModelOutput

AREA_EXPONENT = 0.25
"""An object four times as long outranks one of up to twice its detector score."""
MAX_SMALL_AREA_FRACTION = 0.4
"""A larger crop adds little resolution, so the image already frames its object."""
MIN_CROP_SIDE_PX = 40
"""A smaller crop is a blur once enlarged, which a classifier may accept as anything."""
CONCLUSIVE_STRICTNESS = 0.75
"""Photos that an object fills mostly pass it. Frames with a small object almost never do."""
RETRY_STRICTNESS = 0.55
"""Above the default, since each further view is another chance to accept an unknown object."""

type View = tuple[Box | None, ModelOutput]
"""A box, or None for the whole image, and the classifier's output for it."""


@dataclass(frozen=True, slots=True)
class MainObject:
    box: Box
    is_small: bool


def open_default_detector(mode: Mode) -> Detector:
    return Detector.open(HAND_DETECTOR if mode == "gestures" else ITEM_DETECTOR)


def select_main_object(objects: Sequence[ScoredBox]) -> Box | None:
    def compute_rank(scored_box: ScoredBox) -> float:
        area = scored_box.box.width * scored_box.box.height
        return float(scored_box.score * area**AREA_EXPONENT)

    return max(objects, key=compute_rank).box if objects else None


def find_main_object(detector: Detector, image: InputImage) -> MainObject | None:
    """Return None if there is no object, or if it has too few pixels to classify."""
    box = select_main_object(image.find_objects(detector))
    if box is None:
        return None
    crop_size = crop_object(image.array, box, image.mode).size
    is_small = crop_size < MAX_SMALL_AREA_FRACTION * image.array.size
    if is_small and min(image.crop_object(box).shape[:2]) < MIN_CROP_SIDE_PX:
        return None
    return MainObject(box, is_small)


def select_view(
    info: ModelInfo,
    find_object: Callable[[], MainObject | None],
    run_on_view: Callable[[Box | None], ModelOutput],
) -> View:
    """Apply `info.crop_policy`, calling the detector and the classifier as little as possible.

    The user's strictness has no part in it, so that a change of strictness needs no inference.
    """
    thresholds = info.rejection_thresholds
    if info.crop_policy == "always":
        return _select_object_view(thresholds, find_object(), run_on_view)
    whole_view = None, run_on_view(None)
    if info.crop_policy == "never" or _is_accepted(whole_view, thresholds, CONCLUSIVE_STRICTNESS):
        return whole_view
    main_object = find_object()
    if main_object is None or not main_object.is_small:
        return whole_view
    crop_view = main_object.box, run_on_view(main_object.box)
    return max(whole_view, crop_view, key=lambda view: _rank_view(view, thresholds))


def _select_object_view(
    thresholds: RejectionThresholds,
    main_object: MainObject | None,
    run_on_view: Callable[[Box | None], ModelOutput],
) -> View:
    """Use teaching's framing: a small object's crop, else the whole image, retried on the crop."""
    if main_object and main_object.is_small:
        return main_object.box, run_on_view(main_object.box)
    whole_view = None, run_on_view(None)
    if main_object is None or _is_accepted(whole_view, thresholds, DEFAULT_STRICTNESS):
        return whole_view
    crop_view = main_object.box, run_on_view(main_object.box)
    return crop_view if _is_accepted(crop_view, thresholds, RETRY_STRICTNESS) else whole_view


def _rank_view(view: View, thresholds: RejectionThresholds) -> tuple[bool, bool, float]:
    _, output = view
    is_accepted = _is_accepted(view, thresholds, DEFAULT_STRICTNESS)
    return is_accepted, not output.is_empty, output.familiarity


def _is_accepted(view: View, thresholds: RejectionThresholds, strictness: float) -> bool:
    _, output = view
    rule, confidence = thresholds.make_rule(strictness), float(output.probabilities.max())
    return bool(rule.accepts(confidence, output.familiarity, output.is_empty))
