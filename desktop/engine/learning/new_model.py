"""Teaches a new model from examples alone: a kernel ridge head on a frozen, bundled encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from desktop.engine.common.arrays import FloatArray
from desktop.engine.common.concurrency import ProgressCallback
from desktop.engine.data.layouts import Example, get_trainable_labels
from desktop.engine.inference.main_object import open_default_detector
from desktop.engine.inference.metadata import CropPolicy, Mode, ModelInfo
from desktop.engine.learning.base_model import BaseModel
from desktop.engine.learning.calibration import calibrate_head
from desktop.engine.learning.encoder_spec import EncoderSpec
from desktop.engine.learning.example_encoder import ExampleEncoder
from desktop.engine.learning.feature_cache import FeatureCache
from desktop.engine.learning.few_shot_ood import fit_unsure_rule
from desktop.engine.learning.few_shot_scores import FewShotScores
from desktop.engine.learning.framing import ScoredFit, propose_crop_policy
from desktop.engine.learning.heads import Head
from desktop.engine.learning.kernel_ridge import KernelRidgeFit
from desktop.engine.learning.samples import compute_validation_mask
from desktop.engine.learning.training_set import TrainingSet, encode_clutter, encode_training_set

MIN_IMAGES_PER_CLASS = 2
"""Leaves one to fit on while the other is held out."""
IN_SAMPLE_LOGIT_SCALE = 0.5
"""Discounts the optimistic training logits of the samples that cannot be held out."""
CROP_REJECTED_NOTE = (
    "Whole images separate the classes better than crops of the object, as when position or size "
    "matters, so it learned from whole images."
)


@dataclass(frozen=True)
class TaughtModel:
    model: BaseModel
    """Its card is not filled in yet."""
    training_set: TrainingSet
    scores: FewShotScores
    warnings: tuple[str, ...] = ()
    name_count: int = 0
    """Of the classes that were learned from their names."""


def fit_new_model(
    source_model: BaseModel,
    spec: EncoderSpec,
    examples: Sequence[Example],
    cache: FeatureCache,
    mode: Mode | None,
    on_progress: ProgressCallback | None,
) -> TaughtModel:
    """`source_model` supplies the encoder, which `spec` describes, and the empty scenes."""
    detector = None if mode == "scene" else open_default_detector(mode or "items")
    example_encoder = ExampleEncoder(source_model.encoder, cache, mode or "items", detector)
    proposed_policy = (
        propose_crop_policy(examples, example_encoder, on_progress) if detector else "never"
    )
    scored_fit, crop_policy = _fit_best_framing(
        spec, examples, example_encoder, proposed_policy, on_progress
    )
    mode, framing_notes = _resolve_mode(mode, is_crop_rejected=crop_policy != proposed_policy)
    training_set, scores = scored_fit.training_set, scored_fit.scores
    head, probabilities = _calibrate_fit(scored_fit.fit, training_set)
    bank, thresholds = fit_unsure_rule(
        spec,
        head,
        probabilities,
        training_set,
        source_model.bank,
        encode_clutter(source_model.encoder, cache),
    )
    info = ModelInfo(
        training_set.labels,
        spec.input_size_px,
        spec.input_size_px,
        mode=mode,
        rejection_thresholds=thresholds,
        crop_policy=crop_policy,
    )
    model = replace(source_model, head=head, bank=bank, info=info)
    return TaughtModel(model, training_set, scores, (*scores.warnings, *framing_notes))


def _fit_best_framing(
    spec: EncoderSpec,
    examples: Sequence[Example],
    cropping_encoder: ExampleEncoder,
    proposed_policy: CropPolicy,
    on_progress: ProgressCallback | None,
) -> tuple[ScoredFit, CropPolicy]:
    """Follow `proposed_policy`, unless whole images cross-validate clearly better than crops."""
    get_labels = partial(get_trainable_labels, min_image_count=MIN_IMAGES_PER_CLASS)

    def fit_examples(encoder: ExampleEncoder) -> ScoredFit:
        training_set = encode_training_set(examples, encoder, get_labels, on_progress)
        return ScoredFit.from_training_set(spec, training_set)

    whole_image_encoder = replace(cropping_encoder, detector=None)
    if proposed_policy != "always":
        return fit_examples(whole_image_encoder), proposed_policy
    crop_fit = fit_examples(cropping_encoder)
    if (accuracy_to_beat := crop_fit.compute_accuracy_to_beat()) < 1:
        whole_image_fit = fit_examples(whole_image_encoder)
        if whole_image_fit.estimate_accuracy() > accuracy_to_beat:
            return whole_image_fit, "never"
    return crop_fit, "always"


def _resolve_mode(mode: Mode | None, *, is_crop_rejected: bool) -> tuple[Mode, list[str]]:
    """Return the model's mode, and notes for the user."""
    if not is_crop_rejected:
        return mode or "items", []
    if mode is None:
        return "scene", [f"{CROP_REJECTED_NOTE} Its mode is scene."]
    return mode, [f"{CROP_REJECTED_NOTE} For a camera, use the mode scene."]


def _calibrate_fit(fit: KernelRidgeFit, training_set: TrainingSet) -> tuple[Head, FloatArray]:
    """The calibrated head, and each sample's held-out probabilities."""
    validation_mask = compute_validation_mask(training_set.class_indices, training_set.group_ids)
    in_sample_logits = IN_SAMPLE_LOGIT_SCALE * fit.head.compute_logits(training_set.features)
    logits = np.where(validation_mask[:, None], fit.held_out_logits, in_sample_logits)
    return calibrate_head(fit.head, logits, training_set.class_indices)
