"""The classifier's training loop."""

import math
import time

import torch
from torch.optim import Optimizer

from desktop.console import print_message, show_progress
from trainer.data.batches import OUTLIER_INDEX, BatchLoader
from trainer.data.view_bank import TeacherOutputs
from trainer.models.network import ClassifierNetwork
from trainer.models.state_dicts import extract_trained_state
from trainer.training.devices import enable_mixed_precision
from trainer.training.history import EpochMetrics, select_best_epoch
from trainer.training.kernel_head import fit_kernel_head
from trainer.training.loss import ClassifierLoss
from trainer.training.optimization import (
    build_optimizer,
    compute_warmup_cosine_factor,
    extract_optimizer_state,
    load_optimizer_state,
    set_learning_rate_factor,
)
from trainer.training.runs import Run
from trainer.training.state import TrainingState, load_training_state, save_training_state
from trainer.training.validation import validate_network

# Ridge epoch n fits on n times this many augmented views of each image, so epochs trade time for
# robustness as they do in gradient descent.
RIDGE_VIEWS_PER_EPOCH = 3


def train_network(
    run: Run, device: torch.device, teacher_outputs: TeacherOutputs | None = None
) -> tuple[ClassifierNetwork, list[EpochMetrics]]:
    """Train the remaining epochs. Return the best epoch's network, on the CPU, and the history."""
    recipe = run.recipe
    state = load_training_state(run.directory, EpochMetrics)
    history, best_weights = list(state.history), state.best_weights
    start_time_s = time.monotonic() - (history[-1].elapsed_s if history else 0)
    network, optimizer = _initialize_training(run, state, device)
    first_epoch = history[-1].epoch + 1 if history else (0 if recipe.has_kernel_head else 1)

    with run.directory.create_cache_directory() as cache_directory:
        loader = BatchLoader(run, cache_directory, teacher_outputs)
        criterion = ClassifierLoss(recipe, loader.logit_offsets, device)
        for epoch in range(first_epoch, recipe.epoch_count + 1):
            if history and (history[-1].train_loss or math.inf) < recipe.early_stop_loss:
                break
            torch.manual_seed(run.seed + epoch)
            loss = accuracy = None
            if epoch > 0 and recipe.is_ridge_only:
                fit_kernel_head(network, run, device, RIDGE_VIEWS_PER_EPOCH * epoch)
            elif epoch > 0:
                loss, accuracy = _train_one_epoch(
                    network, optimizer, criterion, loader, epoch, device
                )
            validation = validate_network(network, run, device)
            elapsed_s = time.monotonic() - start_time_s
            metrics = validation.to_epoch_metrics(epoch, elapsed_s, loss, accuracy)
            history.append(metrics)
            if select_best_epoch(history) is metrics:
                best_weights = extract_trained_state(network)
            # A second copy of the weights: safetensors rejects tensors that share memory.
            state = TrainingState(
                history,
                extract_trained_state(network),
                best_weights,
                extract_optimizer_state(optimizer),
            )
            save_training_state(run.directory, state)
            print_message(f"Epoch {epoch}/{recipe.epoch_count}: {metrics.summary}")
    network.load_trained_state(best_weights)
    return network.cpu().eval(), history


def _initialize_training(
    run: Run, state: TrainingState[EpochMetrics], device: torch.device
) -> tuple[ClassifierNetwork, Optimizer]:
    recipe = run.recipe
    torch.manual_seed(run.seed)
    network = ClassifierNetwork(recipe, len(run.splits.labels)).to(device)
    network.to(memory_format=torch.channels_last)
    if state.history:
        network.load_trained_state(state.last_weights)
    elif recipe.has_kernel_head:
        fit_kernel_head(network, run, device, augmented_view_count=0)
    optimizer = build_optimizer(
        network,
        recipe.optimizer_name,
        learning_rate=recipe.learning_rate,
        head_lr_multiplier=recipe.head_lr_multiplier,
        weight_decay=recipe.weight_decay,
    )
    load_optimizer_state(optimizer, state.optimizer_state)
    return network, optimizer


def _train_one_epoch(
    network: ClassifierNetwork,
    optimizer: Optimizer,
    criterion: ClassifierLoss,
    loader: BatchLoader,
    epoch: int,
    device: torch.device,
) -> tuple[float, float]:
    """Return the mean loss, and the accuracy on the images that are not outliers."""
    recipe, step_count = loader.recipe, loader.steps_per_epoch
    network.train()
    loss_sum, correct_count, labeled_count = 0.0, 0, 0
    with show_progress(f"Epoch {epoch}/{recipe.epoch_count}") as report_progress:
        for step, batch in enumerate(loader.iterate_epoch(epoch)):
            progress = (epoch - 1 + (step + 0.5) / step_count) / recipe.epoch_count
            factor = compute_warmup_cosine_factor(progress) if recipe.cosine_schedule else 1
            set_learning_rate_factor(optimizer, factor)
            images = torch.from_numpy(batch.images).to(device)
            with enable_mixed_precision(device):
                output = network(images)
            loss = criterion.compute_loss(images, output, batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss_sum += loss.item()
            predicted_indices = output.logits.argmax(dim=1).cpu().numpy()
            correct_count += int((predicted_indices == batch.class_indices).sum())
            labeled_count += int((batch.class_indices != OUTLIER_INDEX).sum())
            report_progress(step + 1, step_count)
    return loss_sum / step_count, correct_count / labeled_count
