"""Adds classes to a large model from their names alone."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from desktop.engine.common.arrays import FloatArray
from desktop.engine.common.concurrency import ProgressCallback
from desktop.engine.inference.metadata import ModelCard, ModelInfo, RejectionThresholds
from desktop.engine.learning.base_model import BaseModel, load_base_model
from desktop.engine.learning.extension import NO_PROMPT_BIAS, append_classes, estimate_logit_scale
from desktop.engine.learning.few_shot_ood import REGION_THRESHOLDS
from desktop.engine.learning.heads import Head
from desktop.engine.learning.inlier_regions import InlierRegion
from desktop.engine.learning.kinds import ENCODER_KINDS, TEXT_KIND
from desktop.engine.learning.ood import PROMPT_MARGIN_WEIGHT
from desktop.engine.learning.text_prior import LOGIT_SCALE, POOLING_SCALE, TextPrior
from desktop.engine.learning.vectors import l2_normalize
from desktop.engine.learning.vocabulary import load_vocabulary

TEMPLATE_WEIGHTS = {"{}": 1.0, "a photo of a {}.": 2.0}
"""The bare name suits materials and plurals. More templates did not help."""
RELATED_RATIO = 0.65
"""A concept at this fraction of a name's best similarity is an instance of that name."""
UNRELATED_RATIO = 0.5
"""Below it, a concept lies outside the class."""
RELATED_CONCEPT_WEIGHT = 0.65
"""In a prompt that blends a name with a related concept. The name keeps similar classes apart."""
OUTSIDE_SHRINKAGE = 0.5
"""Toward the mean concept. Among hundreds, one often fits an image better than its class."""
MIN_NAME_MARGIN = -0.002
"""By which a name must beat the shrunk outside concepts, at the default strictness."""
MIN_IDENTICAL_SIMILARITY = 0.999


def create_empty_model() -> BaseModel:
    """A large model without classes. Only its encoder, kernel and empty scenes are reused."""
    source_model = load_base_model(ENCODER_KINDS[TEXT_KIND].encoder_path)
    assert source_model.head.kernel is not None
    # The zero rows match no image, and keep the graph free of empty tensors.
    kernel = replace(
        source_model.head.kernel, landmarks=np.zeros_like(source_model.head.kernel.landmarks[:1])
    )
    bank = replace(source_model.bank, examples=np.zeros_like(source_model.bank.examples[:1]))
    head = Head(np.zeros((1, 0), np.float32), np.zeros(0, np.float32), kernel)
    info = ModelInfo(
        (),
        source_model.info.width_px,
        source_model.info.height_px,
        rejection_thresholds=RejectionThresholds(REGION_THRESHOLDS),
        card=ModelCard(kind=TEXT_KIND),
        crop_policy="if_unsure",
    )
    return replace(source_model, head=head, bank=bank, info=info)


def embed_names(names: Sequence[str], on_progress: ProgressCallback | None = None) -> FloatArray:
    """One L2-normalized row per name. Raises TextEncoderMissingError."""
    # Imported on demand, since teaching from examples needs no tokenizer.
    from desktop.engine.learning.text.encoder import embed_texts

    # The tokenizer would drop these characters, and so join the words.
    texts = (re.sub(r"[-_/]+", " ", name) for name in names)
    prompts = [template.format(text) for text in texts for template in TEMPLATE_WEIGHTS]
    by_template = embed_texts(prompts, on_progress).reshape(len(names), len(TEMPLATE_WEIGHTS), -1)
    return l2_normalize(np.array([*TEMPLATE_WEIGHTS.values()], np.float32) @ by_template)


def report_identical_names(names: Sequence[str], name_embeddings: FloatArray) -> list[str]:
    """One warning for each name that the text encoder reads as an earlier one."""
    first_indices = (name_embeddings @ name_embeddings.T > MIN_IDENTICAL_SIMILARITY).argmax(axis=1)
    return [
        f"The names “{names[first_index]}” and “{name}” read the same without punctuation. "
        "Rename one, or give examples of both."
        for index, (name, first_index) in enumerate(zip(names, first_indices, strict=True))
        if first_index < index
    ]


