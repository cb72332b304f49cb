import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.learning.encoder_spec import EncoderSpec, FeatureGroup
from desktop.engine.learning.heads import Head
from desktop.engine.learning.ood import (
    EMPTY_SCENE_COUNT,
    OOD_SCENE_COUNT,
    RejectionConfig,
    compute_familiarity,
    fit_ood_detector,
    generate_reference_scenes,
)

SPEC = EncoderSpec("axes", 16, (FeatureGroup(3),), slice(0, 3))
EXAMPLE, EMPTY_SCENE, UNRELATED = np.eye(3, dtype=np.float32)


def fit_detector(
    held_out_familiarity,
    *,
    ood_similarity=0.0,
    class_count=2,
    duplicate_count=0,
    small_class_size=0,
    **options,
):
    """The head predicts chance, so clutter's familiarity is `ood_similarity` minus a constant.

    `duplicate_count` synthetic empty scenes equal the only example.
    """
    clutter = ood_similarity * EXAMPLE + np.sqrt(1 - ood_similarity**2) * UNRELATED
    row_counts = [duplicate_count, EMPTY_SCENE_COUNT - duplicate_count, OOD_SCENE_COUNT]
    return fit_ood_detector(
        SPEC,
        Head(np.zeros((3, class_count)), np.zeros(class_count)),
        example_features=5 * EXAMPLE[None],
        held_out_familiarity=np.array(held_out_familiarity),
        held_out_class_indices=(np.arange(len(held_out_familiarity)) < small_class_size).astype(
            int
        ),
        reference_features=np.repeat([EXAMPLE, EMPTY_SCENE, clutter], row_counts, axis=0),
        empty_scene_features=2 * UNRELATED[None],
        **options,
    )


def test_low_confidence_reduces_familiarity():
    familiarity = compute_familiarity(np.float32([0.8, 0.8]), np.float32([[0, 1], [0.5, 0.5]]))
    assert familiarity == pytest.approx([0.8, 0.65])


@pytest.mark.parametrize(
    ("held_out_familiarity", "expected"),
    [
        pytest.param(0.85, (-0.25, 0.2, 0.85), id="fraction of wide gap"),
        pytest.param(0.05, (-0.25, -0.03, 0.05), id="minimum margin in narrow gap"),
        pytest.param(-0.3, (-0.4, -0.3, -0.3), id="capped by held-out images"),
    ],
)
def test_familiarity_thresholds_for_clutter_at_minus_0_15(held_out_familiarity, expected):
    _, thresholds = fit_detector([held_out_familiarity])
    assert thresholds.familiarity == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("class_count", "expected"), [(2, 0.625), (10, 0.325)])
def test_default_confidence_threshold_depends_on_chance_level(class_count, expected):
    _, thresholds = fit_detector([0.9], class_count=class_count)
    assert thresholds.confidence == pytest.approx((0, expected, 0.95))


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=120), st.floats(-1, 1), st.integers(2, 50))
def test_thresholds_increase_with_strictness_and_default_accepts_held_out_images(
    held_out_familiarity, ood_similarity, class_count
):
    bank, thresholds = fit_detector(
        held_out_familiarity, ood_similarity=ood_similarity, class_count=class_count
    )
    lenient, default, strict = thresholds.familiarity
    assert lenient < default <= strict
    assert list(thresholds.confidence) == sorted(thresholds.confidence)
    rejected_count = sum(familiarity < default for familiarity in held_out_familiarity)
    assert rejected_count <= np.ceil(0.02 * (len(held_out_familiarity) - 1))
    assert bank.min_empty_similarity == max(default, 0.5)


@given(st.floats(-1, 0.6), st.lists(st.floats(0.7, 1), min_size=1, max_size=20))
def test_default_threshold_separates_clutter_from_held_out_images(
    ood_similarity, held_out_familiarity
):
    _, thresholds = fit_detector(held_out_familiarity, ood_similarity=ood_similarity)
    assert ood_similarity - 0.15 < thresholds.familiarity[1] < min(held_out_familiarity)


def test_small_class_with_distant_neighbors_is_not_mostly_rejected():
    _, thresholds = fit_detector([0.0, 0.1, 0.15] + [0.9] * 500, small_class_size=3)
    assert thresholds.familiarity[1] <= 0.1


def test_one_outlier_of_small_class_does_not_lower_threshold_below_clutter():
    _, thresholds = fit_detector([-0.3, 0.5, 0.6] + [0.9] * 500, small_class_size=3)
    assert thresholds.familiarity[1] > -0.15


def test_bank_holds_normalized_examples_and_recorded_empty_scenes():
    bank, _ = fit_detector([0.9])
    assert bank.examples.tolist() == [EXAMPLE.tolist()]
    assert bank.empty_scenes.tolist() == [EMPTY_SCENE.tolist()] * 72 + [UNRELATED.tolist()]


def test_synthetic_empty_scene_that_equals_an_example_is_dropped():
    bank, _ = fit_detector([0.9], duplicate_count=5)
    assert len(bank.empty_scenes) == EMPTY_SCENE_COUNT - 5 + 1
    assert (bank.empty_scenes @ EXAMPLE).max() == 0


@given(st.integers(0, EMPTY_SCENE_COUNT))
def test_at_least_half_of_synthetic_empty_scenes_are_retained(duplicate_count):
    bank, _ = fit_detector([0.9], duplicate_count=duplicate_count)
    assert len(bank.empty_scenes) > EMPTY_SCENE_COUNT / 2


def test_reference_scenes_are_deterministic():
    scenes = np.stack(list(generate_reference_scenes(16)))
    assert scenes.shape == (EMPTY_SCENE_COUNT + OOD_SCENE_COUNT, 16, 16, 3)
    assert np.array_equal(scenes, list(generate_reference_scenes(16)))


def test_full_gap_fraction_sets_threshold_to_held_out_quantile():
    config = RejectionConfig(gap_fraction=1, max_rejected_fraction=0.04, confidence_fraction=1)
    _, thresholds = fit_detector(np.linspace(0, 1, 101), config=config)
    assert thresholds.familiarity[1] == pytest.approx(0.04)
    assert thresholds.confidence == (0, 1, 1)


@pytest.mark.parametrize(("similarity", "expected"), [(0, 0.1475), (0.8, 0.65), (1, 0.7)])
def test_negatives_raise_threshold_but_never_above_held_out_images(similarity, expected):
    negative = similarity * EXAMPLE + np.sqrt(1 - similarity**2) * UNRELATED
    _, thresholds = fit_detector([0.7], negative_features=negative[None])
    assert thresholds.familiarity[1] == pytest.approx(expected, abs=1e-3)
