"""A detector's epochs: training, validation, and the state that a run resumes from."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import closing

import torch
from torch import Tensor
from torch.optim import Optimizer

from desktop.console import print_message, show_progress
from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.concurrency import get_core_count
from desktop.engine.inference.boxes import ScoredBox
from desktop.engine.inference.detector import MIN_SCORE, decode_predictions
from desktop.engine.inference.detector_input import resize_for_detector
from desktop.engine.inference.detector_metadata import DetectorInfo
from trainer.detection.batches import SceneBatches
from trainer.detection.checkpoints import load_bundled_network
from trainer.detection.evaluation import evaluate_boxes
from trainer.detection.network import DetectorNetwork, InferenceNetwork
from trainer.detection.runs import DetectorEpochMetrics, DetectorRun
from trainer.detection.steps import iterate_steps
from trainer.models.state_dicts import extract_trained_state, load_partial_state
from trainer.training.optimization import (
    build_optimizer,
    extract_optimizer_state,
    load_optimizer_state,
)
from trainer.training.state import TrainingState, load_training_state, save_training_state

MAX_WORKER_COUNT = 16


def train_detector(
    run: DetectorRun, batches: SceneBatches, info: DetectorInfo, device: torch.device
) -> tuple[DetectorNetwork, list[DetectorEpochMetrics]]:
    """Train the remaining epochs. Return the last epoch's network, on the CPU, and the history.

    No earlier epoch is kept: validation photos do not show what the generated scenes teach.
    """
    recipe = run.document.recipe
    state = load_training_state(run.directory, DetectorEpochMetrics)
    history = list(state.history)
    start_time_s = time.monotonic() - (history[-1].elapsed_s if history else 0)
    network, optimizer = _initialize_training(run, state, device)
    # On a CPU, the network's steps need every core more than scene generation does.
    worker_count = 0 if device.type == "cpu" else min(get_core_count() - 1, MAX_WORKER_COUNT)
    first_step = len(history) * recipe.steps_per_epoch
    with closing(iterate_steps(network, optimizer, batches, first_step, worker_count)) as steps:
        for epoch in range(len(history) + 1, recipe.epoch_count + 1):
            title = f"Epoch {epoch}/{recipe.epoch_count}"
            network.train()
            loss = _train_one_epoch(steps, recipe.steps_per_epoch, title)
            metrics = DetectorEpochMetrics(
                epoch=epoch,
                train_loss=loss,
                val_average_precision=_validate_network(network, run, info, device),
                elapsed_s=time.monotonic() - start_time_s,
            )
            history.append(metrics)
            state = TrainingState(
                history,
                extract_trained_state(network),
                optimizer_state=extract_optimizer_state(optimizer),
            )
            save_training_state(run.directory, state)
            print_message(
                f"{title}: validation average precision {metrics.val_average_precision:.1%}, "
                f"training loss {loss:.3f}, {metrics.elapsed_s:.0f} s"
            )
    return network.cpu().eval(), history


def _initialize_training(
    run: DetectorRun, state: TrainingState[DetectorEpochMetrics], device: torch.device
) -> tuple[DetectorNetwork, Optimizer]:
    recipe = run.document.recipe
    torch.manual_seed(run.document.seed)
    if recipe.starts_from_bundled:
        network = load_bundled_network(run.document.task_name)
    else:
        network = DetectorNetwork(pretrained=True)
    load_partial_state(network, state.last_weights)
    network.to(device).to(memory_format=torch.channels_last)
    optimizer = build_optimizer(
        network,
        "adam",
        learning_rate=recipe.learning_rate,
        head_lr_multiplier=recipe.head_lr_multiplier,
        weight_decay=recipe.weight_decay,
    )
    load_optimizer_state(optimizer, state.optimizer_state)
    return network, optimizer


def _train_one_epoch(steps: Iterator[Tensor], step_count: int, title: str) -> float:
    """Return the mean loss."""
    losses = []
    with show_progress(title) as report_progress:
        for loss in itertools.islice(steps, step_count):
            losses.append(loss)
            report_progress(len(losses), step_count)
    return torch.stack(losses).mean().item()


def _validate_network(
    network: DetectorNetwork, run: DetectorRun, info: DetectorInfo, device: torch.device
) -> float:
    inference_network = InferenceNetwork(network).eval()

    @torch.no_grad()
    def detect(image: ImageArray) -> Sequence[ScoredBox]:
        batch = torch.from_numpy(resize_for_detector(image, info.input_side_px)[None])
        predictions = inference_network(batch.to(device))[0].cpu().numpy()
        return decode_predictions(predictions, MIN_SCORE, info.background_penalty)

    return evaluate_boxes(detect, info, run.get_examples("val")).metrics.average_precision
