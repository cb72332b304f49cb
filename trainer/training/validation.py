"""Batched inference with the torch network, and the validation metrics of an epoch."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from desktop.console import show_progress
from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.learning.class_balance import (
    compute_balanced_accuracy,
    compute_balanced_weights,
)
from trainer.data.views import LabeledViews, load_labeled_views
from trainer.models.network import ClassifierNetwork, NetworkOutput
from trainer.training.devices import enable_mixed_precision
from trainer.training.history import EpochMetrics
from trainer.training.runs import Run

# Small enough that the activations of any encoder fit in a laptop's memory.
INFERENCE_BATCH_SIZE = 16


@dataclass(frozen=True)
class ValidationMetrics:
    """Class-balanced, so that an epoch is not selected for favoring a large class."""

    loss: float
    accuracy: float
    augmented_accuracy: float | None

    def to_epoch_metrics(
        self,
        epoch: int,
        elapsed_s: float,
        train_loss: float | None = None,
        train_accuracy: float | None = None,
    ) -> EpochMetrics:
        return EpochMetrics(
            epoch=epoch,
            train_loss=train_loss,
            train_accuracy=train_accuracy,
            val_loss=self.loss,
            val_accuracy=self.accuracy,
            augmented_val_accuracy=self.augmented_accuracy,
            elapsed_s=elapsed_s,
        )


@torch.no_grad()
def run_batched_inference(
    network: ClassifierNetwork,
    views: LabeledViews,
    device: torch.device,
    select_output: Callable[[NetworkOutput], Tensor],
) -> FloatArray:
    """Return the selected output, with one row per view."""
    network.eval()
    outputs, view_count = [], len(views.class_indices)
    with show_progress("Looking at images") as report_progress, enable_mixed_precision(device):
        for images in itertools.batched(views.images, INFERENCE_BATCH_SIZE, strict=False):
            output = network(torch.from_numpy(np.stack(images)).to(device))
            outputs.append(select_output(output).cpu().numpy())
            report_progress(min(INFERENCE_BATCH_SIZE * len(outputs), view_count), view_count)
    return np.concatenate(outputs)


def validate_network(
    network: ClassifierNetwork, run: Run, device: torch.device
) -> ValidationMetrics:
    examples = run.splits.get_examples("val")
    # Ridge epochs differ only in their augmented views, whose gain unaugmented images do not show.
    views = load_labeled_views(run, examples, 1 if run.recipe.is_ridge_only else None)
    logits = run_batched_inference(network, views, device, lambda output: output.logits)
    return compute_validation_metrics(logits, views.class_indices, len(examples))


def compute_validation_metrics(
    logits: FloatArray, class_indices: IntArray, example_count: int
) -> ValidationMetrics:
    """Rows from `example_count` on are augmented passes over the same examples."""
    losses = functional.cross_entropy(
        torch.from_numpy(logits), torch.from_numpy(class_indices), reduction="none"
    )
    loss = float(compute_balanced_weights(class_indices) @ losses.numpy())
    # One row per pass over the examples.
    is_correct = (logits.argmax(axis=1) == class_indices).reshape(-1, example_count)
    accuracy, *augmented_accuracies = (
        compute_balanced_accuracy(row, class_indices[:example_count]) for row in is_correct
    )
    return ValidationMetrics(loss, accuracy, next(iter(augmented_accuracies), None))
