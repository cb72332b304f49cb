import pytest

from desktop.engine.inference.catalog import get_bundled_directory
from desktop.engine.learning.text import encoder
from desktop.engine.learning.text.files import is_text_encoder_available
from desktop.engine.learning.vocabulary import load_vocabulary
from tests.helpers.text_encoder import write_publisher_files

LARGE_MODEL = get_bundled_directory() / "garbage.onnx"
FAST_MODEL = get_bundled_directory() / "garbage-fast.onnx"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give a directory of examples, or class names"),
        (["--labels", "a,b", "--kind", "fast"], "--labels needs the kind large, got --kind fast"),
        (["--labels", "a", "--base", FAST_MODEL], "but garbage-fast is fast"),
        (["photos", "--base", FAST_MODEL, "--kind", "large"], "which is fast, got --kind large"),
        (["photos", "--base", "missing"], "There is no model named missing"),
        (["--labels", "cat", "dog"], "dog does not exist. If it is a name, quote the list"),
        (["--labels", "Glass", "--base", LARGE_MODEL], "nothing to learn. “glass” is a class"),
        (["--labels", ","], "Type the class names"),
        (["--labels", "cans,cartons"], "Pass --download"),
    ],
)
def test_invalid_request_names_its_cause_and_downloads_nothing(
    run_sortsight, hub_server, tmp_path, arguments, message
):
    result = run_sortsight("teach", *arguments, "--out", "new.onnx")
    assert result.exit_code and message in " ".join(result.stderr.split())
    assert not hub_server.requests and not (tmp_path / "new.onnx").exists()


@pytest.mark.parametrize("is_downloaded", [True, False])
def test_text_encoder_is_installed_on_request(
    run_sortsight, hub_server, tmp_path, monkeypatch, is_downloaded
):
    class VocabularyEncoder:
        """The server's small files verify, but hold no network."""

        def embed_batch(self, texts):
            return load_vocabulary()[: len(texts)]

    monkeypatch.setattr(encoder, "_load_encoder", lambda *_: VocabularyEncoder())
    directory = write_publisher_files(tmp_path / "siglip")
    options = ["--download"] if is_downloaded else ["--text-encoder", directory]
    result = run_sortsight("teach", "--labels", "b,a", "--labels", "c", "--out", "x.onnx", *options)
    assert result.exit_code == 0 and is_text_encoder_available()
    assert "Classes without examples: b, a, c." in result.stderr
    assert bool(hub_server.requests) == is_downloaded
