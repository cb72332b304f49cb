from desktop.engine.review.corrections import CorrectionStore
from tests.helpers.samples import make_image, save_image


def test_correction_is_keyed_by_content_not_by_path(tmp_path):
    path = save_image(make_image("red"), tmp_path / "a.bmp")
    CorrectionStore("colors").set_label([path], "pink")
    moved_path = path.rename(tmp_path / "b.bmp")
    save_image(make_image("red", seed=1), path)
    corrections = CorrectionStore("colors")
    assert (corrections.get_label(path), corrections.get_label(moved_path)) == (None, "pink")


def test_correction_applies_to_other_models_only_if_they_have_the_label(tmp_path):
    path = save_image(make_image("red"), tmp_path / "a.png")
    CorrectionStore("garbage").set_label([path], "glass")
    assert CorrectionStore("garbage-fast", ["glass"]).get_label(path) == "glass"
    assert CorrectionStore("pets", ["cat", "dog"]).get_label(path) is None


def test_undo_skips_corrections_that_the_current_model_does_not_show(tmp_path):
    paths = [save_image(make_image(seed=seed), tmp_path / f"{seed}.png") for seed in range(2)]
    corrections = CorrectionStore("garbage", ["glass", "metal"])
    corrections.set_label(paths[:1], "glass")
    corrections.set_label(paths[1:], "metal")
    corrections.set_model("mine", ["glass", "cans"])
    assert corrections.get_known_labels(map(str, paths)) == ["glass", None]
    assert (corrections.undo_correction(), corrections.can_undo) == (paths[:1], False)
    corrections.set_model("garbage", ["glass", "metal"])
    assert list(map(corrections.get_label, paths)) == [None, "metal"]
    assert corrections.undo_correction() == paths[1:]


def test_removal_also_applies_to_the_model_that_made_the_correction(tmp_path):
    path = save_image(make_image("red"), tmp_path / "a.png")
    CorrectionStore("garbage").set_label([path], "food")
    corrections = CorrectionStore("my-garbage", ["food"])
    corrections.set_label([path], None)
    assert CorrectionStore("garbage").get_label(path) is None
    assert corrections.undo_correction() == [path]
    assert CorrectionStore("garbage").get_label(path) == corrections.get_label(path) == "food"
