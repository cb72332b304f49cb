"""Class probabilities and OOD evidence from text prompts that share the image embedding space."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.learning.vectors import l2_normalize, softmax

PROMPT_TEMPLATE = "a photo of {}."
POOLING_SCALE = 30.0
"""Of the log-mean-exp over a class's prompts. It generalizes better than the maximum or mean."""
LOGIT_SCALE = 50.0
"""Maps pooled cosine similarities, which differ by hundredths, to logits."""
MAX_OUTSIDE_FRACTION = 0.1
"""Of one class's examples. If outside prompts match more of them, those prompts describe it."""


@dataclass(frozen=True)
class TextPrior:
    """Prompt embeddings are L2-normalized rows, comparable to the leading feature columns."""

    class_prompts: FloatArray
    prompt_class_indices: IntArray
    """The class of each row of `class_prompts`. Every class has at least one."""
    outside_prompts: FloatArray
    """Things outside the task. May have no rows."""
    bias: FloatArray
    """Added to the logits, (class_count,)."""

    @property
    def pooling_weights(self) -> FloatArray:
        """Shape (prompt_count, class_count). Each column averages one class's prompts."""
        is_member = np.eye(len(self.bias), dtype=np.float32)[self.prompt_class_indices]
        return np.asarray(is_member / is_member.sum(axis=0))

    def compute_probabilities(self, features: FloatArray) -> FloatArray:
        """Map (N, feature_count) to (N, class_count)."""
        similarities = _compute_similarities(features, self.class_prompts)
        pooled = np.log(np.exp(POOLING_SCALE * similarities) @ self.pooling_weights)
        return softmax(LOGIT_SCALE / POOLING_SCALE * pooled + self.bias)

    def compute_margins(self, features: FloatArray) -> FloatArray:
        """The best class prompt's cosine similarity minus the best outside prompt's, (N,)."""
        if not len(self.outside_prompts):
            return np.zeros(len(features), np.float32)
        class_similarity, outside_similarity = (
            _compute_similarities(features, prompts).max(axis=1)
            for prompts in (self.class_prompts, self.outside_prompts)
        )
        return np.asarray(class_similarity - outside_similarity)

    def drop_contradicted_prompts(self, features: FloatArray, class_indices: IntArray) -> Self:
        """Remove the outside prompts that describe a class, such as "a fruit" for `food`."""
        prior = self
        for class_index in np.unique(class_indices):
            examples = features[class_indices == class_index]
            while (is_outside := prior.compute_margins(examples) < 0).mean() > MAX_OUTSIDE_FRACTION:
                similarities = _compute_similarities(examples[is_outside], prior.outside_prompts)
                row_index = np.bincount(similarities.argmax(axis=1)).argmax()
                remaining_prompts = np.delete(prior.outside_prompts, row_index, axis=0)
                prior = replace(prior, outside_prompts=remaining_prompts)
        return prior


def _compute_similarities(features: FloatArray, prompts: FloatArray) -> FloatArray:
    return np.asarray(l2_normalize(features[:, : prompts.shape[1]]) @ prompts.T)
