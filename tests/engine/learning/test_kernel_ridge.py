import numpy as np
import pytest

from desktop.engine.learning.calibration import calibrate_head
from desktop.engine.learning.encoder_spec import DINOV2_SMALL, EncoderSpec, FeatureGroup
from desktop.engine.learning.kernel_ridge import fit_kernel_ridge
from desktop.engine.learning.vectors import softmax
from tests.helpers.features import UNEVEN_SPEC, sample_features

# The default candidate sees only the first group.
ATTRIBUTE_SPEC = EncoderSpec(
    "attributes",
    32,
    (FeatureGroup(200), FeatureGroup(200)),
    slice(0, 200),
    candidate_group_weights=((1, 0), (0, 1)),
    supervised_group_weights=(1, 1),
)


def sample_overlapping_classes(rng, class_sizes):
    class_indices = np.repeat(np.arange(len(class_sizes)), class_sizes)
    features = sample_features(rng, ATTRIBUTE_SPEC, len(class_indices))
    features[:, :200] += 0.4 * (np.arange(200) % 4 == class_indices[:, None])
    return features, class_indices


def predict_small_class(class_sizes, seed):
    """Calibrated probabilities of new samples of class 0, and the balanced accuracy."""
    rng = np.random.default_rng(seed)
    features, class_indices = sample_overlapping_classes(rng, class_sizes)
    fit = fit_kernel_ridge(ATTRIBUTE_SPEC, features, class_indices, np.arange(len(features)))
    head, _ = calibrate_head(fit.head, fit.held_out_logits, class_indices)
    features, class_indices = sample_overlapping_classes(rng, [100] * len(class_sizes))
    probabilities = softmax(head.compute_logits(features))
    return probabilities[:100], (probabilities.argmax(axis=1) == class_indices).mean()


@pytest.mark.parametrize("class_sizes", [(10, 100), (10, 30), (10, 80, 80), (10, 10, 40, 100)])
def test_more_examples_of_other_classes_do_not_cost_the_small_class(class_sizes):
    def measure_means(class_sizes):
        probabilities, accuracies = zip(
            *(predict_small_class(class_sizes, seed) for seed in range(6)), strict=True
        )
        probabilities = np.concatenate(probabilities)
        confident_error_rate = (probabilities[:, 1:].max(axis=1) > 0.8).mean()
        return (probabilities.argmax(axis=1) == 0).mean(), confident_error_rate, np.mean(accuracies)

    even_recall, _, even_accuracy = measure_means([10] * len(class_sizes))
    recall, confident_error_rate, accuracy = measure_means(class_sizes)
    assert recall > even_recall - 0.05
    assert confident_error_rate < 0.1
    assert accuracy > even_accuracy


@pytest.mark.parametrize("max_landmarks", [40, 2048])
def test_classes_that_combine_attributes_of_two_groups_are_separated(max_landmarks, monkeypatch):
    monkeypatch.setattr("desktop.engine.learning.kernel_ridge.MAX_SELECTION_SAMPLES", max_landmarks)
    class_indices = np.arange(248) % 4
    features = sample_features(np.random.default_rng(0), ATTRIBUTE_SPEC, 248)
    features[:, :8] += 2 * (class_indices[:, None] % 2)
    features[:, -8:] += 2 * (class_indices[:, None] // 2)
    fit = fit_kernel_ridge(
        ATTRIBUTE_SPEC,
        features[:48],
        class_indices[:48],
        np.arange(48),
        max_landmarks=max_landmarks,
    )
    predicted_indices = fit.head.compute_logits(features[48:]).argmax(axis=1)
    assert (predicted_indices == class_indices[48:]).mean() > 0.93


def test_supervised_scaling_does_not_inflate_held_out_accuracy_of_random_labels():
    class_indices, accuracies = np.arange(60) % 2, []
    for seed in range(6):
        features = sample_features(np.random.default_rng(seed), ATTRIBUTE_SPEC, 60)
        fit = fit_kernel_ridge(ATTRIBUTE_SPEC, features, class_indices, np.arange(60))
        accuracies.append((fit.held_out_logits.argmax(axis=1) == class_indices).mean())
    assert np.mean(accuracies) < 0.6


def test_near_duplicates_do_not_inflate_held_out_accuracy():
    rng = np.random.default_rng(0)
    burst_ids = np.repeat(np.arange(40), 3)
    features = sample_features(rng, DINOV2_SMALL, 40)[burst_ids]
    features += 0.05 * sample_features(rng, DINOV2_SMALL, 120)
    class_indices = burst_ids % 2  # Independent of the features.

    def compute_accuracy(group_ids):
        fit = fit_kernel_ridge(DINOV2_SMALL, features, class_indices, group_ids)
        return (fit.held_out_logits.argmax(axis=1) == class_indices).mean()

    assert compute_accuracy(np.arange(120)) == 1
    assert compute_accuracy(burst_ids) < 0.7


@pytest.mark.parametrize("spec", [DINOV2_SMALL, UNEVEN_SPEC], ids=lambda spec: spec.id)
def test_default_weights_find_signal_in_last_feature_group(spec):
    class_indices = np.arange(120) % 2
    features = sample_features(np.random.default_rng(0), spec, 120)
    features[:, -spec.feature_groups[-1].width :] += 0.6 * class_indices[:, None]
    head = fit_kernel_ridge(spec, features[:60], class_indices[:60], np.arange(60)).head
    assert (head.compute_logits(features[60:]).argmax(axis=1) == class_indices[60:]).all()


def test_zero_weight_drops_columns_of_feature_group():
    features = sample_features(np.random.default_rng(0), UNEVEN_SPEC, 10)
    fit = fit_kernel_ridge(
        UNEVEN_SPEC, features, np.arange(10) % 2, np.arange(10), feature_group_weights=(1, 0)
    )
    assert fit.kernel.columns.tolist() == list(range(40))
