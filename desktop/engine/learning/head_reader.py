"""Reads the head and the embedding bank back from a model's graph: the inverse of `onnx_head`."""

from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np
import onnx

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.inference.tensor_names import HEAD_PREFIX
from desktop.engine.learning.camera_shift import CameraShift
from desktop.engine.learning.heads import RBF_GAMMA, Head, RbfKernel
from desktop.engine.learning.inlier_regions import InlierRegion
from desktop.engine.learning.ood import EmbeddingBank
from desktop.engine.learning.text_prior import TextPrior

NUMBERED_TABLE_NAMES = (
    *("columns", "mean", "scale", "landmarks", "landmarks_scales"),
    *("weights", "bias", "embedding_columns"),
    *("examples", "examples_scales", "empty_scenes", "empty_scenes_scales"),
)
"""The order of the tables in a file that numbers them. A linear head lacks the first five."""

type Tables = Mapping[str, np.ndarray]


def read_head(graph: onnx.GraphProto) -> tuple[Head, EmbeddingBank, IntArray]:
    """Also returns the embedding's columns. Raises LookupError if the graph has no such head."""
    tables = {
        tensor.name.removeprefix(HEAD_PREFIX): onnx.numpy_helper.to_array(tensor)
        for tensor in graph.initializer
        if tensor.name.startswith(HEAD_PREFIX)
    }
    nodes = [node for node in graph.node if node.name.startswith(HEAD_PREFIX)]
    if "weights" in tables:
        tables["embedding_columns"] = _get_operand(nodes[0], tables)
    else:
        tables = _name_numbered_tables(tables, nodes)
    head = Head(
        tables["weights"],
        tables["bias"],
        _read_kernel(tables) if "landmarks" in tables else None,
        _read_prior(tables) if "class_prompts" in tables else None,
        tables.get("prior_weight", 1.0),
        tables.get("feature_weights"),
    )
    return head, _read_embedding_bank(tables), tables["embedding_columns"]


def _name_numbered_tables(tables: Tables, nodes: list[onnx.NodeProto]) -> dict[str, np.ndarray]:
    # The others are scalars, and the axes of reductions.
    arrays = [array for array in tables.values() if array.size > 1 or array.ndim > 1]
    named_tables = dict(zip(reversed(NUMBERED_TABLE_NAMES), reversed(arrays), strict=False))
    last_maximum = [node for node in nodes if node.op_type == "Max"][-1]
    return named_tables | {"min_empty_similarity": _get_operand(last_maximum, tables)}


def _get_operand(node: onnx.NodeProto, tables: Tables) -> np.ndarray:
    return tables[node.input[1].removeprefix(HEAD_PREFIX)]


def _read_int8_rows(tables: Tables, name: str) -> FloatArray:
    return np.ascontiguousarray(tables[name].T) * np.asarray(tables[f"{name}_scales"].T)


def _read_kernel(tables: Tables) -> RbfKernel:
    landmarks = _read_int8_rows(tables, "landmarks")
    gamma = tables.get("gamma", RBF_GAMMA)
    return RbfKernel(tables["columns"], tables["mean"], tables["scale"], landmarks, gamma)


def _read_prior(tables: Tables) -> TextPrior:
    class_prompts = tables["class_prompts"].T
    outside_prompts = tables.get("outside_prompts", class_prompts[:0].T).T
    class_indices = tables["prompt_classes"].argmax(axis=1)
    return TextPrior(class_prompts, class_indices, outside_prompts, tables["prior_bias"])


def _read_embedding_bank(tables: Tables) -> EmbeddingBank:
    def read_region(prefix: str) -> InlierRegion:
        outliers, concepts = (
            _read_int8_rows(tables, prefix + name) if prefix + name in tables else None
            for name in ("outliers", "concepts")
        )
        gain, offset = (float(tables[prefix + name]) for name in ("gain", "offset"))
        inliers = _read_int8_rows(tables, f"{prefix}inliers")
        return InlierRegion(inliers, gain, offset, outliers, concepts)

    all_prefixes = (f"regions/{index}/" for index in count())
    prefixes = takewhile(lambda prefix: f"{prefix}inliers" in tables, all_prefixes)
    return EmbeddingBank(
        _read_int8_rows(tables, "examples"),
        _read_int8_rows(tables, "empty_scenes"),
        float(tables["min_empty_similarity"]),
        tuple(map(read_region, prefixes)),
        _read_camera_shift(tables) if "camera/columns" in tables else None,
    )


def _read_camera_shift(tables: Tables) -> CameraShift:
    scalars = (float(tables[f"camera/{name}"]) for name in ("gain", "offset", "max_bonus"))
    return CameraShift(tables["camera/columns"], tables["camera/signatures"], *scalars)
