"""A vocabulary of everyday things, with text embeddings that need no text encoder.

After a change to vocabulary.txt, run `python -m desktop.engine.learning.vocabulary`.
"""

from functools import cache
from pathlib import Path

import numpy as np

from desktop.engine.common.arrays import FloatArray
from desktop.engine.learning.class_names import parse_class_names
from desktop.engine.learning.text_prior import PROMPT_TEMPLATE

TEXT_PATH = Path(__file__).with_suffix(".txt")
EMBEDDINGS_PATH = Path(__file__).with_suffix(".npy")


def list_vocabulary_prompts() -> list[str]:
    names = parse_class_names(TEXT_PATH.read_text(encoding="utf-8"))
    return list(map(PROMPT_TEMPLATE.format, names))


@cache
def load_vocabulary() -> FloatArray:
    """The L2-normalized embedding of each prompt, (concept_count, embedding_dim)."""
    return np.asarray(np.load(EMBEDDINGS_PATH), np.float32)


if __name__ == "__main__":
    from desktop.engine.learning.text.encoder import embed_texts

    np.save(EMBEDDINGS_PATH, embed_texts(list_vocabulary_prompts()).astype(np.float16))
