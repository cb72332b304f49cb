"""The classifier's loss: cross-entropy, distillation and the anchor."""

import torch
from torch import Tensor
from torch.nn import functional

from desktop.engine.common.arrays import FloatArray
from trainer.data.batches import OUTLIER_INDEX, Batch
from trainer.models.encoders import build_encoder
from trainer.models.network import NetworkOutput
from trainer.tasks.recipes import Kind, Recipe
from trainer.training.devices import enable_mixed_precision


class ClassifierLoss:
    def __init__(self, recipe: Recipe, logit_offsets: FloatArray, device: torch.device) -> None:
        self._recipe, self._device = recipe, device
        self._logit_offsets = torch.from_numpy(logit_offsets).to(device)
        self._pretrained_encoder = None
        if recipe.anchor_weight:
            self._pretrained_encoder = build_encoder(recipe).to(device).eval()
            self._pretrained_encoder.to(memory_format=torch.channels_last)

    def compute_loss(self, images: Tensor, output: NetworkOutput, batch: Batch) -> Tensor:
        """`images` are those of `batch`, on the device."""
        recipe = self._recipe
        class_indices, targets, teacher_embeddings = (
            torch.from_numpy(array).to(self._device)
            for array in (batch.class_indices, batch.targets, batch.teacher_embeddings)
        )
        logits = output.logits + self._logit_offsets * (class_indices != OUTLIER_INDEX)[:, None]
        loss = functional.cross_entropy(logits, targets, label_smoothing=recipe.label_smoothing)
        if recipe.distillation_weight:
            width = teacher_embeddings.shape[1]
            columns = slice(-width, None) if recipe.kind is Kind.FAST else slice(width)
            distances = _compute_cosine_distances(output.features[:, columns], teacher_embeddings)
            loss += recipe.distillation_weight * (distances * teacher_embeddings.any(dim=1)).mean()
        if encoder := self._pretrained_encoder:
            columns = encoder.spec.embedding_slice
            with torch.no_grad(), enable_mixed_precision(self._device):
                anchors = encoder(images)[:, columns].float()
            distances = _compute_cosine_distances(output.features[:, columns], anchors)
            loss += recipe.anchor_weight * distances.mean()
        return loss


def _compute_cosine_distances(rows: Tensor, target_rows: Tensor) -> Tensor:
    return 1 - functional.cosine_similarity(rows, target_rows)
