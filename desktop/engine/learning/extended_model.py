"""Teaches on top of a base model, from class names and from any number of examples."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from desktop.engine.common.arrays import FloatArray
from desktop.engine.common.concurrency import ProgressCallback
from desktop.engine.common.errors import DataError
from desktop.engine.data.labels import match_class_names
from desktop.engine.data.layouts import NOTHING_DIRECTORY, Example
from desktop.engine.inference.main_object import open_default_detector
from desktop.engine.inference.metadata import CropPolicy, Mode
from desktop.engine.learning.base_model import BaseModel
from desktop.engine.learning.example_encoder import ExampleEncoder
from desktop.engine.learning.extension import fit_examples
from desktop.engine.learning.feature_cache import FeatureCache
from desktop.engine.learning.few_shot_ood import SAME_IMAGE_SIMILARITY, extend_embedding_bank
from desktop.engine.learning.few_shot_scores import score_held_out_logits
from desktop.engine.learning.kernel_ridge import MAX_LANDMARKS
from desktop.engine.learning.named_classes import (
    add_named_classes,
    embed_names,
    report_identical_names,
)
from desktop.engine.learning.new_model import TaughtModel
from desktop.engine.learning.sampling import sample_class_balanced
from desktop.engine.learning.training_set import TrainingSet, encode_training_set

CROP_POLICIES: dict[Mode, CropPolicy] = {
    "items": "if_unsure",
    "gestures": "always",
    "scene": "never",
}
"""For a model whose mode differs from its base's."""


def fit_extended_model(
    base: BaseModel,
    names: Sequence[str],
    examples: Sequence[Example],
    cache: FeatureCache,
    mode: Mode | None,
    on_progress: ProgressCallback | None,
) -> TaughtModel:
    """The labels are those of `base`, then `names`, then the other classes of `examples`."""
    known_names = match_class_names(names, base.info.labels)
    names = [name for name in names if name not in known_names]
    warnings = [f"“{label}” is a class already." for label in known_names.values()]
    base = _apply_mode(base, mode)
    if names:
        name_embeddings = embed_names(names, on_progress)
        warnings += report_identical_names(names, name_embeddings)
        base = add_named_classes(base, names, name_embeddings)
    examples, limit_warnings = _limit_examples(_match_labels(examples, base.info.labels))

    def get_labels(readable_examples: Sequence[Example]) -> tuple[str, ...]:
        if not (names or readable_examples):
            advice = "Give new class names, or images in a directory per class."
            raise DataError(" ".join(["There is nothing to learn.", *warnings, advice]))
        labels = {example.label for example in readable_examples} - {NOTHING_DIRECTORY}
        return (*base.info.labels, *sorted(labels.difference(base.info.labels)))

    info = base.info
    detector = None if info.crop_policy == "never" else open_default_detector(info.mode)

    def encode_views(framing_model: BaseModel) -> TrainingSet:
        encoder = ExampleEncoder(base.encoder, cache, info.mode, detector, framing_model)
        return encode_training_set(examples, encoder, get_labels, on_progress)

    training_set = encode_views(base)
    model, held_out_logits = _add_examples(base, training_set)
    # Learning one view of an image can make the model answer for its other view.
    if (
        detector
        and examples
        and (both_views := _add_views(training_set, encode_views(model), model))
    ):
        model, _ = _add_examples(base, both_views)
    similarities = base.spec.extract_embeddings(training_set.features) @ base.bank.examples.T
    is_unseen = similarities.max(axis=1) < SAME_IMAGE_SIMILARITY
    # Corrections are the hardest images, so their accuracy says nothing about chance.
    scores = score_held_out_logits(held_out_logits, training_set, is_unseen)
    scores = replace(scores, chance_warnings=())
    return TaughtModel(model, training_set, scores, (*warnings, *limit_warnings), len(names))


def _add_examples(base: BaseModel, training_set: TrainingSet) -> tuple[BaseModel, FloatArray]:
    """Also returns the held-out logits."""
    model, held_out_logits = fit_examples(base, training_set)
    return replace(model, bank=extend_embedding_bank(model, training_set)), held_out_logits


def _add_views(first: TrainingSet, second: TrainingSet, model: BaseModel) -> TrainingSet | None:
    """Add the views in `second` that `model` gets wrong to `first`. None if there are none."""
    if first.read_errors != second.read_errors:
        return None
    is_wrong = model.head.compute_logits(second.features).argmax(axis=1) != second.class_indices
    is_wrong &= (first.features != second.features).any(axis=1)
    is_new_scene = (first.empty_scene_features != second.empty_scene_features).any(axis=1)
    if not (is_wrong.any() or is_new_scene.any()):
        return None
    return replace(
        first,
        features=np.concatenate([first.features, second.features[is_wrong]]),
        class_indices=np.concatenate([first.class_indices, first.class_indices[is_wrong]]),
        group_ids=np.concatenate([first.group_ids, first.group_ids[is_wrong]]),
        empty_scene_features=np.concatenate(
            [first.empty_scene_features, second.empty_scene_features[is_new_scene]]
        ),
    )


def _apply_mode(base: BaseModel, mode: Mode | None) -> BaseModel:
    if mode is None or mode == base.info.mode:
        return base
    info = msgspec.structs.replace(base.info, mode=mode, crop_policy=CROP_POLICIES[mode])
    return replace(base, info=info)


def _match_labels(examples: Sequence[Example], labels: Sequence[str]) -> list[Example]:
    matches = match_class_names({example.label for example in examples}, labels)
    return [replace(item, label=matches.get(item.label, item.label)) for item in examples]


def _limit_examples(examples: list[Example]) -> tuple[list[Example], tuple[str, ...]]:
    """Each example becomes a landmark, so their count bounds the solve and the file size."""
    if len(examples) <= MAX_LANDMARKS:
        return examples, ()
    _, class_indices = np.unique([example.label for example in examples], return_inverse=True)
    warning = (
        f"It learned from {MAX_LANDMARKS:,} of the {len(examples):,} examples, which is the "
        "maximum with a base or with names. The largest classes were subsampled."
    )
    return [examples[i] for i in sample_class_balanced(class_indices, MAX_LANDMARKS)], (warning,)
