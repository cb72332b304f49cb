import numpy as np
import pytest

from tests.helpers.samples import make_image, save_image
from tests.helpers.training import create_color_run
from trainer.data.batches import BatchLoader


@pytest.mark.parametrize("should_oversample", [True, False])
def test_logit_offsets_match_sampled_class_frequencies(tmp_path, monkeypatch, should_oversample):
    monkeypatch.chdir(tmp_path)
    for split, color, count in [
        ("train", "blue", 8),
        ("train", "red", 32),
        ("val", "red", 2),
        ("val", "blue", 2),
    ]:
        for index in range(count):
            image = make_image(color, seed=count + index)
            save_image(image, tmp_path / "data" / split / color / f"{index}.png")
    run, _ = create_color_run(tmp_path / "data", oversample_minority_classes=should_oversample)
    loader = BatchLoader(run, tmp_path / "cache")
    # Blue is repeated twice, which leaves it half as frequent as red.
    assert np.exp(loader.logit_offsets) == pytest.approx([0.5 if should_oversample else 1, 1])
