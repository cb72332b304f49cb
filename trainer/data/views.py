"""Deterministic views of examples, for validation, closed-form fitting and export."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from desktop.engine.common.arrays import ImageArray, IntArray
from desktop.engine.common.concurrency import parallel_map
from desktop.engine.data.layouts import Example
from desktop.engine.imaging.decoding import read_image
from desktop.engine.imaging.resizing import resize_image
from desktop.engine.learning.sampling import sample_class_balanced
from trainer.data.augmentation import apply_geometric_augmentation, apply_photometric_augmentation
from trainer.data.random_streams import RandomStream, create_rng
from trainer.training.runs import Run


@dataclass(frozen=True)
class LabeledViews:
    images: Iterator[ImageArray]
    """RGB at the input size, streamed from disk. Can be consumed once."""
    class_indices: IntArray


def load_unaugmented_views(examples: Sequence[Example], size_px: int) -> Iterator[ImageArray]:
    """Decode and resize exactly as the app does."""

    def load_view(example: Example) -> ImageArray:
        return resize_image(read_image(example.path, size_px), size_px, size_px)

    return parallel_map(load_view, examples)


def load_labeled_views(
    run: Run, examples: Sequence[Example], augmented_view_count: int | None = None
) -> LabeledViews:
    """Give all examples unaugmented, then `augmented_view_count` augmented passes over them.

    The default is one pass if the recipe has `augmented_validation`, else none.
    """
    size_px, config = run.recipe.input_size_px, run.recipe.augmentation
    if augmented_view_count is None:
        augmented_view_count = int(run.recipe.augmented_validation)

    def read_example(index: int) -> ImageArray:
        return read_image(examples[index % len(examples)].path, size_px)

    def load_augmented_view(index: int) -> ImageArray:
        rng = create_rng(run.seed, RandomStream.VIEW_AUGMENTATION, index)
        image = apply_geometric_augmentation(
            read_example(index),
            size_px,
            config,
            rng,
            lambda: read_example(rng.choice(len(examples))),
        )
        return apply_photometric_augmentation(image, config, rng)

    augmented_views = parallel_map(load_augmented_view, range(augmented_view_count * len(examples)))
    return LabeledViews(
        itertools.chain(load_unaugmented_views(examples, size_px), augmented_views),
        np.tile(run.splits.get_class_indices(examples), 1 + augmented_view_count),
    )


def sample_training_examples(run: Run, max_count: int) -> list[Example]:
    """Return a deterministic, class-balanced subset of the training split."""
    examples = run.splits.get_examples("train")
    indices = sample_class_balanced(run.splits.get_class_indices(examples), max_count)
    return [examples[index] for index in indices]


def load_training_views(run: Run, max_view_count: int) -> list[ImageArray]:
    """Return views of a class-balanced subset, varied as the validation views are."""
    views_per_example = 2 if run.recipe.augmented_validation else 1
    examples = sample_training_examples(run, max_view_count // views_per_example)
    return list(load_labeled_views(run, examples).images)
