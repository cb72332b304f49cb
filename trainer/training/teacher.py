"""Distillation targets: a `large` model's outputs on a run's bank of views."""

import itertools

import numpy as np
import torch

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.common.concurrency import parallel_map
from desktop.engine.imaging.decoding import read_image
from desktop.engine.learning.vectors import l2_normalize, softmax
from trainer.data.view_bank import TeacherOutputs, render_view
from trainer.export.exporter import export_checkpoint
from trainer.models.mobilenet import PROJECTION_WIDTH
from trainer.training.large_features import LargeFeatureExtractor
from trainer.training.runs import Run


def compute_teacher_outputs(run: Run, device: torch.device) -> TeacherOutputs:
    teacher = export_checkpoint(run.directory.teacher_path)
    spec, paths = teacher.spec, run.splits.list_training_paths()
    example_count = len(run.splits.get_examples("train"))
    view_count = 1 + run.recipe.teacher_view_count

    def load_view(indices: tuple[int, ...]) -> ImageArray:
        view_index, image_index = indices
        image = read_image(paths[image_index], spec.input_size_px)
        if image_index >= example_count:
            return image
        return render_view(image, image_index, view_index, run.recipe.augmentation, run.seed)

    views = parallel_map(load_view, itertools.product(range(view_count), range(len(paths))))
    extractor = LargeFeatureExtractor(teacher.encoder_graph, device)
    features = extractor.extract_feature_matrix(views, view_count * len(paths))
    probabilities = softmax(teacher.checkpoint.head.compute_logits(features))
    embeddings = _reduce_dimensions(spec.extract_embeddings(features))
    return TeacherOutputs(
        probabilities.reshape(view_count, len(paths), -1),
        embeddings.reshape(view_count, len(paths), -1),
    )


def _reduce_dimensions(embeddings: FloatArray) -> FloatArray:
    """Principal components. Centering removes the half of each embedding that all of them share."""
    centered = embeddings - embeddings.mean(axis=0)
    components = np.linalg.eigh(centered.T @ centered)[1][:, -PROJECTION_WIDTH:]
    # An eigenvector's sign is arbitrary, and a resumed run needs the same targets.
    components *= np.sign(components.sum(axis=0))
    return l2_normalize(centered @ components)
