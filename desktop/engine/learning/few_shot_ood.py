"""The unsure rule of a taught model.

It is stricter than a trained model's, so that it rejects an unknown object on the same background.
"""

import math
from dataclasses import replace

import numpy as np

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.inference.metadata import RejectionThresholds
from desktop.engine.learning.base_model import BaseModel
from desktop.engine.learning.camera_shift import fit_camera_shift
from desktop.engine.learning.class_balance import compute_balanced_quantiles
from desktop.engine.learning.encoder_spec import SIGLIP_BASE, EncoderSpec
from desktop.engine.learning.heads import Head
from desktop.engine.learning.inlier_regions import InlierRegion, compute_concept_profiles
from desktop.engine.learning.kernel_ridge import MAX_LANDMARKS
from desktop.engine.learning.kinds import TEXT_KIND
from desktop.engine.learning.ood import (
    LENIENT_MARGIN,
    MIN_EMPTY_SIMILARITY,
    MIN_PRIOR_EMPTY_SIMILARITY,
    EmbeddingBank,
    compute_class_bound,
    compute_confidence_thresholds,
    compute_familiarity,
    filter_empty_scenes,
    fit_familiarity_thresholds,
)
from desktop.engine.learning.samples import compute_validation_mask
from desktop.engine.learning.sampling import sample_class_balanced
from desktop.engine.learning.training_set import TrainingSet
from desktop.engine.learning.vectors import compute_held_out_similarities, softmax
from desktop.engine.learning.vocabulary import load_vocabulary

MAX_REJECTED_FRACTION = 0.12
"""Of the held-out examples, at up to `SMALL_CLASS_SIZE` a class."""
SMALL_CLASS_SIZE = 20
"""Above it, the fraction falls with the square root of the class size, as coverage improves."""
STRICT_REJECTED_FRACTION = 0.4
MAX_GAP_FRACTION = 0.85
"""From clutter to the median held-out example. Leaves very uniform examples some tolerance."""
UNTESTED_GAP_FRACTION = 0.3
"""For a class of near-duplicates, from the other classes' similarity to 1. An unknown object on the
same background is about as similar as those are."""
REGION_THRESHOLDS = (0.4, 1.0, 1.25)
"""The familiarity knots of a model that accepts by regions. No cosine exceeds the default knot."""
ADDED_PROFILE_RANGE = (0.5, 0.75)
"""Bounds the profile similarity that added examples require. A single one gets the upper bound."""
SAME_IMAGE_SIMILARITY = 0.995
"""Of two embeddings. It allows for the int8 rounding of the embedding bank."""


def fit_unsure_rule(
    spec: EncoderSpec,
    head: Head,
    held_out_probabilities: FloatArray,
    training_set: TrainingSet,
    source_bank: EmbeddingBank,
    clutter_features: FloatArray,
) -> tuple[EmbeddingBank, RejectionThresholds]:
    """`head` must be calibrated. `source_bank`, of the same encoder, supplies the empty scenes."""
    rows = sample_class_balanced(training_set.class_indices, MAX_LANDMARKS)
    class_indices, group_ids = training_set.class_indices[rows], training_set.group_ids[rows]
    examples = spec.extract_embeddings(training_set.features[rows])
    vectors, clutter = examples, spec.extract_embeddings(clutter_features)
    if uses_profiles := spec == SIGLIP_BASE:
        vectors, clutter = (
            compute_concept_profiles(v, load_vocabulary()) for v in (vectors, clutter)
        )

    similarities = compute_held_out_similarities(vectors, group_ids)
    is_untested = ~compute_validation_mask(class_indices, group_ids)
    similarities += UNTESTED_GAP_FRACTION * is_untested * (1 - similarities)
    clutter_familiarity = compute_familiarity(
        (clutter @ vectors.T).max(axis=1), softmax(head.compute_logits(clutter_features))
    )
    familiarity = compute_familiarity(similarities, held_out_probabilities[rows])
    lenient, default, strict = _fit_thresholds(
        familiarity, class_indices, float(np.median(clutter_familiarity))
    )
    _, trained_default, _ = fit_familiarity_thresholds(
        familiarity, class_indices, clutter_familiarity
    )
    empty_scenes = np.concatenate(
        [
            filter_empty_scenes(source_bank.empty_scenes, examples),
            spec.extract_embeddings(training_set.empty_scene_features),
        ]
    )
    bank = EmbeddingBank(examples, empty_scenes, max(trained_default, MIN_EMPTY_SIMILARITY))
    if spec.camera_slice and (max_bonus := default - trained_default) > 0:
        shift = fit_camera_shift(
            training_set.features, training_set.class_indices, spec.camera_slice, max_bonus
        )
        bank = replace(bank, camera_shift=shift)
        # The strict threshold also decides when a crop is tried, so it must offset the bonus.
        strict = max(strict, min(default + max_bonus, float(familiarity.max())))
    if uses_profiles:
        offset = REGION_THRESHOLDS[1] - default
        region = InlierRegion(vectors, 1.0, offset, concepts=load_vocabulary())
        bank = replace(bank, min_empty_similarity=MIN_PRIOR_EMPTY_SIMILARITY, regions=(region,))
        lenient, default, strict = lenient + offset, default + offset, strict + offset
    confidence = compute_confidence_thresholds(len(head.bias))
    return bank, RejectionThresholds((lenient, default, strict), confidence)


