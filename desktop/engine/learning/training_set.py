"""The encoded training set of a few-shot model: cached features of examples and of scenes."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray, IntArray
from desktop.engine.common.concurrency import ProgressCallback, parallel_map
from desktop.engine.common.errors import ImageError
from desktop.engine.data.label_conflicts import report_label_conflicts
from desktop.engine.data.layouts import NOTHING_DIRECTORY, Example
from desktop.engine.data.near_duplicates import (
    FINGERPRINT_SIZE,
    group_near_duplicates,
)
from desktop.engine.learning.encoder import Encoder
from desktop.engine.learning.example_encoder import ExampleEncoder
from desktop.engine.learning.feature_cache import FeatureCache
from desktop.engine.learning.ood import OOD_SCENE_COUNT
from desktop.engine.learning.sampling import sample_class_balanced
from desktop.engine.learning.synthetic_scenes import extract_background_corners, generate_clutter

MAX_CORNER_SOURCE_COUNT = 16
"""Examples to crop background corners from. They are decoded again on every run."""


@dataclass(frozen=True)
class TrainingSet:
    """Feature matrices have shape (row_count, feature_count)."""

    labels: tuple[str, ...]
    features: FloatArray
    class_indices: IntArray
    group_ids: IntArray
    """Equal for near-duplicates."""
    empty_scene_features: FloatArray
    """Of the examples' background corners, and of the images in `NOTHING_DIRECTORY`."""
    read_errors: tuple[str, ...]
    """One message per skipped file."""
    conflict_warnings: tuple[str, ...]
    """Names the images that are in two classes."""


def encode_training_set(
    examples: Sequence[Example],
    example_encoder: ExampleEncoder,
    get_labels: Callable[[Sequence[Example]], tuple[str, ...]],
    on_progress: ProgressCallback | None = None,
) -> TrainingSet:
    """`get_labels` receives the readable examples, and may raise if they are too few."""
    encoder, cache = example_encoder.encoder, example_encoder.cache
    vectors, read_errors = _encode_examples(examples, example_encoder, on_progress)
    labels = get_labels(list(vectors))
    class_examples = [example for example in vectors if example.label != NOTHING_DIRECTORY]
    rows = np.array([vectors[example] for example in class_examples], np.float32)
    fingerprints, features = np.hsplit(
        rows.reshape(-1, FINGERPRINT_SIZE + encoder.feature_count), [FINGERPRINT_SIZE]
    )
    class_indices = np.array([labels.index(example.label) for example in class_examples], np.intp)

    # A base model has its empty scenes, and a correction must be quick.
    corner_count = 0 if example_encoder.base else MAX_CORNER_SOURCE_COUNT
    corner_indices = sample_class_balanced(class_indices, corner_count)
    empty_scenes = _encode_corners([class_examples[i].path for i in corner_indices], encoder, cache)
    empty_scenes += [
        vector[FINGERPRINT_SIZE:]
        for example, vector in vectors.items()
        if example.label == NOTHING_DIRECTORY
    ]
    return TrainingSet(
        labels,
        features,
        class_indices,
        group_ids=group_near_duplicates(fingerprints, class_indices),
        empty_scene_features=np.array(empty_scenes, np.float32).reshape(-1, features.shape[1]),
        read_errors=tuple(read_errors),
        conflict_warnings=tuple(report_label_conflicts(class_examples, fingerprints)),
    )


def _encode_examples(
    examples: Sequence[Example],
    example_encoder: ExampleEncoder,
    on_progress: ProgressCallback | None,
) -> tuple[dict[Example, FloatArray], list[str]]:
    """Each readable example's fingerprint and features, concatenated, and the read errors."""

    def encode_example(example: Example) -> FloatArray | str:
        try:
            return example_encoder.encode_example(example.path)
        except (ImageError, OSError) as error:
            return f"Skipped {example.path}: {error}"

    vectors, read_errors = {}, []
    with closing(parallel_map(encode_example, examples)) as results:
        for completed_count, (example, result) in enumerate(zip(examples, results, strict=True), 1):
            if isinstance(result, str):
                read_errors.append(result)
            else:
                vectors[example] = result
            if on_progress:
                on_progress(completed_count, len(examples))
    return vectors, read_errors


def _encode_corners(
    paths: Sequence[Path], encoder: Encoder, cache: FeatureCache
) -> list[FloatArray]:
    def encode_corner(corner: ImageArray) -> FloatArray:
        digest = hashlib.sha256(corner.tobytes()).hexdigest()
        return cache.get_or_compute(digest, lambda: encoder.extract_features(corner))

    images = parallel_map(encoder.read_image, paths)
    return list(parallel_map(encode_corner, extract_background_corners(images)))


def encode_clutter(encoder: Encoder, cache: FeatureCache) -> FloatArray:
    """The features of synthetic scenes that belong to no task. Deterministic."""
    rng = np.random.default_rng(0)
    scenes = (generate_clutter(rng, encoder.input_size_px) for _ in range(OOD_SCENE_COUNT))
    vector = cache.get_or_compute("clutter", lambda: encoder.extract_feature_matrix(scenes).ravel())
    return vector.reshape(OOD_SCENE_COUNT, -1)
