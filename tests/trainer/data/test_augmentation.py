import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.learning.synthetic_scenes import generate_clutter
from tests.helpers.samples import make_image
from trainer.data.augmentation import apply_geometric_augmentation, apply_photometric_augmentation
from trainer.data.cutouts import compute_bounding_box, extract_cutout
from trainer.tasks.catalog import list_task_names, load_task
from trainer.tasks.recipes import Kind

BUNDLED_CONFIGS = [
    recipe.augmentation for name in list_task_names() for recipe in load_task(name).recipes.values()
]


def augment_image(image, size_px, config, rng):
    image = apply_geometric_augmentation(image, size_px, config, rng, make_image)
    return apply_photometric_augmentation(image, config, rng)


@given(
    st.sampled_from(BUNDLED_CONFIGS), st.integers(1, 300), st.integers(1, 300), st.integers(0, 99)
)
def test_image_of_any_shape_is_augmented_to_input_size(config, height, width, seed):
    rng = np.random.default_rng(seed)
    augmented = augment_image(generate_clutter(rng, 300)[:height, :width], 48, config, rng)
    assert (augmented.shape, augmented.dtype) == ((48, 48, 3), np.uint8)


@given(st.sampled_from(Kind), st.integers(0, 999))
def test_default_augmentation_preserves_position_orientation_and_hue(kind, seed):
    config = load_task("custom").recipes[kind].augmentation
    image = np.full((96, 96, 3), 40, np.uint8)
    image[16:32, 12:44] = (200, 120, 40)
    augmented = augment_image(image, 96, config, np.random.default_rng(seed))
    rows, columns = np.nonzero(augmented[..., 0] > 140)
    red, green, blue = augmented[rows, columns].mean(axis=0)
    assert rows.mean() < 40 and columns.mean() < 44 and columns.std() > 1.5 * rows.std()
    assert (green - blue) / (red - blue) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("background_color", [(40, 170, 50), (235, 230, 220)])
def test_cutout_separates_object_from_plain_background(background_color):
    image = np.full_like(make_image(), background_color)
    image[30:90, 50:130] = (200, 140, 110)
    assert compute_bounding_box(extract_cutout(image)) == pytest.approx((50, 30, 80, 60), abs=6)
