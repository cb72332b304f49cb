"""Model assembly: appends the head, the OOD outputs and the metadata to an ONNX encoder."""

import onnx

from desktop.engine.inference.metadata import METADATA_KEY, ModelInfo
from desktop.engine.inference.tensor_names import (
    EMPTY_SCORE_OUTPUT,
    FAMILIARITY_OUTPUT,
    FEATURES_OUTPUT,
    HEAD_PREFIX,
    PREDICTION_OUTPUTS,
    PROBABILITIES_OUTPUT,
)
from desktop.engine.learning.camera_shift import CameraShift
from desktop.engine.learning.encoder_spec import EncoderSpec
from desktop.engine.learning.graph_builder import GraphBuilder
from desktop.engine.learning.heads import Head
from desktop.engine.learning.inlier_regions import PROFILE_SCALE, InlierRegion
from desktop.engine.learning.ood import PROMPT_MARGIN_WEIGHT, UNCERTAINTY_WEIGHT, EmbeddingBank
from desktop.engine.learning.text_prior import LOGIT_SCALE, POOLING_SCALE, TextPrior

OPSET = 20
IR_VERSION = 10
EMPTY_LOGIT_SCALE = 30.0
"""A cosine margin of 0.1 gives a `nothing` output of 0.95."""
MAX_PROMPT_EMPTY_THRESHOLD = 0.95
"""An image this similar to an empty scene is empty, whatever prompts it matches."""


def assemble_model(
    encoder_graph: bytes,
    spec: EncoderSpec,
    head: Head,
    embedding_bank: EmbeddingBank,
    info: ModelInfo,
) -> bytes:
    """Serialize a model. `encoder_graph` maps `image` to `features`; any head on it is replaced."""
    model = onnx.load_from_string(encoder_graph)
    strip_head(model.graph)
    builder = GraphBuilder(model.graph)
    embedding = builder.add_l2_normalization(
        builder.add_node("Gather", FEATURES_OUTPUT, spec.embedding_columns, axis=1)
    )
    logits = _add_logits(builder, head, use_int8=info.card.encoder_kind == "fast")
    prompt_margin = None
    if head.prior:
        prior_probabilities, prompt_margin = _add_text_prior(builder, head.prior, embedding)
        prior_weight = builder.add_constant(head.prior_weight, "prior_weight")
        prior_logits = builder.add_node("Mul", prior_probabilities, prior_weight)
        logits = builder.add_node("Add", logits, prior_logits)
    builder.add_node("Softmax", logits, output_name=PROBABILITIES_OUTPUT)
    _add_ood_outputs(builder, embedding, embedding_bank, prompt_margin)
    shapes: list[list[str | int]] = [["N", len(info.labels)], ["N"], ["N"]]
    for name, shape in zip(PREDICTION_OUTPUTS, shapes, strict=True):
        value_info = onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        model.graph.output.insert(len(model.graph.output) - 1, value_info)  # Before `features`.
    model.producer_name, model.producer_version = "sortsight", ""
    onnx.helper.set_model_props(model, {METADATA_KEY: info.to_json()})
    return bytes(model.SerializeToString())


def assemble_head(
    spec: EncoderSpec, head: Head, embedding_bank: EmbeddingBank, info: ModelInfo
) -> bytes:
    """Serialize a model without an encoder. Its input is `features`."""
    features = onnx.helper.make_tensor_value_info(
        FEATURES_OUTPUT, onnx.TensorProto.FLOAT, ["N", spec.feature_count]
    )
    model = onnx.helper.make_model(
        onnx.helper.make_graph([], "head", [features], [features]),
        ir_version=IR_VERSION,
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
    )
    return assemble_model(model.SerializeToString(), spec, head, embedding_bank, info)


def strip_head(graph: onnx.GraphProto) -> None:
    for entries in (graph.node, graph.initializer, graph.output):
        for index in reversed(range(len(entries))):
            name = entries[index].name
            if name.startswith(HEAD_PREFIX) or name in PREDICTION_OUTPUTS:
                del entries[index]


def _add_logits(builder: GraphBuilder, head: Head, *, use_int8: bool) -> str:
    """The graph form of `head.compute_logits(features)`, without the prior."""
    inputs = FEATURES_OUTPUT
    if kernel := head.kernel:
        columns = builder.add_constant(kernel.columns, "columns")
        selected = builder.add_node("Gather", inputs, columns, axis=1)
        centered = builder.add_node("Sub", selected, builder.add_constant(kernel.mean, "mean"))
        scaled = builder.add_node("Mul", centered, builder.add_constant(kernel.scale, "scale"))
        add_similarity = (
            builder.add_int8_cosine_similarity if use_int8 else builder.add_cosine_similarity
        )
        normalized = builder.add_l2_normalization(scaled)
        similarity = add_similarity(normalized, kernel.landmarks, "landmarks")
        negative_distance = builder.add_node("Sub", similarity, 1.0)
        gamma = builder.add_constant(kernel.gamma, "gamma")
        inputs = builder.add_node("Exp", builder.add_node("Mul", negative_distance, gamma))
    weights = builder.add_constant(head.weights, "weights")
    logits = builder.add_node("Gemm", inputs, weights, builder.add_constant(head.bias, "bias"))
    if head.feature_weights is None:
        return logits
    feature_weights = builder.add_constant(head.feature_weights, "feature_weights")
    return builder.add_node("Gemm", FEATURES_OUTPUT, feature_weights, logits)


