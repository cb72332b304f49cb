"""Class-balanced kernel ridge regression (Nyström), with cross-validated logits."""

from dataclasses import dataclass, replace

import numpy as np

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.learning.calibration import fit_offset_factor
from desktop.engine.learning.class_balance import compute_balanced_accuracy
from desktop.engine.learning.encoder_spec import EncoderSpec, FeatureGroupWeights
from desktop.engine.learning.heads import Head, RbfKernel
from desktop.engine.learning.kernels import KernelConfig, build_kernel
from desktop.engine.learning.samples import RIDGE_ALPHA, Samples, compute_validation_mask
from desktop.engine.learning.text_prior import TextPrior

CHOLESKY_JITTER = 1e-3
"""Keeps the landmarks' kernel matrix positive definite despite duplicates and quantization."""
MAX_LANDMARKS = 2048
"""Bounds the cubic cost of the solve, and the model file, at one byte per landmark and feature."""
AUGMENTED_SAMPLE_WEIGHT = 0.5
"""Augmented views outnumber the originals and are correlated with them, so they weigh less."""
CLASS_BALANCE_EXPONENT = 0.65
"""A small class's targets grow with this power of its imbalance ratio. Sample weights would not
help, since they hardly change a fit that nearly interpolates."""
MAX_SELECTION_SAMPLES = 900
"""Bounds the cost of cross-validating each candidate kernel."""
DEFAULT_CANDIDATE_ERROR_FACTOR = 0.7
"""The first candidate is the most robust to domain shift, so its error rate is discounted."""
SUPERVISED_FOLD_COUNT = 8
"""Each fold repeats the fit. Fewer would train on too few samples to compare with leave-one-out."""


@dataclass(frozen=True)
class KernelRidgeFit:
    kernel: RbfKernel
    basis: FloatArray
    """Maps a kernel matrix to Nyström features, on which gradient descent is well conditioned."""
    weights: FloatArray
    """Shape (landmark_count, class_count), on the Nyström features."""
    bias: FloatArray
    held_out_logits: FloatArray
    """Shape (sample_count, class_count): each sample's logits from a fit without its group."""
    prior: TextPrior | None = None

    @property
    def head(self) -> Head:
        return Head(self.basis @ self.weights, self.bias, self.kernel, self.prior)


def fit_kernel_ridge(
    spec: EncoderSpec,
    features: FloatArray,
    class_indices: IntArray,
    group_ids: IntArray,
    *,
    unaugmented_count: int | None = None,
    feature_group_weights: FeatureGroupWeights = (),
    max_landmarks: int = MAX_LANDMARKS,
    ridge_alpha: float = RIDGE_ALPHA,
    prior: TextPrior | None = None,
    balance_classes: bool = True,
    targets: FloatArray | None = None,
) -> KernelRidgeFit:
    """Fit a head to `features` of shape (sample_count, spec.feature_count).

    Samples that share a value in `group_ids`, such as near-duplicates, are held out together.
    Rows from `unaugmented_count` on are augmented views: they weigh less and are never landmarks.
    Without `feature_group_weights`, cross-validation selects one of the spec's candidates.
    With a `prior`, the head corrects it near the samples, and reverts to it far from them.
    """
    is_augmented = np.arange(len(features)) >= (unaugmented_count or len(features))
    samples = Samples(
        features,
        class_indices,
        group_ids,
        is_augmented,
        ridge_alpha,
        prior,
        balance_classes,
        targets,
    )
    if feature_group_weights:
        config = KernelConfig(spec, feature_group_weights)
    else:
        subset = samples.select_balanced_subset(MAX_SELECTION_SAMPLES)
        config, subset_fit = _select_kernel(spec, subset)
        if len(subset) == len(samples):
            return subset_fit
    fit = _solve_ridge(config, samples, max_landmarks)
    if config.is_supervised:
        fit = _cross_validate_by_refitting(fit, config, samples, max_landmarks)
    return _fit_bias(fit, samples)


def _select_kernel(spec: EncoderSpec, samples: Samples) -> tuple[KernelConfig, KernelRidgeFit]:
    """The candidate with the lowest balanced cross-validation error, and its fit."""
    candidates = spec.candidate_group_weights or ((1.0,) * len(spec.feature_groups),)
    best_config, *other_configs = (KernelConfig(spec, weights) for weights in candidates)
    if spec.supervised_group_weights:
        other_configs.append(KernelConfig(spec, spec.supervised_group_weights, is_supervised=True))
    best_fit = _fit_bias(_solve_ridge(best_config, samples), samples)
    # The largest weight of one error is subtracted, so that no single sample decides against the
    # default.
    class_sizes = np.bincount(samples.class_indices)
    single_error = 1 / (len(class_sizes) * int(class_sizes[class_sizes > 0].min()))
    min_error = DEFAULT_CANDIDATE_ERROR_FACTOR * _compute_error(best_fit, samples) - single_error
    for config in other_configs:
        if min_error <= 0:
            break
        unbiased_fit = _solve_ridge(config, samples)
        fit = _fit_bias(unbiased_fit, samples)
        # The closed-form error of a supervised kernel is optimistic, so it can only rule it out.
        if config.is_supervised and _compute_error(fit, samples) < min_error:
            fit = _fit_bias(_cross_validate_by_refitting(unbiased_fit, config, samples), samples)
        if (error := _compute_error(fit, samples)) < min_error:
            best_config, best_fit, min_error = config, fit, error
    return best_config, best_fit


