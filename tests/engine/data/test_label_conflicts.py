import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from desktop.engine.data.datasets import read_dataset
from desktop.engine.data.label_conflicts import report_label_conflicts
from desktop.engine.data.near_duplicates import compute_fingerprint, find_nearest_in_other_class
from desktop.engine.imaging.decoding import read_image
from tests.helpers.samples import save_image


def report_conflicts(directory):
    examples = read_dataset([directory]).examples
    fingerprints = np.stack([compute_fingerprint(read_image(e.path)) for e in examples])
    return report_label_conflicts(examples, fingerprints)


@pytest.mark.parametrize(("name", "side_px"), [("1.png", 512), ("1.jpg", 512), ("1.jpg", 301)])
def test_copy_in_another_class_is_named(tmp_path, name, side_px):
    original = save_image(data.astronaut(), tmp_path / "a" / "1.png")
    save_image(data.coffee(), tmp_path / "b" / "2.png")
    save_image(data.coffee(), tmp_path / "b" / "3.png")
    copy = save_image(
        np.array(Image.open(original).resize((side_px, side_px))), tmp_path / "b" / name
    )
    (warning,) = report_conflicts(tmp_path)
    assert "1 image in two classes" in warning
    assert f"{original} (a) = {copy} (b)" in warning


def test_small_defect_under_fixed_camera_is_no_conflict(tmp_path):
    image = data.astronaut().copy()
    save_image(image, tmp_path / "good" / "1.png")
    image[40:50, 350:360] = 0
    save_image(image, tmp_path / "defective" / "1.png")
    assert report_conflicts(tmp_path) == []


@given(st.integers(0, 999), st.integers(0, 300))
def test_windowed_search_equals_exhaustive_search(seed, count):
    rng = np.random.default_rng(seed)
    points, class_indices = rng.random((count, 3)), rng.integers(3, size=count)
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    distances[class_indices[:, None] == class_indices] = np.inf
    expected = {
        tuple(sorted((index, row.argmin())))
        for index, row in enumerate(distances)
        if row.min() < 0.1
    }
    assert set(find_nearest_in_other_class(points, class_indices, 0.1)) == expected
