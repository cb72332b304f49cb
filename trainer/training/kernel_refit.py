"""Replacing a fine-tuned `fast` network's head by a kernel head, on averaged weights."""

import copy
import itertools

import numpy as np
import torch

from desktop.engine.data.layouts import Example
from desktop.engine.learning.sampling import sample_class_balanced
from trainer.data.batches import TEACHER_WEIGHT
from trainer.data.view_bank import TeacherOutputs
from trainer.data.views import LabeledViews, load_labeled_views, load_unaugmented_views
from trainer.models.backbones import load_pretrained_backbone
from trainer.models.mobilenet import FrozenMobileNetEncoder, MobileNetEncoder
from trainer.models.network import ClassifierNetwork
from trainer.training.kernel_head import solve_kernel_head
from trainer.training.runs import Run

TUNED_WEIGHT = 0.5
"""The rest is the pretrained weights, which keep what fine-tuning forgets about other cameras."""
AUGMENTED_VIEW_COUNT = 4
MAX_EXAMPLE_COUNT = 5000


def refit_kernel_head(
    network: ClassifierNetwork,
    run: Run,
    device: torch.device,
    teacher_outputs: TeacherOutputs | None,
) -> tuple[ClassifierNetwork, Run]:
    """Return the network to export, and `run` with the recipe that describes it.

    The targets are those of fine-tuning: labels blended with the teacher; uniform for negatives.
    """
    run = copy.replace(run, recipe=run.recipe.exported_recipe)
    network = _average_weights(network, run).to(device)
    all_examples, class_count = run.splits.get_examples("train"), len(run.splits.labels)
    indices = sample_class_balanced(run.splits.get_class_indices(all_examples), MAX_EXAMPLE_COUNT)
    views = load_labeled_views(run, [all_examples[i] for i in indices], AUGMENTED_VIEW_COUNT)
    rows = np.tile(indices, 1 + AUGMENTED_VIEW_COUNT)
    targets = np.eye(class_count, dtype=np.float32)[views.class_indices]
    if teacher_outputs:
        targets += TEACHER_WEIGHT * (teacher_outputs.probabilities[0, rows] - targets)
    negatives = [Example(path, "") for path in run.splits.negative_paths]
    padding = (0, len(negatives))
    views = LabeledViews(
        itertools.chain(views.images, load_unaugmented_views(negatives, run.recipe.input_size_px)),
        np.pad(views.class_indices, padding),
    )
    solve_kernel_head(
        network,
        run.recipe,
        views,
        device,
        group_ids=np.concatenate([rows, len(all_examples) + np.arange(len(negatives))]),
        unaugmented_count=len(indices),
        targets=np.pad(targets, (padding, (0, 0)), constant_values=1 / class_count),
    )
    return network.cpu().eval(), run


@torch.no_grad()
def _average_weights(tuned_network: ClassifierNetwork, run: Run) -> ClassifierNetwork:
    assert isinstance(tuned_network.encoder, MobileNetEncoder)
    backbone = load_pretrained_backbone(run.recipe.backbone_name)
    tuned_state = tuned_network.encoder.backbone.state_dict()
    for name, tensor in backbone.state_dict().items():
        if tensor.is_floating_point():
            tensor.lerp_(tuned_state[name], TUNED_WEIGHT)
    network = ClassifierNetwork(run.recipe, len(run.splits.labels))
    network.encoder = FrozenMobileNetEncoder(run.recipe, backbone)
    network.to(memory_format=torch.channels_last)
    return network
