import numpy as np
import pytest

from desktop.engine import Classifier
from desktop.engine.common.errors import Cancelled
from desktop.engine.inference.saliency import (
    STRIDE_CELLS_BY_KIND,
    compute_occlusion_saliency,
    overlay_saliency,
)
from tests.helpers.samples import COLORS, make_image


@pytest.fixture(scope="module")
def classifier(color_model):
    return Classifier.open(color_model)


@pytest.mark.parametrize(("top", "left"), [(0, 0), (80, 120), (30, 70)])
@pytest.mark.parametrize("stride_cells", [1, 2])
def test_saliency_peaks_on_object(classifier, top, left, stride_cells, monkeypatch):
    monkeypatch.setitem(STRIDE_CELLS_BY_KIND, classifier.info.card.kind, stride_cells)
    image = make_image()
    image[top : top + 40, left : left + 40] = COLORS["red"]
    saliency = compute_occlusion_saliency(classifier, image)
    row, column = np.unravel_index(saliency.argmax(), saliency.shape)
    assert tuple(image[row, column]) == COLORS["red"]
    assert saliency[top : top + 40, left : left + 40].mean() > 3 * saliency.mean()
    assert overlay_saliency(image, saliency).shape == image.shape


def test_saliency_is_specific_to_requested_label(classifier):
    image = make_image()
    image[40:80, :40], image[40:80, 120:] = COLORS["red"], COLORS["blue"]
    assert compute_occlusion_saliency(classifier, image, "red").mean(axis=0).argmax() < 40
    assert compute_occlusion_saliency(classifier, image, "blue").mean(axis=0).argmax() >= 120


def test_progress_callback_cancels_saliency(classifier):
    def raise_cancelled(completed_count, total_count):
        raise Cancelled

    with pytest.raises(Cancelled):
        compute_occlusion_saliency(classifier, make_image("red"), on_progress=raise_cancelled)