def extend_embedding_bank(model: BaseModel, training_set: TrainingSet) -> EmbeddingBank:
    """Make the examples and their like familiar to `model`, at its own thresholds."""
    bank, examples = model.bank, model.spec.extract_embeddings(training_set.features)
    empty_scenes = model.spec.extract_embeddings(training_set.empty_scene_features)
    bank = replace(
        bank,
        examples=np.concatenate([_drop_superseded(bank.examples, empty_scenes), examples]),
        empty_scenes=np.concatenate([_drop_superseded(bank.empty_scenes, examples), empty_scenes]),
    )
    if model.info.card.encoder_kind != TEXT_KIND or not len(examples):
        return bank
    # The bank alone would leave them unsure wherever the model's outside prompts describe them.
    profiles = compute_concept_profiles(examples, load_vocabulary())
    group_ids, (lower, upper) = training_set.group_ids, ADDED_PROFILE_RANGE
    is_tested = compute_validation_mask(training_set.class_indices, group_ids)
    similarities = np.where(is_tested, compute_held_out_similarities(profiles, group_ids), upper)
    threshold = float(np.clip(np.quantile(similarities, MAX_REJECTED_FRACTION), lower, upper))
    _, default, strict = model.info.rejection_thresholds.familiarity
    gain = max((strict - default) / (1 - threshold), 1.0)
    region = InlierRegion(profiles, gain, default - gain * threshold, concepts=load_vocabulary())
    return replace(bank, regions=(*bank.regions, region))


def _drop_superseded(old_rows: FloatArray, new_rows: FloatArray) -> FloatArray:
    """Zero the `old_rows` that show an image of `new_rows`, which has the opposite meaning."""
    is_superseded = (old_rows @ new_rows.T >= SAME_IMAGE_SIMILARITY).any(axis=1, keepdims=True)
    return np.where(is_superseded, np.float32(0), old_rows)


def _fit_thresholds(
    held_out_familiarity: FloatArray, class_indices: IntArray, clutter_familiarity: float
) -> tuple[float, float, float]:
    """The minimum familiarity at strictness 0, 0.5 and 1."""
    class_size = len(class_indices) / len(np.unique(class_indices))
    rejected_fraction = MAX_REJECTED_FRACTION * min(math.sqrt(SMALL_CLASS_SIZE / class_size), 1)
    quantile, strict, median = compute_balanced_quantiles(
        held_out_familiarity, class_indices, (rejected_fraction, STRICT_REJECTED_FRACTION, 0.5)
    )
    default = min(
        quantile,
        clutter_familiarity + MAX_GAP_FRACTION * (median - clutter_familiarity),
        compute_class_bound(held_out_familiarity, class_indices),
    )
    return min(clutter_familiarity, default) - LENIENT_MARGIN, default, strict
