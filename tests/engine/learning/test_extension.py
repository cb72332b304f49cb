"""Adding examples and classes to a head, on random features."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop.engine.inference.metadata import ModelInfo, RejectionThresholds
from desktop.engine.learning.base_model import BaseModel
from desktop.engine.learning.encoder_spec import EncoderSpec, FeatureGroup
from desktop.engine.learning.extension import append_classes, fit_examples
from desktop.engine.learning.head_reader import read_head
from desktop.engine.learning.heads import Head
from desktop.engine.learning.inlier_regions import InlierRegion, compute_concept_profiles
from desktop.engine.learning.kernel_ridge import fit_kernel_ridge
from desktop.engine.learning.onnx_head import assemble_head
from desktop.engine.learning.ood import EmbeddingBank, compute_familiarity
from desktop.engine.learning.training_set import TrainingSet
from desktop.engine.learning.vectors import softmax
from tests.helpers.features import sample_features

SPEC = EncoderSpec("test", 32, (FeatureGroup(128),), embedding_slice=slice(0, 128))
LABELS = ("a", "b", "c", "new")
CENTERS = sample_features(np.random.default_rng(0), SPEC, len(LABELS))


def sample_classes(rng, class_indices):
    return CENTERS[class_indices] + 0.8 * sample_features(rng, SPEC, len(class_indices))


def build_base(rng, *, is_linear):
    class_indices = np.arange(60) % 3
    features = sample_classes(rng, class_indices)
    if is_linear:
        head = Head(CENTERS[:3].T / 20, np.zeros(3, np.float32))
    else:
        head = fit_kernel_ridge(SPEC, features, class_indices, np.arange(60)).head.scale_logits(8)
    embeddings = SPEC.extract_embeddings(features)
    bank = EmbeddingBank(embeddings, -embeddings[:1], 0.5)
    return BaseModel(Path(), None, b"", SPEC, head, bank, ModelInfo(LABELS[:3], 32, 32)), features


def add_examples(model, features, class_indices, group_ids=None):
    class_indices = np.array(class_indices)
    labels = LABELS[: max(len(model.info.labels), class_indices.max() + 1)]
    group_ids = np.arange(len(features)) if group_ids is None else group_ids
    training_set = TrainingSet(labels, features, class_indices, group_ids, features[:0], (), ())
    return fit_examples(model, training_set)


def predict_classes(model, features):
    return model.head.compute_logits(features).argmax(axis=1)


@settings(max_examples=20)
@given(st.integers(0, 999), st.booleans(), st.booleans(), st.integers(1, 3))
def test_one_correction_fixes_that_item_and_keeps_the_others(
    seed, is_linear, is_training_image, class_index
):
    rng = np.random.default_rng(seed)
    base, training_features = build_base(rng, is_linear=is_linear)
    item = training_features[:1] if is_training_image else sample_classes(rng, [0])
    model, _ = add_examples(base, item, [class_index])

    other_view = item + 0.2 * sample_features(rng, SPEC, 1)
    assert predict_classes(model, np.vstack([item, other_view])).tolist() == [class_index] * 2
    class_indices = np.arange(90) % 3
    assert (
        np.mean(predict_classes(model, sample_classes(rng, class_indices)) == class_indices) > 0.97
    )
    assert predict_classes(add_examples(model, item, [0])[0], item) == 0, "a later label prevails"


@pytest.mark.parametrize("is_linear", [False, True])
def test_new_class_is_learned_from_two_examples(is_linear):
    rng = np.random.default_rng(0)
    base, _ = build_base(rng, is_linear=is_linear)
    model, _ = add_examples(base, sample_classes(rng, [3, 3]), [3, 3])
    class_indices = np.arange(80) % 4
    assert model.info.labels == LABELS
    assert (
        np.mean(predict_classes(model, sample_classes(rng, class_indices)) == class_indices) > 0.95
    )


@pytest.mark.parametrize(("class_count", "old_threshold"), [(1, 1.0), (2, 0.625), (3, 0.5)])
def test_confidence_threshold_follows_the_class_count(class_count, old_threshold):
    base, _ = build_base(np.random.default_rng(0), is_linear=True)
    thresholds = RejectionThresholds(confidence=(0.0, old_threshold, 1.0))
    info = ModelInfo(LABELS[:class_count], 32, 32, rejection_thresholds=thresholds)
    model = append_classes(replace(base, info=info), LABELS[class_count:])
    assert model.info.rejection_thresholds.confidence == pytest.approx((0, 0.4375, 0.95))


def test_held_out_logits_do_not_know_the_label_of_their_group():
    rng = np.random.default_rng(0)
    base, _ = build_base(rng, is_linear=False)
    features = np.repeat(sample_classes(rng, [0, 1, 2]), 2, axis=0)
    model, logits = add_examples(base, features, [2, 2, 1, 1, 2, 2], np.repeat([0, 1, 2], 2))
    assert predict_classes(model, features).tolist() == [2, 2, 1, 1, 2, 2]
    assert logits.argmax(axis=1).tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("is_linear", [False, True])
def test_graph_matches_numpy_and_is_read_back_whole(is_linear):
    rng = np.random.default_rng(0)
    base, _ = build_base(rng, is_linear=is_linear)
    model, _ = add_examples(base, sample_classes(rng, [3, 0]), [3, 1])
    features = sample_classes(rng, np.arange(12) % 4)
    embeddings = SPEC.extract_embeddings(features)
    concepts = SPEC.extract_embeddings(sample_features(rng, SPEC, 20)) / 4
    regions = (
        InlierRegion(compute_concept_profiles(embeddings[:2], concepts), 2, -1, concepts=concepts),
        InlierRegion(embeddings[2:4], 1.5, 0.1, outliers=embeddings[4:6]),
    )
    model = replace(model, bank=replace(model.bank, regions=regions))

    probabilities = softmax(model.head.compute_logits(features))
    scores = [(embeddings @ model.bank.examples.T).max(axis=1)]
    profiles = compute_concept_profiles(embeddings, concepts)
    scores.append(2 * (profiles @ profiles[:2].T).max(axis=1) - 1)
    margins = (embeddings @ embeddings[2:4].T).max(axis=1)
    margins -= (embeddings @ embeddings[4:6].T).max(axis=1)
    scores.append(1.5 * margins + 0.1)
    familiarity = compute_familiarity(np.max(scores, axis=0), probabilities)
    graph = onnx.load_from_string(assemble_head(SPEC, model.head, model.bank, model.info)).graph
    head, bank, _ = read_head(graph)
    for variant in (model, replace(model, head=head, bank=bank)):
        outputs = list(map(variant.predict, features))
        assert [o.probabilities for o in outputs] == pytest.approx(probabilities, abs=1e-3)
        assert [o.familiarity for o in outputs] == pytest.approx(familiarity, abs=0.02)
