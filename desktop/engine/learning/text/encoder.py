"""Text embeddings that are comparable with the image embeddings of a large model."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import batched
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from desktop.engine.common.arrays import FloatArray
from desktop.engine.common.concurrency import ProgressCallback
from desktop.engine.common.file_system import write_atomically
from desktop.engine.common.user_directories import get_cache_directory
from desktop.engine.learning.text.files import get_text_encoder_paths
from desktop.engine.learning.text.transformer import TOKEN_COUNT, WIDTH, TextTransformer
from desktop.engine.learning.vectors import l2_normalize

PADDING_TOKEN_ID = 1
"""Also the end token."""
BATCH_SIZE = 8
"""Larger batches are no faster, and would delay progress and cancellation."""
CACHE_VERSION = 1
"""Increment it when the embedding of a text changes."""


def embed_texts(texts: Sequence[str], on_progress: ProgressCallback | None = None) -> FloatArray:
    """Return L2-normalized embeddings of shape (text_count, WIDTH). Thread-safe.

    Case and punctuation are ignored, as is the text after 63 tokens. Progress counts the texts
    that are not in the cache yet. Raises TextEncoderMissingError if there are any and no encoder.
    """
    texts = [text.encode(errors="ignore").decode() for text in texts]  # Drops lone surrogates.
    embeddings = {text: _read_cached_embedding(text) for text in texts}
    new_texts = [text for text, embedding in embeddings.items() if embedding is None]
    for batch_index, batch in enumerate(batched(new_texts, BATCH_SIZE, strict=False)):
        tokenizer_path, weights_path = get_text_encoder_paths()
        encoder = _load_encoder(tokenizer_path, weights_path, weights_path.stat().st_mtime_ns)
        if on_progress:
            on_progress(batch_index * BATCH_SIZE, len(new_texts))
        for text, embedding in zip(batch, encoder.embed_batch(batch), strict=True):
            embeddings[text] = embedding
            with suppress(OSError):  # A full or read-only disk only costs time.
                write_atomically(_get_cache_path(text), embedding.tobytes())
    if on_progress and new_texts:
        on_progress(len(new_texts), len(new_texts))
    return np.array([embeddings[text] for text in texts], np.float32).reshape(-1, WIDTH)


class _TextEncoder:
    def __init__(self, tokenizer_path: Path, weights_path: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(tokenizer_path)).compile()
        self._transformer = TextTransformer(weights_path)

    def embed_batch(self, texts: Sequence[str]) -> FloatArray:
        token_ids = np.full((len(texts), TOKEN_COUNT), PADDING_TOKEN_ID)
        for row, text in zip(token_ids, texts, strict=True):
            ids = list(self._tokenizer.encode(text).ids)[: TOKEN_COUNT - 1]
            row[: len(ids)] = ids
        return l2_normalize(self._transformer.embed_tokens(token_ids))


@lru_cache(maxsize=1)
def _load_encoder(tokenizer_path: Path, weights_path: Path, _mtime_ns: int) -> _TextEncoder:
    """`_mtime_ns` is part of the key, so that a replaced file is mapped again."""
    return _TextEncoder(tokenizer_path, weights_path)


def _get_cache_path(text: str) -> Path:
    file_name = hashlib.sha256(text.encode()).hexdigest()[:32]
    return get_cache_directory() / f"text-embeddings-{CACHE_VERSION}" / file_name


def _read_cached_embedding(text: str) -> FloatArray | None:
    """Return None unless the file holds a unit vector."""
    with suppress(OSError):
        embedding = np.fromfile(_get_cache_path(text), np.float32)
        if embedding.shape == (WIDTH,) and np.isclose(np.linalg.norm(embedding), 1):
            return embedding
    return None
