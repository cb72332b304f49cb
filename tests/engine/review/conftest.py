import pytest

from desktop.engine import Classifier
from desktop.engine.review.prediction_table import PredictionTable
from tests.helpers.samples import UNKNOWN_COLOR, make_image, save_image


@pytest.fixture(scope="module")
def classifier(color_model):
    return Classifier.open(color_model)


@pytest.fixture
def build_table(classifier, tmp_path):
    """Classifies five files: one unsure, two correct, one misclassified and one unreadable."""
    colors_by_name = {
        "=Été.png": UNKNOWN_COLOR,
        "Green/a.png": "green",
        "red/b.png": "red",
        "red/more/c.png": "blue",
    }
    for seed, (name, color) in enumerate(colors_by_name.items()):
        save_image(make_image(color, seed=seed), tmp_path / name)
    (tmp_path / "red" / "more" / "d.png").touch()

    def classify_directory():
        table = PredictionTable(classifier, tmp_path)
        for result in classifier.classify_paths(tmp_path):
            table.add_result(result)
        return table

    return classify_directory


@pytest.fixture
def table(build_table):
    return build_table()
