"""The last step of every kind: fitting the unsure rule to a calibrated head, and the model card."""

import datetime
from collections.abc import Callable, Iterable

import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.imaging.decoding import read_image
from desktop.engine.inference.metadata import ModelCard, ModelInfo, RejectionThresholds
from desktop.engine.learning.encoder_spec import EncoderSpec
from desktop.engine.learning.heads import Head
from desktop.engine.learning.ood import (
    compute_image_familiarity,
    fit_ood_detector,
    generate_reference_scenes,
)
from desktop.engine.learning.sampling import sample_evenly
from desktop.engine.learning.synthetic_scenes import extract_background_corners
from trainer.data.views import load_training_views, load_unaugmented_views
from trainer.export.checkpoints import Checkpoint
from trainer.tasks.catalog import Task
from trainer.training.runs import Run

# These bound the number of empty-scene embeddings, each of which is stored in the model file.
CORNER_SOURCE_IMAGE_COUNT = 96
MAX_EMPTY_SCENE_COUNT = 256
MAX_NEGATIVE_COUNT = 300
"""Enough for the quantile that the threshold is set to."""
CANDIDATE_FACTOR = 1.3
"""The bank omits the candidates nearest to the negatives, each of which would admit many."""


def build_checkpoint(
    run: Run,
    task: Task,
    spec: EncoderSpec,
    head: Head,
    validation_features: FloatArray,
    extract_features: Callable[[Iterable[ImageArray]], FloatArray],
) -> Checkpoint:
    """The result has no encoder state. `extract_features` runs the exported encoder."""
    size_px = spec.input_size_px
    negative_paths = sample_evenly(run.splits.negative_paths, MAX_NEGATIVE_COUNT)
    negative_features = extract_features(read_image(path, size_px) for path in negative_paths)
    bank_size = run.recipe.embedding_bank_size
    candidate_count = round(CANDIDATE_FACTOR * bank_size) if negative_paths else bank_size
    example_features = extract_features(load_training_views(run, candidate_count))
    if len(example_features) > bank_size:
        similarities = (
            spec.extract_embeddings(example_features) @ spec.extract_embeddings(negative_features).T
        )
        example_features = example_features[similarities.max(axis=1).argsort()[:bank_size]]
    empty_scenes = [
        *extract_background_corners(load_training_views(run, CORNER_SOURCE_IMAGE_COUNT)),
        *load_unaugmented_views(run.splits.get_empty_scenes()[:MAX_EMPTY_SCENE_COUNT], size_px),
    ]
    class_indices = run.splits.get_class_indices(run.splits.get_examples("val"))
    embedding_bank, thresholds = fit_ood_detector(
        spec,
        head,
        example_features=example_features,
        held_out_familiarity=compute_image_familiarity(
            spec, head, validation_features, example_features
        ),
        # Augmented passes over the validation split repeat its order.
        held_out_class_indices=np.resize(class_indices, len(validation_features)),
        reference_features=extract_features(generate_reference_scenes(size_px)),
        empty_scene_features=extract_features(empty_scenes),
        negative_features=negative_features,
        config=run.recipe.rejection,
    )
    info = _build_model_info(run, task, thresholds)
    return Checkpoint(run.recipe, {}, run.recipe.float_layer_indices, head, embedding_bank, info)


def _build_model_info(run: Run, task: Task, thresholds: RejectionThresholds) -> ModelInfo:
    card = ModelCard(
        description=task.description,
        kind=run.recipe.kind.value,
        data=task.data_description,
        licence=task.license,
        date=datetime.date.today().isoformat(),
    )
    return ModelInfo(
        labels=run.splits.labels,
        width_px=run.recipe.input_size_px,
        height_px=run.recipe.input_size_px,
        mode=task.mode,
        rejection_thresholds=thresholds,
        card=card,
        crop_policy=task.crop_policy,
    )
