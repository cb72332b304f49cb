"""Batches of generated scenes. Each depends on the seed and its index alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from desktop.engine.inference.detector_input import choose_input_size
from trainer.detection.recipe import DetectorRecipe
from trainer.detection.synthesis.library import Library
from trainer.detection.synthesis.sampling import Sampler
from trainer.detection.synthesis.scenes import SceneGenerator

# Square photos, landscape frames and thin regions. Transposing a batch gives the portrait forms.
ASPECT_RATIOS = (1, 1, 4 / 3, 4 / 3, 4 / 3, 16 / 9, 16 / 9, 16 / 9, 16 / 9, 2.5, 4, 7)
MAX_BOX_COUNT = 32


@dataclass(frozen=True)
class SceneBatches(Dataset[tuple[Tensor, Tensor]]):
    """A batch is uint8 images (N, H, W, 3), and the labels that `compute_loss` describes."""

    library: Library
    recipe: DetectorRecipe
    seed: int

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        recipe, sampler = self.recipe, Sampler(np.random.default_rng([self.seed, index]))
        aspect_ratio = sampler.choice(ASPECT_RATIOS)
        width, height = choose_input_size(aspect_ratio, 1, recipe.input_side_px)
        if sampler.bernoulli(0.25):
            width, height = height, width
        generator = SceneGenerator(self.library, sampler, recipe.photo_fraction)
        images = np.empty((recipe.batch_size, height, width, 3), np.uint8)
        labels = np.full((recipe.batch_size, MAX_BOX_COUNT, 5), -1, np.float32)
        for image, image_labels in zip(images, labels, strict=True):
            scene = generator.generate_scene(width, height)
            while len(scene.boxes) > MAX_BOX_COUNT:
                scene = generator.generate_scene(width, height)
            image[:] = scene.image
            image_labels[: len(scene.boxes)] = np.reshape(scene.boxes, (-1, 5))
        return torch.from_numpy(images), torch.from_numpy(labels)

    def iterate(
        self, indices: range, worker_count: int, device: torch.device
    ) -> Iterator[tuple[Tensor, Tensor]]:
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=indices,
            num_workers=worker_count,
            pin_memory=device.type == "cuda",
            worker_init_fn=_initialize_worker,
            generator=torch.Generator(),  # Leaves the global random state as it is.
        )
        for images, labels in loader:
            yield images.to(device, non_blocking=True), labels.to(device, non_blocking=True)


def mirror_batch(images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    width = images.shape[2]
    left, top, right, bottom, flags = labels.unbind(dim=2)
    return images.flip(2), torch.stack([width - right, top, width - left, bottom, flags], dim=2)


def _initialize_worker(_: int) -> None:
    cv2.setNumThreads(1)
