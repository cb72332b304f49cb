import pytest

from desktop.engine.projects.example_store import ExampleStore
from tests.helpers.samples import make_image, save_image


@pytest.fixture
def store(tmp_path):
    (tmp_path / "project").mkdir()
    return ExampleStore(tmp_path / "project")


@pytest.fixture(scope="module")
def source_paths(tmp_path_factory):
    """Four different images, all named `same.png`, in the directories `0` to `3`."""
    directory = tmp_path_factory.mktemp("sources")
    return [
        save_image(make_image(size=(8, 8), seed=seed), directory / str(seed) / "same.png")
        for seed in range(4)
    ]
