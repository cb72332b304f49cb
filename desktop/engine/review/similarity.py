"""Scores images by cosine similarity to another image or to a description."""

from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path

import numpy as np

from desktop.engine.common.arrays import FloatArray
from desktop.engine.common.errors import ImageError
from desktop.engine.inference.metadata import ModelInfo
from desktop.engine.learning.kinds import ENCODER_KINDS, TEXT_KIND, get_model_kind
from desktop.engine.learning.text_prior import PROMPT_TEMPLATE
from desktop.engine.learning.vectors import l2_normalize
from desktop.engine.review.cached_classifier import CachedClassifier


def supports_descriptions(info: ModelInfo) -> bool:
    return get_model_kind(info) == TEXT_KIND


def embed_description(text: str) -> FloatArray:
    """Shape (768,), comparable with a large model's images. Needs the text encoder."""
    # Imported on demand, to keep the tokenizer out of the window's start-up time.
    from desktop.engine.learning.text.encoder import embed_texts

    return np.asarray(embed_texts([PROMPT_TEMPLATE.format(text)])[0])


def embed_image(classifier: CachedClassifier, path: Path) -> FloatArray:
    (features,) = classifier.extract_features([path])
    if features is None:
        raise ImageError("It cannot be read.", path)
    return _extract_embedding(classifier.classifier.info, features)


def compute_similarities(
    classifier: CachedClassifier, paths: Iterable[Path], query_embedding: FloatArray
) -> Generator[float]:
    """Yield a cosine per file, or minus infinity if it is unreadable. Encodes uncached files."""
    info = classifier.classifier.info
    with closing(classifier.extract_features(paths)) as feature_rows:
        for features in feature_rows:
            if features is None:
                yield -np.inf
            else:
                yield float(_extract_embedding(info, features) @ query_embedding)


def _extract_embedding(info: ModelInfo, features: FloatArray) -> FloatArray:
    """For an encoder with an unknown feature layout, all the columns are the embedding."""
    kind = get_model_kind(info)
    if kind and (spec := ENCODER_KINDS[kind].spec).feature_count == len(features):
        return np.asarray(spec.extract_embeddings(features[None])[0])
    return np.asarray(l2_normalize(features[None])[0])
