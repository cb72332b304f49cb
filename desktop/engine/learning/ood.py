"""Out-of-distribution (OOD) detection by nearest-neighbor cosine similarity of embeddings.

The OOD score is the model's `familiarity` output.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray, IntArray
from desktop.engine.inference.detector_metadata import Fraction
from desktop.engine.inference.metadata import RejectionThresholds
from desktop.engine.learning.camera_shift import CameraShift
from desktop.engine.learning.class_balance import compute_balanced_quantiles
from desktop.engine.learning.encoder_spec import EncoderSpec
from desktop.engine.learning.heads import Head
from desktop.engine.learning.inlier_regions import InlierRegion
from desktop.engine.learning.synthetic_scenes import generate_clutter, generate_empty_scene
from desktop.engine.learning.vectors import softmax

EMPTY_SCENE_COUNT = 72
"""Each becomes a row of the embedding bank, so together they must cover the generator's range."""
OOD_SCENE_COUNT = 12
"""Only their median familiarity is used, so few are needed."""

UNCERTAINTY_WEIGHT = 0.3
"""An image far from every example needs a confident prediction to count as familiar."""
MIN_OOD_MARGIN = 0.12
"""Unrelated photos score up to this much above synthetic clutter, so the threshold does too."""
PROMPT_MARGIN_WEIGHT = 6.0
"""Similarities to texts vary a fifth as much as those to images, but separate better."""
MAX_REJECTED_CLASS_FRACTION = 0.5
"""Of one class's held-out images. A small class has distant neighbors, but following its least
familiar image would accept many unrelated photos."""
REJECTED_NEGATIVE_FRACTION = 0.98
"""Not all of them, since a few may show one of the classes."""
HELD_OUT_QUANTILES = (0.05, 0.3)
"""Class-balanced. The upper end of the gap, and the strictest threshold."""
LENIENT_MARGIN = 0.1
"""At strictness 0 the threshold lies this far below clutter, so that nearly everything passes."""
STRICT_CONFIDENCE = 0.95
MAX_EMPTY_TO_EXAMPLE_SIMILARITY = 0.97
"""Above it, the encoder cannot distinguish a synthetic empty scene from an example."""
MIN_EMPTY_SIMILARITY = 0.5
"""Keeps a low familiarity threshold from reporting unknown objects as empty scenes."""
MIN_PRIOR_EMPTY_SIMILARITY = 0.85
"""With a text prior, familiarity is on another scale. Blurred items reach 0.8, blank frames 0.9."""


