"""Sample images for the report, as training varies them."""

import copy
import tempfile
from contextlib import closing
from pathlib import Path

from desktop.engine.common.arrays import ImageArray
from trainer.data.batches import OUTLIER_INDEX, BatchLoader
from trainer.data.views import load_labeled_views, sample_training_examples
from trainer.training.runs import Run

MAX_PREVIEW_COUNT = 32


def load_batch_preview(run: Run, epoch: int) -> list[tuple[ImageArray, str]]:
    """Return images like those that `epoch` was fitted on, each with its label."""
    labels = {OUTLIER_INDEX: "(no class)", **dict(enumerate(run.splits.labels))}
    if run.recipe.is_ridge_only or epoch == 0:
        examples = sample_training_examples(run, MAX_PREVIEW_COUNT)
        views = load_labeled_views(run, examples, int(run.recipe.is_epoch_augmented(epoch)))
        samples = list(zip(views.images, views.class_indices, strict=True))[-len(examples) :]
    else:
        with tempfile.TemporaryDirectory() as cache_directory:
            preview_run = copy.replace(run, recipe=copy.replace(run.recipe, distillation_weight=0))
            batches = BatchLoader(preview_run, Path(cache_directory)).iterate_epoch(epoch)
            with closing(batches):
                batch = next(batches)
        samples = list(zip(batch.images, batch.class_indices, strict=True))
    return [(image, labels[class_index]) for image, class_index in samples[:MAX_PREVIEW_COUNT]]
