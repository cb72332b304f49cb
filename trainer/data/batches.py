"""Seeded training batches, streamed from disk so that memory does not grow with the data set."""

import copy
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray, IntArray
from desktop.engine.common.concurrency import parallel_map
from desktop.engine.learning.encoder import Encoder
from desktop.engine.learning.encoder_spec import DINOV2_SMALL
from desktop.engine.learning.kinds import ENCODER_KINDS
from desktop.engine.learning.synthetic_scenes import generate_clutter, generate_empty_scene
from trainer.data.augmentation import apply_geometric_augmentation, apply_photometric_augmentation
from trainer.data.image_cache import DownscaledImageCache
from trainer.data.random_streams import RandomStream, create_rng
from trainer.data.view_bank import TeacherOutputs, render_view
from trainer.models.mobilenet import PROJECTION_WIDTH
from trainer.tasks.recipes import AugmentationConfig
from trainer.training.runs import Run

OUTLIER_INDEX = -1
"""The example index and the class index of a negative or synthetic scene, for outlier exposure."""
# The remainder are empty scenes, which vary less and need fewer samples.
OUTLIER_CLUTTER_PROBABILITY = 0.65
NEGATIVE_PROBABILITY = 0.75
"""Of an outlier, if the run has negatives. The remainder are synthetic."""
TEACHER_WEIGHT = 0.45
"""Of a large teacher's probabilities in the target. The label has the rest, so it always wins."""

type _Sample = tuple[ImageArray, int, FloatArray, FloatArray]
"""One row of each field of `Batch`."""


@dataclass(frozen=True)
class Batch:
    images: ImageArray
    """RGB of shape (batch_size, input_size_px, input_size_px, 3)."""
    class_indices: IntArray
    targets: FloatArray
    """Class probabilities of shape (batch_size, class_count). Uniform for outliers."""
    teacher_embeddings: FloatArray
    """Shape (batch_size, embedding_dim). Zero for synthetic scenes and without distillation."""