class RejectionConfig(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where the thresholds lie at the default strictness. Stored in the trainer's recipes."""

    gap_fraction: Fraction = msgspec.field(name="gap_fraction", default=0.35)
    """Familiarity, from clutter (0) to held-out images (1). Other cameras score low."""
    max_rejected_fraction: Fraction = msgspec.field(name="max_rejected_fraction", default=0.02)
    """Of all held-out images, by their familiarity."""
    confidence_fraction: Fraction = msgspec.field(name="confidence_fraction", default=0.25)
    """Confidence, from chance (0) to certainty (1)."""


DEFAULT_REJECTION = RejectionConfig()


@dataclass(frozen=True)
class EmbeddingBank:
    """L2-normalized reference embeddings, each matrix of shape (row_count, embedding_dim)."""

    examples: FloatArray
    empty_scenes: FloatArray
    min_empty_similarity: float
    """An image whose similarity to every empty scene is below this is never reported as empty."""
    regions: tuple[InlierRegion, ...] = ()
    """An image is as familiar as `examples` or any of these finds it."""
    camera_shift: CameraShift | None = None


def generate_reference_scenes(size_px: int) -> Iterator[ImageArray]:
    """`EMPTY_SCENE_COUNT` empty scenes, then `OOD_SCENE_COUNT` of clutter. Deterministic."""
    rng = np.random.default_rng(0)
    yield from (generate_empty_scene(rng, size_px) for _ in range(EMPTY_SCENE_COUNT))
    yield from (generate_clutter(rng, size_px) for _ in range(OOD_SCENE_COUNT))


def compute_familiarity(nearest_similarity: FloatArray, probabilities: FloatArray) -> FloatArray:
    """Cosine similarity to the nearest example, (N,), minus a penalty for low confidence."""
    uncertainty = 1 - probabilities.max(axis=1)
    return np.asarray(nearest_similarity - UNCERTAINTY_WEIGHT * uncertainty, np.float32)


def compute_image_familiarity(
    spec: EncoderSpec, head: Head, features: FloatArray, example_features: FloatArray
) -> FloatArray:
    """The model's `familiarity` output for `features`, with `example_features` in its bank."""
    similarities = spec.extract_embeddings(features) @ spec.extract_embeddings(example_features).T
    familiarity = compute_familiarity(
        similarities.max(axis=1), softmax(head.compute_logits(features))
    )
    if head.prior:
        familiarity += PROMPT_MARGIN_WEIGHT * head.prior.compute_margins(features)
    return familiarity


def fit_ood_detector(
    spec: EncoderSpec,
    head: Head,
    *,
    example_features: FloatArray,
    held_out_familiarity: FloatArray,
    held_out_class_indices: IntArray,
    reference_features: FloatArray,
    empty_scene_features: FloatArray,
    negative_features: FloatArray | None = None,
    config: RejectionConfig = DEFAULT_REJECTION,
) -> tuple[EmbeddingBank, RejectionThresholds]:
    """Build the embedding bank, and set thresholds between held-out images and synthetic clutter.

    Feature matrices have shape (row_count, spec.feature_count). `reference_features` are those of
    `generate_reference_scenes`. `empty_scene_features` come from the task's own camera, and may
    have no rows. `negative_features` are of images outside the task. `head` must be calibrated.
    """
    example_embeddings = spec.extract_embeddings(example_features)
    ood_features = reference_features[EMPTY_SCENE_COUNT:]
    ood_familiarity = compute_image_familiarity(spec, head, ood_features, example_features)
    negative_threshold = -math.inf
    if negative_features is not None and len(negative_features):
        scores = compute_image_familiarity(spec, head, negative_features, example_features)
        negative_threshold = float(np.quantile(scores, REJECTED_NEGATIVE_FRACTION))
    lenient, default, strict = fit_familiarity_thresholds(
        held_out_familiarity, held_out_class_indices, ood_familiarity, negative_threshold, config
    )
    thresholds = RejectionThresholds(
        (lenient, default, strict), compute_confidence_thresholds(len(head.bias), config)
    )
    synthetic_embeddings = filter_empty_scenes(
        spec.extract_embeddings(reference_features[:EMPTY_SCENE_COUNT]), example_embeddings
    )
    empty_scenes = np.concatenate(
        [synthetic_embeddings, spec.extract_embeddings(empty_scene_features)]
    )
    min_empty_similarity = (
        MIN_PRIOR_EMPTY_SIMILARITY if head.prior else max(default, MIN_EMPTY_SIMILARITY)
    )
    return EmbeddingBank(example_embeddings, empty_scenes, min_empty_similarity), thresholds


def compute_confidence_thresholds(
    class_count: int, config: RejectionConfig = DEFAULT_REJECTION
) -> tuple[float, float, float]:
    """The minimum confidence at strictness 0, 0.5 and 1."""
    chance = 1 / class_count
    confidence = chance + config.confidence_fraction * (1 - chance)
    return 0.0, confidence, max(confidence, STRICT_CONFIDENCE)


def compute_class_bound(held_out_familiarity: FloatArray, class_indices: IntArray) -> float:
    """The highest threshold that rejects at most `MAX_REJECTED_CLASS_FRACTION` of every class."""
    return min(
        float(
            np.quantile(held_out_familiarity[class_indices == index], MAX_REJECTED_CLASS_FRACTION)
        )
        for index in np.unique(class_indices)
    )


def fit_familiarity_thresholds(
    held_out_familiarity: FloatArray,
    class_indices: IntArray,
    ood_familiarity: FloatArray,
    negative_threshold: float = -math.inf,
    config: RejectionConfig = DEFAULT_REJECTION,
) -> tuple[float, float, float]:
    """The minimum familiarity at strictness 0, 0.5 and 1.

    `negative_threshold` yields to the limits on rejected held-out images.
    """
    ood_median = float(np.median(ood_familiarity))
    gap_end, strict = compute_balanced_quantiles(
        held_out_familiarity, class_indices, HELD_OUT_QUANTILES
    )
    max_default = min(
        float(np.quantile(held_out_familiarity, config.max_rejected_fraction)),
        compute_class_bound(held_out_familiarity, class_indices),
    )
    margin = max(MIN_OOD_MARGIN, config.gap_fraction * (gap_end - ood_median))
    default = min(max(ood_median + margin, negative_threshold), max_default, strict)
    return min(ood_median, default) - LENIENT_MARGIN, default, strict


def filter_empty_scenes(scene_embeddings: FloatArray, example_embeddings: FloatArray) -> FloatArray:
    """Drop the scenes that would make an example count as empty, but at most half of them."""
    nearest_similarity = (scene_embeddings @ example_embeddings.T).max(axis=1)
    max_similarity = max(MAX_EMPTY_TO_EXAMPLE_SIMILARITY, float(np.median(nearest_similarity)))
    return np.asarray(scene_embeddings[nearest_similarity <= max_similarity])
