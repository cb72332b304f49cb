import shutil
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.common.errors import DataError
from desktop.engine.learning.synthetic_scenes import generate_clutter
from tests.helpers.datasets import write_zip
from tests.helpers.samples import save_image
from trainer.data.splits import make_splits, sample_whole_groups


def write_class_directory(directory, group_count, group_size=1, seed=0):
    """Write groups of near-duplicates, named `<group index>-<member index>.png`."""
    rng = np.random.default_rng([seed, *directory.name.encode()])
    for group_index in range(group_count):
        scene = generate_clutter(rng, 66)
        for member_index in range(group_size):
            shifted = scene[:64, member_index % 2 :][:, :64]
            save_image(shifted, directory / f"{group_index}-{member_index}.png")


def test_sampled_splits_are_seeded_stratified_and_keep_near_duplicates_together(tmp_path):
    write_class_directory(tmp_path / "many", 30, group_size=3)
    write_class_directory(tmp_path / "few", 6)
    splits = make_splits([tmp_path], seed=1)
    assert splits == make_splits([tmp_path], seed=1) != make_splits([tmp_path], seed=2)
    assert Counter((example.label, example.split) for example in splits.examples) == {
        ("many", "train"): 69,
        ("many", "val"): 9,
        ("many", "test"): 12,
        ("few", "train"): 4,
        ("few", "val"): 1,
        ("few", "test"): 1,
    }
    splits_by_group = defaultdict(set)
    for example in splits.examples:
        splits_by_group[example.label, example.path.name.split("-")[0]].add(example.split)
    assert all(len(group_splits) == 1 for group_splits in splits_by_group.values())


def test_existing_splits_are_kept_and_missing_class_does_not_shift_indices(tmp_path):
    for label in "abc":
        write_class_directory(tmp_path / "train" / label, 6)
    for label in "bcz":
        write_class_directory(tmp_path / "val" / label, 2, seed=1)
    splits = make_splits([tmp_path], seed=0)
    assert splits.get_class_indices(splits.get_examples("val")).tolist() == [1, 1, 2, 2]
    assert (len(splits.get_examples("train")), splits.get_examples("test")) == (18, [])
    assert splits.warnings == ("z has no training images, so it is excluded.",)


def test_unreadable_images_and_duplicates_across_splits_are_reported(tmp_path):
    for label in "ab":
        write_class_directory(tmp_path / "train" / label, 6)
        write_class_directory(tmp_path / "test" / label, 2, seed=1)
    (tmp_path / "train/a/empty.jpg").touch()
    png_content = (tmp_path / "train/a/0-0.png").read_bytes()
    (tmp_path / "train/a/truncated.png").write_bytes(png_content[:300])
    shutil.copy(tmp_path / "train/b/3-0.png", tmp_path / "test/b/copy.png")
    splits = make_splits([tmp_path], seed=0)
    assert len(splits.examples) == 17
    empty_warning, truncated_warning, duplicate_warning = splits.warnings
    assert "truncated.png" in truncated_warning and "empty.jpg" in empty_warning
    assert "1 image of test also in train" in duplicate_warning and "copy.png" in duplicate_warning


def test_class_of_only_near_duplicates_is_split_with_warning(tmp_path):
    write_class_directory(tmp_path / "burst", 1, group_size=10)
    write_class_directory(tmp_path / "distinct", 10)
    splits = make_splits([tmp_path], seed=0)
    for split in ("train", "val"):
        assert {example.label for example in splits.get_examples(split)} == {"burst", "distinct"}
    assert "burst are near-duplicates" in splits.warnings[0]


def test_directory_with_only_test_split_is_rejected(tmp_path):
    write_class_directory(tmp_path / "test" / "a", 6)
    write_class_directory(tmp_path / "test" / "b", 6)
    with pytest.raises(DataError, match="no training images"):
        make_splits([tmp_path], seed=0)


@given(st.lists(st.integers(0, 8), min_size=1, max_size=60), st.floats(0, 0.3), st.integers(0, 9))
def test_sampling_selects_whole_groups_and_never_all(group_ids, fraction, seed):
    group_ids, indices = np.array(group_ids), np.arange(len(group_ids))
    rng = np.random.default_rng(seed)
    selected = sample_whole_groups(group_ids, indices, fraction * len(indices), rng)
    remaining = np.setdiff1d(indices, selected)
    assert len(remaining) and not set(group_ids[selected]) & set(group_ids[remaining])
    assert bool(len(selected)) == (len(set(group_ids)) > 1)


def test_zip_file_is_read_and_conflicts_and_exclusions_are_reported(tmp_path, capsys):
    for label in ("a", "b", "unsure"):
        write_class_directory(tmp_path / "set" / label, 5)
    shutil.copy(tmp_path / "set" / "a" / "0-0.png", tmp_path / "set" / "b" / "copy.png")
    splits = make_splits([write_zip(tmp_path / "set.zip", tmp_path / "set")], seed=0)
    assert "Found 2 classes: a (5), b (6)." in capsys.readouterr().err
    exclusion, conflict = splits.warnings
    assert "5 images in unsure" in exclusion
    assert "0-0.png (a)" in conflict and "copy.png (b)" in conflict