def add_named_classes(
    base: BaseModel, names: Sequence[str], name_embeddings: FloatArray
) -> BaseModel:
    """`names` must be new to `base`."""
    model, new_prior = append_classes(base, names), _build_name_prior(name_embeddings)
    old_prior, prior_weight = base.head.prior, model.head.prior_weight
    if old_prior is None:
        old_prior = _build_catch_all_prior(base)
        class_counts = len(base.info.labels), len(names)
        prior_weight = np.repeat([0, estimate_logit_scale(model)], class_counts).astype(np.float32)
    prior = TextPrior(
        np.concatenate([old_prior.class_prompts, new_prior.class_prompts]),
        np.concatenate(
            [old_prior.prompt_class_indices, new_prior.prompt_class_indices + len(old_prior.bias)]
        ),
        old_prior.outside_prompts,
        np.concatenate([old_prior.bias, new_prior.bias]),
    )
    _, default_threshold, _ = base.info.rejection_thresholds.familiarity
    region = InlierRegion(
        new_prior.class_prompts,
        gain=PROMPT_MARGIN_WEIGHT,
        offset=default_threshold - PROMPT_MARGIN_WEIGHT * MIN_NAME_MARGIN,
        outliers=new_prior.outside_prompts,
    )
    return replace(
        model,
        head=replace(model.head, prior=prior, prior_weight=prior_weight),
        bank=replace(model.bank, regions=(*model.bank.regions, region)),
    )


def _build_name_prior(name_embeddings: FloatArray) -> TextPrior:
    """Each name's prompts are itself and its related concepts. Unrelated concepts are outside."""
    concepts = load_vocabulary()
    mean_concept = concepts.mean(axis=0)
    # Text embeddings share a large common component, which hides how they are related.
    similarities = (
        l2_normalize(concepts - mean_concept) @ l2_normalize(name_embeddings - mean_concept).T
    )
    ratios = similarities / similarities.max(axis=0)
    is_nearest_name = similarities == similarities.max(axis=1, keepdims=True)
    concept_indices, class_indices = np.nonzero((ratios >= RELATED_RATIO) & is_nearest_name)
    blends = (1 - RELATED_CONCEPT_WEIGHT) * name_embeddings[class_indices]
    blends += RELATED_CONCEPT_WEIGHT * concepts[concept_indices]
    outside = np.vstack([mean_concept, concepts[(ratios < UNRELATED_RATIO).all(axis=1)]])
    return TextPrior(
        np.concatenate([name_embeddings, l2_normalize(blends)]),
        np.concatenate([np.arange(len(name_embeddings)), class_indices]),
        outside + OUTSIDE_SHRINKAGE * (mean_concept - outside),
        np.zeros(len(name_embeddings), np.float32),
    )


def _build_catch_all_prior(base: BaseModel) -> TextPrior:
    """A prior for the classes of `base`, which have no prompts. Their prior weight must be 0.

    The concepts of all their examples compete with a new name, which wins only where it fits
    better. The first class holds those concepts, and each other class a zero row.
    """
    concepts, class_count = load_vocabulary(), len(base.info.labels)
    prompts = concepts[np.unique((base.bank.examples @ concepts.T).argmax(axis=1))]
    if not class_count:
        return TextPrior(prompts[:0], np.zeros(0, np.intp), prompts[:0], np.zeros(0, np.float32))
    bias = np.full(class_count, NO_PROMPT_BIAS, np.float32)
    bias[0] = LOGIT_SCALE / POOLING_SCALE * math.log(len(prompts))  # Turns their mean into a sum.
    return TextPrior(
        np.pad(prompts, ((0, class_count - 1), (0, 0))),
        np.pad(np.arange(class_count), (len(prompts) - 1, 0)),
        prompts[:0],
        bias,
    )
