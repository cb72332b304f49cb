"""Gradient descent on generated scenes."""

from collections.abc import Generator

import torch
from torch import Tensor
from torch.optim import Optimizer

from trainer.detection.batches import SceneBatches, mirror_batch
from trainer.detection.loss import compute_loss
from trainer.detection.network import DetectorNetwork
from trainer.detection.photometric import augment_photometry
from trainer.training.devices import enable_mixed_precision
from trainer.training.optimization import compute_warmup_cosine_factor, set_learning_rate_factor

STEPS_PER_BATCH = 2
"""A batch is used again, mirrored and in other light: a GPU is faster than scene generation."""
MAX_GRADIENT_NORM = 5.0


def iterate_steps(
    network: DetectorNetwork,
    optimizer: Optimizer,
    batches: SceneBatches,
    first_step: int,
    worker_count: int,
) -> Generator[Tensor]:
    """Train from `first_step` to the recipe's last, and yield each step's loss."""
    recipe, device = batches.recipe, network.head.weight.device
    step_count = recipe.epoch_count * recipe.steps_per_epoch
    indices = range(first_step // STEPS_PER_BATCH, -(-step_count // STEPS_PER_BATCH))
    for index, batch in zip(indices, batches.iterate(indices, worker_count, device), strict=True):
        start = index * STEPS_PER_BATCH
        for step in range(max(start, first_step), min(start + STEPS_PER_BATCH, step_count)):
            torch.manual_seed(batches.seed * step_count + step)
            images, labels = mirror_batch(*batch) if step % 2 else batch
            factor = compute_warmup_cosine_factor((step + 0.5) / step_count)
            set_learning_rate_factor(optimizer, factor)
            images = augment_photometry(images)
            with enable_mixed_precision(device):
                predictions = network(images)
            loss = compute_loss(predictions, labels)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
            optimizer.step()
            yield loss.detach()
