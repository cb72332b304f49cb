"""Adds classes and examples to a model, and keeps its answers elsewhere.

Each example becomes a further landmark of the kernel head, weighted to remove the error that the
head makes on it. The nearest old landmarks take part as anchors, at which the logits must not move.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.inference.metadata import ModelInfo, RejectionThresholds
from desktop.engine.learning.base_model import BaseModel
from desktop.engine.learning.heads import RBF_GAMMA, Head, RbfKernel
from desktop.engine.learning.ood import (
    DEFAULT_REJECTION,
    RejectionConfig,
    compute_confidence_thresholds,
)
from desktop.engine.learning.samples import RIDGE_ALPHA
from desktop.engine.learning.training_set import TrainingSet
from desktop.engine.learning.vectors import l2_normalize, quantize_rows

LOCAL_GAMMA = 4.0
"""For a single correction. With `RBF_GAMMA`, whole classes would get its label."""
DOMAIN_SIMILARITY_RANGE = (0.0, 0.6)
DEFAULT_DOMAIN_SIMILARITY = 0.3
"""The kernel cosine between different classes on one camera, where the examples cannot show it."""
MAX_ANCHOR_COUNT = 384
"""Further anchors are too far from the examples to be moved."""
ANCHOR_RIDGE_ALPHA = 0.1
"""Above `RIDGE_ALPHA`, so that an example prevails over a similar anchor."""
MAX_ANCHOR_SIMILARITY = 0.9
"""An anchor this close to an example shows the same item, whose old label no longer holds."""
CONFIDENT_LOG_ODDS = 6.0
"""Of an image that fits one class perfectly. It calibrates the confidence of names."""
NO_PROMPT_BIAS = -100.0
"""Gives a class without a name a prior probability of 0."""


def estimate_logit_scale(model: BaseModel) -> float:
    """By how much the logit of a certain class exceeds the others."""
    head = model.head
    if head.prior:
        return float(np.max(head.prior_weight))
    scale = CONFIDENT_LOG_ODDS + math.log(max(len(head.bias) - 1, 1))
    if (kernel := head.kernel) is None or head.feature_weights is not None:
        return scale
    logits = kernel.compute_kernel_matrix(kernel.landmarks[:MAX_ANCHOR_COUNT]) @ head.weights
    return max(scale, float(np.median(np.ptp(logits, axis=1))))


def append_classes(model: BaseModel, labels: Sequence[str]) -> BaseModel:
    """The new classes score as a wrong class does, on every image."""
    head, old_count, new_count = model.head, len(model.info.labels), len(labels)
    if not new_count:
        return model

    def append_mean_columns(table: FloatArray) -> FloatArray:
        mean = table.sum(axis=-1, keepdims=True) / max(old_count, 1)
        return np.concatenate([table, np.repeat(mean, new_count, axis=-1)], axis=-1)

    bias, prior, prior_weight = append_mean_columns(head.bias), head.prior, head.prior_weight
    if prior:
        prior_weight = np.pad(np.broadcast_to(prior_weight, old_count), (0, new_count), "maximum")
        prior = replace(
            prior,
            class_prompts=np.pad(prior.class_prompts, ((0, new_count), (0, 0))),
            prompt_class_indices=np.append(
                prior.prompt_class_indices, old_count + np.arange(new_count)
            ),
            bias=np.pad(prior.bias, (0, new_count), constant_values=NO_PROMPT_BIAS),
        )
    elif old_count:  # Without a prior, the mean includes the right class's logit.
        bias[old_count:] -= estimate_logit_scale(model) / old_count
    feature_weights = head.feature_weights
    head = replace(
        head,
        weights=append_mean_columns(head.weights),
        bias=bias,
        prior=prior,
        prior_weight=np.asarray(prior_weight, np.float32),
        feature_weights=None if feature_weights is None else append_mean_columns(feature_weights),
    )
    return replace(model, head=head, info=_append_labels(model.info, labels))


def fit_examples(model: BaseModel, training_set: TrainingSet) -> tuple[BaseModel, FloatArray]:
    """Return the new model, and each example's logits from a fit without its group.

    The labels of `training_set` must start with those of `model`.
    """
    features, class_indices = training_set.features, training_set.class_indices
    known_class_count = len(model.info.labels)
    model = append_classes(model, training_set.labels[known_class_count:])
    if not len(features):
        return model, np.zeros((0, known_class_count), np.float32)
    logit_scale, class_count = estimate_logit_scale(model), len(model.info.labels)
    head, kernel, old_landmarks = _prepare_kernel(model, features)
    examples = np.multiply(*quantize_rows(kernel.normalize_features(features)))
    anchors = _select_anchors(old_landmarks, examples)
    landmarks = np.concatenate([examples, anchors])
    gamma = _select_gamma(examples, class_indices, class_count, known_class_count)

    targets = logit_scale * np.eye(class_count)[class_indices]
    residuals = targets - head.compute_logits(features)
    residuals -= residuals.mean(axis=1, keepdims=True)
    gram = replace(kernel, landmarks=landmarks, gamma=gamma).compute_kernel_matrix(landmarks)
    alphas = np.repeat([RIDGE_ALPHA, ANCHOR_RIDGE_ALPHA], [len(examples), len(anchors)])
    # The anchors' residuals are 0, so only the examples' columns of the inverse matter.
    inverse = np.linalg.solve(gram + np.diag(alphas), np.eye(len(landmarks), len(examples)))
    weights = inverse @ residuals

    held_out_logits = targets.copy()
    for group_id in np.unique(training_set.group_ids):
        rows = np.flatnonzero(training_set.group_ids == group_id)
        held_out_logits[rows] -= np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows])
    old_gammas = np.broadcast_to(kernel.gamma, len(kernel.landmarks))
    kernel = replace(
        kernel,
        landmarks=np.concatenate([kernel.landmarks, landmarks]),
        gamma=np.concatenate([old_gammas, np.full(len(landmarks), gamma)], dtype=np.float32),
    )
    all_weights = np.concatenate([head.weights, weights], dtype=np.float32)
    head = replace(head, weights=all_weights, kernel=kernel)
    return replace(model, head=head), held_out_logits.astype(np.float32)


def _append_labels(info: ModelInfo, labels: Sequence[str]) -> ModelInfo:
    """The default confidence threshold keeps its position between chance and certainty."""
    config, thresholds = DEFAULT_REJECTION, info.rejection_thresholds
    if len(info.labels) > 1:
        chance = 1 / len(info.labels)
        config = RejectionConfig(
            confidence_fraction=(thresholds.confidence[1] - chance) / (1 - chance)
        )
    confidence = compute_confidence_thresholds(len(info.labels) + len(labels), config)
    return msgspec.structs.replace(
        info,
        labels=(*info.labels, *labels),
        rejection_thresholds=RejectionThresholds(thresholds.familiarity, confidence),
    )


def _prepare_kernel(model: BaseModel, features: FloatArray) -> tuple[Head, RbfKernel, FloatArray]:
    """Return an equivalent head that has a kernel, that kernel, and the candidate anchors.

    A linear head gets one on the embedding, and the embedding bank supplies its anchors.
    """
    head, bank_examples = model.head, model.bank.examples
    if head.kernel:
        return head, head.kernel, head.kernel.landmarks
    columns, unit_mean = model.spec.embedding_columns, bank_examples.mean(axis=0)
    mean = unit_mean * np.linalg.norm(features[:, columns], axis=1).mean()
    kernel = RbfKernel(columns, mean, np.ones_like(mean), bank_examples[:0])
    head = replace(head, weights=head.weights[:0], kernel=kernel, feature_weights=head.weights)
    anchors = np.multiply(*quantize_rows(l2_normalize(bank_examples - unit_mean)))
    return head, kernel, anchors


def _select_anchors(candidates: FloatArray, examples: FloatArray) -> FloatArray:
    similarities = (candidates @ examples.T).max(axis=1)
    is_usable = (similarities < MAX_ANCHOR_SIMILARITY) & candidates.any(axis=1)
    order = np.argsort(-similarities, kind="stable")
    return np.asarray(candidates[order[is_usable[order]][:MAX_ANCHOR_COUNT]])


def _select_gamma(
    examples: FloatArray, class_indices: IntArray, class_count: int, known_class_count: int
) -> float:
    """The inverse bandwidth of the new landmarks."""
    # The kernel widens as more classes have examples, since those limit each other's effect.
    class_sizes = np.bincount(class_indices, minlength=class_count)
    coverage = int(np.count_nonzero(class_sizes) - 1) / max(class_count - 1, 1)
    gamma = LOCAL_GAMMA + coverage * (RBF_GAMMA - LOCAL_GAMMA)
    # A new class has only its examples, so the fewer they are, the wider the kernel must be.
    if known_class_count < class_count:
        gamma = min(gamma, RBF_GAMMA * math.sqrt(class_sizes[known_class_count:].min()))
    # Images far from the kernel's mean, such as those of another camera, all resemble each other.
    similarities = (examples @ examples.T)[class_indices[:, None] != class_indices]
    similarity = similarities.mean() if len(similarities) else DEFAULT_DOMAIN_SIMILARITY
    return float(gamma / (1 - np.clip(similarity, *DOMAIN_SIMILARITY_RANGE)))
