"""A fixed bank of views of each image, so that a slow teacher labels each view only once."""

from dataclasses import dataclass

from desktop.engine.common.arrays import FloatArray, ImageArray
from trainer.data.augmentation import apply_geometric_augmentation
from trainer.data.random_streams import RandomStream, create_rng
from trainer.tasks.recipes import AugmentationConfig

VIEW_SIZE_PX = 224


@dataclass(frozen=True)
class TeacherOutputs:
    """The first axis is the view, and the second the image: training images, then negatives.

    A negative has view 0 only, which fills its other rows.
    """

    probabilities: FloatArray
    embeddings: FloatArray
    """L2-normalized, with the width of the student's projection."""


def render_view(
    image: ImageArray, image_index: int, view_index: int, config: AugmentationConfig, seed: int
) -> ImageArray:
    """View 0 is the image itself. A view is rendered again each time, so it needs no storage."""
    if view_index == 0:
        return image
    rng = create_rng(seed, RandomStream.VIEW_BANK, image_index, view_index)
    return apply_geometric_augmentation(image, VIEW_SIZE_PX, config, rng, lambda: image)