def _compute_error(fit: KernelRidgeFit, samples: Samples) -> float:
    """The balanced error rate. Samples that cannot be held out count as correct."""
    is_correct = fit.held_out_logits.argmax(axis=1) == samples.class_indices
    is_correct |= ~compute_validation_mask(samples.class_indices, samples.group_ids)
    return 1 - compute_balanced_accuracy(is_correct, samples.class_indices)


def _fit_bias(fit: KernelRidgeFit, samples: Samples) -> KernelRidgeFit:
    """Remove the preference for large or small classes that remains in the held-out logits."""
    rows = compute_validation_mask(samples.class_indices, samples.group_ids)
    columns, column_indices = np.unique(samples.class_indices[rows], return_inverse=True)
    offsets = np.log(samples.compute_imbalance_ratios())
    if len(set(offsets[columns])) < 2:
        return fit
    logits = fit.held_out_logits[rows][:, columns]
    bias = fit_offset_factor(logits, column_indices, offsets[columns]) * offsets
    return replace(fit, bias=bias, held_out_logits=fit.held_out_logits + bias)


def _cross_validate_by_refitting(
    fit: KernelRidgeFit, config: KernelConfig, samples: Samples, max_landmarks: int = MAX_LANDMARKS
) -> KernelRidgeFit:
    """Replace the closed-form held-out logits, into which a supervised kernel leaks the labels."""
    logits = fit.held_out_logits.copy()
    for rows in samples.iterate_fold_masks(SUPERVISED_FOLD_COUNT):
        head = _solve_ridge(config, samples[~rows], max_landmarks).head
        logits[rows] = head.compute_logits(samples.features[rows])
    return replace(fit, held_out_logits=logits)


def _solve_ridge(
    config: KernelConfig, samples: Samples, max_landmarks: int = MAX_LANDMARKS
) -> KernelRidgeFit:
    """The fit has a zero bias, and closed-form leave-one-group-out logits."""
    landmarks = samples.select_balanced_subset(max_landmarks)
    kernel = build_kernel(config, landmarks.features, landmarks.class_indices)
    landmark_gram = kernel.compute_kernel_matrix(kernel.landmarks).astype(np.float64)
    identity = np.eye(len(landmark_gram))
    cholesky_factor = np.linalg.cholesky(landmark_gram + CHOLESKY_JITTER * identity)
    basis = np.linalg.inv(cholesky_factor).T.astype(np.float32)
    kernel_matrix = kernel.compute_kernel_matrix(kernel.normalize_features(samples.features))
    design_matrix = (kernel_matrix @ basis).astype(np.float64)

    target_scales = samples.compute_imbalance_ratios().astype(np.float64) ** CLASS_BALANCE_EXPONENT
    one_hot = np.eye(len(target_scales))[samples.class_indices]
    targets = one_hot if samples.targets is None else samples.targets
    targets = targets * target_scales[samples.class_indices, None]
    prior_scores = samples.prior.compute_probabilities(samples.features) if samples.prior else 0
    targets -= prior_scores
    targets -= targets.mean(axis=1, keepdims=True)
    weighted_transpose = design_matrix.T * np.where(
        samples.is_augmented, AUGMENTED_SAMPLE_WEIGHT, 1
    )
    normal_matrix = weighted_transpose @ design_matrix + samples.ridge_alpha * identity
    pseudoinverse = np.linalg.solve(normal_matrix, weighted_transpose)
    weights = pseudoinverse @ targets

    # A group's held-out residuals are `inv(I - H) @ residuals`, with H its block of the hat matrix.
    residuals = targets - design_matrix @ weights
    held_out_logits = np.empty(targets.shape, np.float32)
    for group_id in np.unique(samples.group_ids):
        rows = np.flatnonzero(samples.group_ids == group_id)
        hat_block = design_matrix[rows] @ pseudoinverse[:, rows]
        held_out_residuals = np.linalg.solve(np.eye(len(rows)) - hat_block, residuals[rows])
        held_out_logits[rows] = targets[rows] - held_out_residuals
    bias = np.zeros(len(target_scales), np.float32)
    return KernelRidgeFit(
        kernel,
        basis,
        weights.astype(np.float32),
        bias,
        held_out_logits + prior_scores,
        samples.prior,
    )
