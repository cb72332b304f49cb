import pytest

from desktop.engine import Classifier


@pytest.fixture(scope="session")
def classifier(color_model):
    return Classifier.open(color_model)