def _add_text_prior(
    builder: GraphBuilder, prior: TextPrior, embedding: str
) -> tuple[str, str | None]:
    """The graph forms of `compute_probabilities` and, with outside prompts, `compute_margins`."""
    class_prompts = builder.add_constant(prior.class_prompts.T, "class_prompts")
    similarities = builder.add_node("MatMul", embedding, class_prompts)
    exponentials = builder.add_node("Exp", builder.add_node("Mul", similarities, POOLING_SCALE))
    pooling_weights = builder.add_constant(prior.pooling_weights, "prompt_classes")
    pooled = builder.add_node("Log", builder.add_node("MatMul", exponentials, pooling_weights))
    logits = builder.add_node("Mul", pooled, LOGIT_SCALE / POOLING_SCALE)
    bias = builder.add_constant(prior.bias, "prior_bias")
    probabilities = builder.add_node("Softmax", builder.add_node("Add", logits, bias))
    if not len(prior.outside_prompts):
        return probabilities, None
    outside_prompts = builder.add_constant(prior.outside_prompts.T, "outside_prompts")
    outside_similarity = builder.add_row_max(builder.add_node("MatMul", embedding, outside_prompts))
    margin = builder.add_node("Sub", builder.add_row_max(similarities), outside_similarity)
    return probabilities, margin


def _add_ood_outputs(
    builder: GraphBuilder, embedding: str, bank: EmbeddingBank, prompt_margin: str | None
) -> None:
    """`familiarity` is `compute_image_familiarity`. `nothing` exceeds 0.5 for an empty scene."""
    inlier_score = builder.add_nearest_similarity(embedding, bank.examples, "examples")
    min_empty_similarity = builder.add_constant(bank.min_empty_similarity, "min_empty_similarity")
    empty_threshold = builder.add_node("Max", inlier_score, min_empty_similarity)
    if prompt_margin:
        prompt_score = builder.add_node("Mul", prompt_margin, PROMPT_MARGIN_WEIGHT)
        inlier_score = builder.add_node("Add", inlier_score, prompt_score)
        # A blurred item resembles an empty scene, but still matches its prompts.
        prompt_threshold = builder.add_node("Min", inlier_score, MAX_PROMPT_EMPTY_THRESHOLD)
        empty_threshold = builder.add_node("Max", empty_threshold, prompt_threshold)
    for index, region in enumerate(bank.regions):
        region_score = _add_region_score(builder, embedding, region, f"regions/{index}/")
        inlier_score = builder.add_node("Max", inlier_score, region_score)
    if bank.camera_shift:
        bonus = _add_camera_bonus(builder, bank.camera_shift)
        inlier_score = builder.add_node("Add", inlier_score, bonus)
    uncertainty = builder.add_node("Sub", 1.0, builder.add_row_max(PROBABILITIES_OUTPUT))
    penalty = builder.add_node("Mul", uncertainty, UNCERTAINTY_WEIGHT)
    builder.add_node("Sub", inlier_score, penalty, output_name=FAMILIARITY_OUTPUT)

    empty_similarity = builder.add_nearest_similarity(embedding, bank.empty_scenes, "empty_scenes")
    empty_margin = builder.add_node("Sub", empty_similarity, empty_threshold)
    empty_logit = builder.add_node("Mul", empty_margin, EMPTY_LOGIT_SCALE)
    builder.add_node("Sigmoid", empty_logit, output_name=EMPTY_SCORE_OUTPUT)


def _add_camera_bonus(builder: GraphBuilder, shift: CameraShift) -> str:
    columns = builder.add_constant(shift.columns, "camera/columns")
    signatures = builder.add_constant(shift.signatures, "camera/signatures")
    gain = builder.add_constant(shift.gain, "camera/gain")
    offset = builder.add_constant(shift.offset, "camera/offset")
    max_bonus = builder.add_constant(shift.max_bonus, "camera/max_bonus")
    selected = builder.add_node("Gather", FEATURES_OUTPUT, columns, axis=1)
    cosines = builder.add_node("Gemm", builder.add_l2_normalization(selected), signatures, transB=1)
    scaled = builder.add_node("Mul", builder.add_row_max(cosines), gain)
    return builder.add_node("Clip", builder.add_node("Add", scaled, offset), 0.0, max_bonus)


def _add_region_score(
    builder: GraphBuilder, embedding: str, region: InlierRegion, table_prefix: str
) -> str:
    vectors = embedding
    if region.concepts is not None:
        cosines = builder.add_cosine_similarity(vectors, region.concepts, f"{table_prefix}concepts")
        logits = builder.add_node("Mul", cosines, PROFILE_SCALE)
        vectors = builder.add_node("Sqrt", builder.add_node("Softmax", logits))
    margin = builder.add_nearest_similarity(vectors, region.inliers, f"{table_prefix}inliers")
    if region.outliers is not None:
        outlier_similarity = builder.add_nearest_similarity(
            vectors, region.outliers, f"{table_prefix}outliers"
        )
        margin = builder.add_node("Sub", margin, outlier_similarity)
    gain = builder.add_constant(region.gain, f"{table_prefix}gain")
    offset = builder.add_constant(region.offset, f"{table_prefix}offset")
    return builder.add_node("Add", builder.add_node("Mul", margin, gain), offset)
