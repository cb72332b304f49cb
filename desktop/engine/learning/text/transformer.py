"""SigLIP's text transformer on onnxruntime, with memory-mapped weights.

The weights are inputs of the graphs rather than initializers, so nothing is copied or converted at
load time, and the operating system can reclaim their memory. They stay float32: int8 is only 1.4
times as fast on AVX2, and lowers the cosine similarity to the exact embedding to 0.9986.
"""

from pathlib import Path

import msgspec
import numpy as np
import onnx.parser

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.common.concurrency import get_core_count
from desktop.engine.inference.runtime import open_session

WIDTH = 768
BLOCK_COUNT = HEAD_COUNT = 12
LAYER_NORM_EPSILON = 1e-6
TOKEN_COUNT = 64
"""The encoder was trained on this padded length without a mask, and pools its last token."""
HEADER_LENGTH_BYTES = 8
BLOCK_LAYER_NAMES = {
    "norm1": "layer_norm1",
    "query": "self_attn.q_proj",
    "key": "self_attn.k_proj",
    "value": "self_attn.v_proj",
    "projection": "self_attn.out_proj",
    "norm2": "layer_norm2",
    "fc1": "mlp.fc1",
    "fc2": "mlp.fc2",
}
"""The graph's name -> the publisher's."""


class _TensorEntry(msgspec.Struct):
    """An entry of a safetensors header. That library copies tensors and refuses a file's prefix."""

    shape: tuple[int, ...] = ()
    data_offsets: tuple[int, int] = (0, 0)


class TextTransformer:
    """Thread-safe."""

    def __init__(self, weights_path: Path) -> None:
        self._weights = _map_weights(weights_path, "text_model.")
        self._session = open_session(_build_block_graph(), get_core_count())

    def embed_tokens(self, token_ids: IntArray) -> FloatArray:
        """Map (N, TOKEN_COUNT) to unnormalized embeddings (N, WIDTH)."""
        weights = self._weights
        tokens = weights["embeddings.token_embedding.weight"][token_ids]
        tokens += weights["embeddings.position_embedding.weight"]
        for block_index in range(BLOCK_COUNT):
            feed = {
                f"{name}_{suffix}": weights[f"encoder.layers.{block_index}.{layer}.{suffix}"]
                for name, layer in BLOCK_LAYER_NAMES.items()
                for suffix in ("weight", "bias")
            }
            query_start = np.array([-1 if block_index == BLOCK_COUNT - 1 else 0])
            (tokens,) = self._session.run(None, feed | {"tokens": tokens, "start": query_start})
        centered = tokens[:, -1] - tokens[:, -1].mean(axis=1, keepdims=True)
        pooled = centered / np.sqrt(centered.var(axis=1, keepdims=True) + LAYER_NORM_EPSILON)
        pooled = pooled * weights["final_layer_norm.weight"] + weights["final_layer_norm.bias"]
        return np.asarray(pooled @ weights["head.weight"].T + weights["head.bias"])


def _map_weights(path: Path, prefix: str) -> dict[str, FloatArray]:
    """Return read-only views of the float32 tensors whose names start with `prefix`."""
    content = np.memmap(path, mode="r")
    data_offset = HEADER_LENGTH_BYTES + int(content[:HEADER_LENGTH_BYTES].view("<u8")[0])
    header = content[HEADER_LENGTH_BYTES:data_offset].tobytes()
    data = np.asarray(content[data_offset:])
    return {
        name.removeprefix(prefix): data[slice(*entry.data_offsets)].view("<f4").reshape(entry.shape)
        for name, entry in msgspec.json.decode(header, type=dict[str, _TensorEntry]).items()
        if name.startswith(prefix)
    }


def _build_block_graph() -> bytes:
    """One pre-norm block, which computes the output tokens from index `start` on."""
    weight_inputs = ", ".join(
        f"float[{'?' if name.startswith('norm') else '?, ?'}] {name}_weight, float[?] {name}_bias"
        for name in BLOCK_LAYER_NAMES
    )
    model = onnx.parser.parse_model(f"""
        <ir_version: 11, opset_import: ["": 23]>
        block (float[N, T, {WIDTH}] tokens, int64[1] start, {weight_inputs})
            => (float[N, Q, {WIDTH}] output)
            <int64[1] end = {{{TOKEN_COUNT}}}, int64[1] token_axis = {{1}}>
        {{
            residual = Slice(tokens, start, end, token_axis)
            key_shape = Shape(tokens)
            query_shape = Shape(residual)
            normalized = LayerNormalization<epsilon = {LAYER_NORM_EPSILON:f}>(
                tokens, norm1_weight, norm1_bias)
            query_tokens = Slice(normalized, start, end, token_axis)
            key_inputs = Flatten<axis = 2>(normalized)
            query_inputs = Flatten<axis = 2>(query_tokens)
            query_rows = Gemm<transB = 1>(query_inputs, query_weight, query_bias)
            key_rows = Gemm<transB = 1>(key_inputs, key_weight, key_bias)
            value_rows = Gemm<transB = 1>(key_inputs, value_weight, value_bias)
            queries = Reshape(query_rows, query_shape)
            keys = Reshape(key_rows, key_shape)
            values = Reshape(value_rows, key_shape)
            attended = Attention<q_num_heads = {HEAD_COUNT}, kv_num_heads = {HEAD_COUNT}>(
                queries, keys, values)
            attended_rows = Flatten<axis = 2>(attended)
            projected = Gemm<transB = 1>(attended_rows, projection_weight, projection_bias)
            residual_rows = Flatten<axis = 2>(residual)
            rows = Add(residual_rows, projected)
            mlp_inputs = LayerNormalization<epsilon = {LAYER_NORM_EPSILON:f}>(
                rows, norm2_weight, norm2_bias)
            hidden = Gemm<transB = 1>(mlp_inputs, fc1_weight, fc1_bias)
            activations = Gelu<approximate = "tanh">(hidden)
            mlp_outputs = Gemm<transB = 1>(activations, fc2_weight, fc2_bias)
            output_rows = Add(rows, mlp_outputs)
            output = Reshape(output_rows, query_shape)
        }}""")
    return bytes(model.SerializeToString())
