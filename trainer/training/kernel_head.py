"""Fitting the network's head in closed form, by kernel ridge regression."""

import numpy as np
import torch

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.learning.calibration import fit_inverse_temperature
from desktop.engine.learning.kernel_ridge import fit_kernel_ridge
from trainer.data.views import LabeledViews, load_labeled_views, sample_training_examples
from trainer.models.network import ClassifierNetwork
from trainer.tasks.recipes import Recipe
from trainer.training.runs import Run
from trainer.training.validation import run_batched_inference

# Bounds the time of feature extraction and the memory of the kernel matrix.
MAX_EXAMPLE_COUNT = 2500
MAX_WARM_START_EXAMPLE_COUNT = MAX_EXAMPLE_COUNT // 4


def fit_kernel_head(
    network: ClassifierNetwork, run: Run, device: torch.device, augmented_view_count: int
) -> None:
    """Fit on the training images and on `augmented_view_count` augmented views of each."""
    recipe = run.recipe
    # Fine-tuning on heavily augmented images needs only an approximate head to start from, but one
    # that weights augmented views fully and uses them as landmarks.
    is_warm_start = bool(recipe.trainable_block_count) and recipe.augmented_validation
    max_count = MAX_WARM_START_EXAMPLE_COUNT if is_warm_start else MAX_EXAMPLE_COUNT
    examples = sample_training_examples(run, max_count)
    views = load_labeled_views(run, examples, 1 if is_warm_start else augmented_view_count)
    solve_kernel_head(
        network,
        recipe,
        views,
        device,
        group_ids=np.arange(len(views.class_indices)) % len(examples),
        unaugmented_count=None if is_warm_start else len(examples),
    )


def solve_kernel_head(
    network: ClassifierNetwork,
    recipe: Recipe,
    views: LabeledViews,
    device: torch.device,
    *,
    group_ids: IntArray,
    unaugmented_count: int | None,
    targets: FloatArray | None = None,
) -> None:
    """Load the solution into `network`. The keyword arguments are those of `fit_kernel_ridge`."""
    fit = fit_kernel_ridge(
        network.encoder.spec,
        run_batched_inference(network, views, device, lambda output: output.features),
        views.class_indices,
        group_ids,
        unaugmented_count=unaugmented_count,
        feature_group_weights=recipe.feature_group_weights,
        max_landmarks=recipe.max_landmarks,
        ridge_alpha=recipe.ridge_alpha,
        balance_classes=bool(recipe.oversample_minority_classes),
        targets=targets,
    )
    network.load_kernel_head(fit, fit_inverse_temperature(fit.held_out_logits, views.class_indices))
