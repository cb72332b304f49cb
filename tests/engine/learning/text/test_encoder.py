from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from desktop.engine.common.errors import Cancelled
from desktop.engine.common.user_directories import get_cache_directory
from desktop.engine.learning.text import encoder
from desktop.engine.learning.text.encoder import embed_texts
from desktop.engine.learning.text.files import TextEncoderMissingError

EXPECTED_LEADING_VALUES = {
    "a photo of a cat.": [0.01606, -0.00018, -0.01263, -0.01769],
    "A Photo Of FOOD Waste!": [0.02301, -0.01874, 0.00407, -0.00732],
    "it's (a) can; 50% crushed?": [-0.03734, -0.02935, 0.03229, -0.00473],
    "Pfandflasche für Öl, crème brûlée": [0.03812, -0.02632, -0.00361, 0.01381],
    "段ボール箱 🍌": [-0.02764, -0.01176, -0.01233, -0.02178],
    "very long text about bottles " * 30: [0.04132, -0.01559, 0.02957, -0.02553],
    "": [-0.01044, 0.01941, 0.02999, -0.01455],
}
"""From the publisher's weights in timm's transformer blocks, on torch."""


def test_embeddings_equal_those_of_torch(text_encoder):
    embeddings = embed_texts(list(EXPECTED_LEADING_VALUES))
    assert (embeddings.shape, embeddings.dtype) == ((7, 768), np.float32)
    assert np.linalg.norm(embeddings, axis=1) == pytest.approx(1)
    expected = np.array(list(EXPECTED_LEADING_VALUES.values()))
    assert embeddings[:, :4] == pytest.approx(expected, abs=2e-5)


def test_case_punctuation_and_undecodable_bytes_are_ignored_on_any_thread(text_encoder):
    texts = ["food waste", " Food  WASTE!", "food\udcff waste"]
    with ThreadPoolExecutor(len(texts)) as executor:
        expected, *others = executor.map(lambda text: embed_texts([text]), texts)
    assert np.concatenate(others) == pytest.approx(expected.repeat(2, axis=0), abs=1e-5)


def test_each_text_is_encoded_once_even_if_cancelled(text_encoder, monkeypatch, request):
    def cancel_after_first_text(completed_count, _total_count):
        if completed_count:
            raise Cancelled

    monkeypatch.setattr(encoder, "BATCH_SIZE", 1)
    with pytest.raises(Cancelled):
        embed_texts(["cans", "foil"], cancel_after_first_text)
    reports = []
    expected = embed_texts(["foil", "cans", "foil"], lambda *counts: reports.append(counts))
    assert reports == [(0, 1), (1, 1)]
    assert (expected[0] == expected[2]).all() and expected[0] @ expected[1] < 0.95

    request.getfixturevalue("missing_text_encoder")
    assert (embed_texts(["cans", "foil"]) == expected[1:]).all()
    assert embed_texts([]).shape == (0, 768)
    with pytest.raises(TextEncoderMissingError, match="has not been downloaded"):
        embed_texts(["cartons"])


def test_damaged_cache_entry_is_computed_again(text_encoder):
    expected = embed_texts(["cans"])
    (path,) = get_cache_directory().glob("text-embeddings-*/*")
    for content in (path.read_bytes()[:101], bytes(path.stat().st_size)):
        path.write_bytes(content)
        assert embed_texts(["cans"]) == pytest.approx(expected, abs=1e-6)
