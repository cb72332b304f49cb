import os
from pathlib import Path

import pytest
from huggingface_hub import constants as hub_constants
from huggingface_hub import hf_hub_download
from hypothesis import settings

from desktop.engine.learning.text.files import PINNED_FILES
from desktop.engine.learning.text.hub import REPOSITORY, REVISION
from tests.helpers.color_detector import shadow_bundled_detectors
from tests.helpers.samples import write_color_model
from tests.helpers.text_encoder import serve_text_encoder

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated_home(tmp_path_factory, monkeypatch):
    """Keep the user's models and settings out of every test."""
    monkeypatch.setenv("SORTSIGHT_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="session")
def color_model(tmp_path_factory):
    return write_color_model(tmp_path_factory.mktemp("models") / "colors.onnx")


@pytest.fixture(scope="session")
def real_data():
    directory = os.environ.get("SORTSIGHT_TEST_DATA")
    if not directory:
        pytest.skip("SORTSIGHT_TEST_DATA is not set")
    return Path(directory)


@pytest.fixture
def color_detectors(tmp_path, monkeypatch):
    """Replace the bundled detectors by one that finds saturated rectangles."""
    shadow_bundled_detectors(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def text_encoder():
    """Put the real text encoder in Hugging Face's cache, which every test's home can read."""
    for file in PINNED_FILES:
        hf_hub_download(REPOSITORY, file.name, revision=REVISION)


@pytest.fixture
def missing_text_encoder(tmp_path_factory, monkeypatch):
    """Hide Hugging Face's cache, and refuse downloads."""
    monkeypatch.setattr(hub_constants, "HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
    monkeypatch.setattr(hub_constants, "HF_HUB_OFFLINE", True)


@pytest.fixture
def hub_server(missing_text_encoder, monkeypatch):
    """Downloads come from a local server. Its files verify, but cannot embed a text."""
    with serve_text_encoder(monkeypatch) as server:
        yield server