class BatchLoader:
    """A batch depends only on the seed, the epoch and the step, so resuming is exact."""

    def __init__(
        self, run: Run, cache_directory: Path, teacher_outputs: TeacherOutputs | None = None
    ) -> None:
        recipe = self.recipe = run.recipe
        self._seed = run.seed
        examples = run.splits.get_examples("train")
        self._class_indices = run.splits.get_class_indices(examples)
        self._class_count = len(run.splits.labels)
        self._negative_count = len(run.splits.negative_paths)
        paths = run.splits.list_training_paths()
        self._image_cache = DownscaledImageCache(paths, recipe.input_size_px, cache_directory)
        self._teacher_outputs, self._general_encoder = teacher_outputs, None
        if recipe.distillation_weight and not teacher_outputs:
            self._general_encoder = Encoder.open(
                ENCODER_KINDS["accurate"].encoder_path.read_bytes()
            )
        self._general_embeddings: dict[int, np.ndarray] = {}
        self._repeat_counts = np.ones_like(self._class_indices)
        self.logit_offsets = np.zeros(len(run.splits.labels), np.float32)
        """Logit adjustment: the loss adds the log class frequencies, so the network omits them."""
        if recipe.oversample_minority_classes:
            self._repeat_counts = _compute_repeat_counts(self._class_indices)
            class_sizes = np.bincount(self._class_indices, self._repeat_counts)
            self.logit_offsets[:] = np.log(class_sizes / class_sizes.max())
        sample_count = self._repeat_counts.sum() * (1 + recipe.outlier_ratio)
        self.steps_per_epoch: int = max(
            recipe.min_steps_per_epoch, round(sample_count / recipe.batch_size)
        )

    def iterate_epoch(self, epoch: int) -> Generator[Batch]:
        example_indices = self._shuffle_examples(epoch)
        return parallel_map(
            lambda step: self._load_batch(epoch, step, example_indices[step]),
            range(self.steps_per_epoch),
        )

    def _shuffle_examples(self, epoch: int) -> IntArray:
        """Return example indices of shape (steps_per_epoch, batch_size), with outliers mixed in."""
        rng = create_rng(self._seed, RandomStream.SHUFFLE, epoch)
        sample_count = self.steps_per_epoch * self.recipe.batch_size
        outlier_ratio = self.recipe.outlier_ratio
        outlier_count = round(sample_count * outlier_ratio / (1 + outlier_ratio))
        repeated_indices = np.repeat(np.arange(len(self._class_indices)), self._repeat_counts)
        example_indices = np.resize(rng.permutation(repeated_indices), sample_count - outlier_count)
        indices = np.concatenate([example_indices, np.full(outlier_count, OUTLIER_INDEX)])
        return rng.permutation(indices).reshape(self.steps_per_epoch, -1)

    def _load_batch(self, epoch: int, step: int, example_indices: IntArray) -> Batch:
        rng = create_rng(self._seed, RandomStream.BATCH_AUGMENTATION, epoch, step)
        samples = [self._load_sample(int(index), rng) for index in example_indices]
        return Batch(*(np.stack(column) for column in zip(*samples, strict=True)))

    def _load_sample(self, image_index: int, rng: np.random.Generator) -> _Sample:
        size_px, config = self.recipe.input_size_px, self.recipe.augmentation
        example_count = len(self._class_indices)
        target = np.full(self._class_count, 1 / self._class_count, np.float32)
        embedding = np.zeros(PROJECTION_WIDTH, np.float32)
        if image_index == OUTLIER_INDEX:
            if not self._negative_count or rng.random() >= NEGATIVE_PROBABILITY:
                return _generate_outlier(size_px, config, rng), OUTLIER_INDEX, target, embedding
            image_index = example_count + int(rng.integers(self._negative_count))
        class_index = OUTLIER_INDEX
        if image_index < example_count:
            class_index = int(self._class_indices[image_index])
            target = (np.arange(self._class_count) == class_index).astype(np.float32)

        def sample_other_image() -> ImageArray:
            return self._image_cache.load_image(rng.choice(example_count))

        image = self._image_cache.load_image(image_index)
        if outputs := self._teacher_outputs:
            view_index = 0 if class_index == OUTLIER_INDEX else rng.choice(len(outputs.embeddings))
            image = render_view(image, image_index, view_index, config, self._seed)
            config = _get_perturbation_config(config) if view_index else config
            embedding = outputs.embeddings[view_index, image_index]
            if class_index != OUTLIER_INDEX:
                target += TEACHER_WEIGHT * (outputs.probabilities[view_index, image_index] - target)
        elif self._general_encoder:
            embedding = self._compute_general_embedding(self._general_encoder, image_index, image)
        image = apply_geometric_augmentation(image, size_px, config, rng, sample_other_image)
        return apply_photometric_augmentation(image, config, rng), class_index, target, embedding

    def _compute_general_embedding(
        self, encoder: Encoder, image_index: int, image: ImageArray
    ) -> FloatArray:
        """The encoder sees the unaugmented image, so it runs once per image."""
        if image_index not in self._general_embeddings:
            embedding = DINOV2_SMALL.extract_embeddings(encoder.extract_features(image)[None])[0]
            self._general_embeddings[image_index] = embedding.astype(np.float16)
        return self._general_embeddings[image_index].astype(np.float32)


def _generate_outlier(
    size_px: int, config: AugmentationConfig, rng: np.random.Generator
) -> ImageArray:
    is_cluttered = rng.random() < OUTLIER_CLUTTER_PROBABILITY
    scene = (generate_clutter if is_cluttered else generate_empty_scene)(rng, size_px)
    return apply_photometric_augmentation(scene, config, rng)


def _get_perturbation_config(config: AugmentationConfig) -> AugmentationConfig:
    """For a view that is augmented already: the teacher's outputs must still describe it."""
    return copy.replace(
        config, copy_paste_probability=0, aspect_jitter=0, scale_jitter=config.scale_jitter / 2
    )


def _compute_repeat_counts(class_indices: IntArray) -> IntArray:
    """Square-root oversampling, per example. Full balancing would overfit a tiny class."""
    class_sizes = np.bincount(class_indices)
    class_repeat_counts = np.floor(np.sqrt(class_sizes.max() / class_sizes)).astype(np.int64)
    return np.asarray(class_repeat_counts[class_indices])
