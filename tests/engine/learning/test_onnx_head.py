import numpy as np
import onnx
import pytest

from desktop.engine.inference.metadata import ModelCard, ModelInfo
from desktop.engine.inference.runtime import open_session
from desktop.engine.learning.encoder_spec import (
    DINOV2_SMALL,
    SIGLIP_BASE,
    EncoderSpec,
    FeatureGroup,
)
from desktop.engine.learning.kernel_ridge import fit_kernel_ridge
from desktop.engine.learning.onnx_head import assemble_model
from desktop.engine.learning.ood import (
    EmbeddingBank,
    compute_familiarity,
    compute_image_familiarity,
)
from desktop.engine.learning.text_prior import TextPrior
from desktop.engine.learning.vectors import softmax
from tests.helpers.features import UNEVEN_SPEC, sample_features

CLIPPED_SPEC = EncoderSpec("clipped", 32, (FeatureGroup(128),), embedding_slice=slice(0, 384))


def build_identity_encoder(feature_count):
    return onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 20]>
        identity (float[N, {feature_count}] image) => (float[N, {feature_count}] features)
        {{ features = Identity(image) }}"""
    ).SerializeToString()


@pytest.mark.parametrize(
    "spec", [DINOV2_SMALL, UNEVEN_SPEC, CLIPPED_SPEC], ids=lambda spec: spec.id
)
@pytest.mark.parametrize(("kind", "tolerance"), [("accurate", 1e-4), ("fast", 0.01)])
def test_graph_outputs_match_numpy(spec, kind, tolerance):
    rng = np.random.default_rng(0)
    class_indices = np.arange(90) % 3
    features = sample_features(rng, spec, 90) + 0.2 * sample_features(rng, spec, 3)[class_indices]
    training_features, test_features = features[:60], features[60:]
    head = fit_kernel_ridge(
        spec,
        training_features,
        class_indices[:60],
        np.arange(60),
        feature_group_weights=(1.0,) * len(spec.feature_groups),
        max_landmarks=48,
    ).head
    assert len(head.kernel.landmarks) == 48
    bank = EmbeddingBank(
        spec.extract_embeddings(training_features), spec.extract_embeddings(test_features[:2]), 0.5
    )
    info = ModelInfo(("a", "b", "c"), 1, 1, card=ModelCard(kind=kind))

    model = assemble_model(build_identity_encoder(spec.feature_count), spec, head, bank, info)
    probabilities, familiarity, empty_score = open_session(model).run(
        ["probabilities", "familiarity", "nothing"], {"image": test_features}
    )

    expected_probabilities = softmax(head.compute_logits(test_features))
    assert probabilities == pytest.approx(expected_probabilities, abs=tolerance)
    nearest_similarity = (spec.extract_embeddings(test_features) @ bank.examples.T).max(axis=1)
    expected_familiarity = compute_familiarity(nearest_similarity, probabilities)
    assert familiarity == pytest.approx(expected_familiarity, abs=0.005)  # The bank is int8.
    assert np.flatnonzero(empty_score > 0.5).tolist() == [0, 1]
    assert assemble_model(model, spec, head, bank, info) == model, "the old head is replaced"


def assemble_model_with_prior(rng, outside_prompt_count):
    spec, class_indices = SIGLIP_BASE, np.arange(30) % 3
    features = sample_features(rng, spec, 30)
    prompts = spec.extract_embeddings(sample_features(rng, spec, 7 + outside_prompt_count))
    prior = TextPrior(prompts[:7], np.arange(7) % 3, prompts[7:], np.float32([0, -0.5, 0.2]))
    fit = fit_kernel_ridge(spec, features, class_indices, np.arange(30), prior=prior)
    head, embeddings = fit.head.scale_logits(4), spec.extract_embeddings(features)
    bank, info = EmbeddingBank(embeddings, embeddings[:1], 0.5), ModelInfo(("a", "b", "c"), 1, 1)
    graph = build_identity_encoder(spec.feature_count)
    return assemble_model(graph, spec, head, bank, info), head, features


@pytest.mark.parametrize("outside_prompt_count", [0, 4])
def test_graph_with_text_prior_matches_numpy(outside_prompt_count):
    rng = np.random.default_rng(0)
    model, head, example_features = assemble_model_with_prior(rng, outside_prompt_count)
    features = sample_features(rng, SIGLIP_BASE, 20)
    probabilities, familiarity = open_session(model).run(
        ["probabilities", "familiarity"], {"image": features}
    )
    assert probabilities == pytest.approx(softmax(head.compute_logits(features)), abs=1e-4)
    expected = compute_image_familiarity(SIGLIP_BASE, head, features, example_features)
    assert familiarity == pytest.approx(expected, abs=0.005)


def test_outside_prompts_can_be_replaced_by_their_table_name():
    model, _, features = assemble_model_with_prior(np.random.default_rng(0), 4)
    edited = onnx.load_from_string(model)
    tables = {tensor.name: tensor for tensor in edited.graph.initializer}
    assert {"head/landmarks", "head/class_prompts"} <= tables.keys()
    prompts = SIGLIP_BASE.extract_embeddings(features[:1]).T
    tables["head/outside_prompts"].CopyFrom(
        onnx.numpy_helper.from_array(prompts, "head/outside_prompts")
    )
    before, after = (
        open_session(graph).run(["familiarity"], {"image": features[:1]})[0][0]
        for graph in (model, edited.SerializeToString())
    )
    assert after < 0 < before
