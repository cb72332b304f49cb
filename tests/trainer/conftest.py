import pytest
import torch

from tests.helpers.samples import COLORS, make_image, save_image
from tests.helpers.training import BLUE_LABEL, requires_cuda


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    """The trainer writes to ./runs and ./exported."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=requires_cuda)])
def device(request):
    return torch.device(request.param)


@pytest.fixture(scope="session")
def color_dataset(tmp_path_factory):
    """Three class directories of 24 images each."""
    directory = tmp_path_factory.mktemp("colors")
    for color in COLORS:
        label = BLUE_LABEL if color == "blue" else color
        for seed in range(24):
            save_image(make_image(color, seed=seed), directory / label / f"{seed}.png")
    return directory
