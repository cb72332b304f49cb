import os
from itertools import chain

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from desktop.engine import Classifier
from desktop.engine.common.user_directories import get_cache_directory
from desktop.engine.inference.boxes import Box
from desktop.engine.review.cached_classifier import CachedClassifier
from tests.helpers.color_detector import make_scene
from tests.helpers.samples import COLORS, UNKNOWN_COLOR, make_image, save_image
from tests.helpers.split_models import record_encoder_runs, write_split_model

pytestmark = pytest.mark.usefixtures("color_detectors")

ALL_COLORS = COLORS | {"yellow": UNKNOWN_COLOR}
SMALL_BOX, LARGE_BOX = Box(0.1, 0.1, 0.15, 0.2), Box(0.1, 0.1, 0.7, 0.7)


@pytest.fixture
def paths(tmp_path):
    scenes = [
        {},
        *({box: color} for box in (SMALL_BOX, LARGE_BOX) for color in ALL_COLORS.values()),
    ]
    return [
        save_image(make_scene(scene), tmp_path / "images" / f"{index}.png")
        for index, scene in enumerate(scenes)
    ]


def open_cached(path, *arguments, **options):
    return CachedClassifier(Classifier.open(write_split_model(path, *arguments, **options)))


def read_cached_results(cached, paths):
    return list(chain.from_iterable(cached.read_cached_results(paths)))


def assert_results_equal_classify(results, cached, paths):
    for result, path in zip(results, paths, strict=True):
        expected = cached.classifier.classify(path)
        assert (result.path, result.status, result.label, result.empty, result.error) == (
            path, expected.status, expected.label, expected.empty, expected.error,
        )  # fmt: skip
        assert result.confidence == pytest.approx(expected.confidence, abs=1e-5)
        assert result.familiarity == pytest.approx(expected.familiarity, abs=1e-5)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(list(ALL_COLORS)), min_size=2, unique=True),
    st.sampled_from(["never", "if_unsure", "always"]),
    st.sampled_from([1.0, 2.0]),
)
def test_results_equal_classify_whatever_was_cached_before(tmp_path, paths, labels, policy, gain):
    colors_by_label = {label: ALL_COLORS[label] for label in labels}
    cached = open_cached(tmp_path / "a.onnx", colors_by_label, crop_policy=policy, gain=gain)
    assert_results_equal_classify(cached.classify_files(paths), cached, paths)
    assert_results_equal_classify(read_cached_results(cached, paths), cached, paths)


def test_new_head_encodes_only_the_views_that_are_missing(tmp_path, paths, monkeypatch):
    list(open_cached(tmp_path / "a.onnx").classify_files(paths))
    encoder_runs = record_encoder_runs(monkeypatch)

    results = list(open_cached(tmp_path / "b.onnx", ALL_COLORS).classify_files(paths))
    assert [result.label for result in results[5:]] == list(ALL_COLORS)
    assert encoder_runs == []

    cropping = open_cached(tmp_path / "c.onnx", ALL_COLORS, crop_policy="always")
    assert [result.label for result in cropping.classify_files(paths)][1:5] == list(ALL_COLORS)
    assert len(encoder_runs) == 4, "one crop per small object"


def test_another_encoder_shares_no_features(tmp_path, paths):
    list(open_cached(tmp_path / "a.onnx").classify_files(paths))
    assert not any(read_cached_results(open_cached(tmp_path / "b.onnx", gain=2.0), paths))


def test_file_changed_with_the_same_size_and_modification_time_is_read_again(tmp_path):
    cached, path = (
        open_cached(tmp_path / "a.onnx"),
        save_image(make_image("red"), tmp_path / "a.bmp"),
    )
    stat = path.stat()
    assert [result.label for result in cached.classify_files([path])] == ["red"]
    while path.stat().st_ctime_ns == stat.st_ctime_ns:
        os.utime(save_image(make_image("blue"), path), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert [result.label for result in cached.classify_files([path])] == ["blue"]


def test_unreadable_files_are_errors_and_have_no_features(tmp_path):
    cached, paths = open_cached(tmp_path / "a.onnx"), [tmp_path / "a.png", tmp_path / "missing.png"]
    paths[0].touch()
    assert_results_equal_classify(cached.classify_files(paths), cached, paths)
    assert list(cached.extract_features(paths)) == [None, None]


def test_model_file_replaced_after_loading_does_not_change_the_results(tmp_path, paths):
    cached = open_cached(tmp_path / "a.onnx")
    replacement = open_cached(tmp_path / "a.onnx", ALL_COLORS, gain=2.0)
    for classifier in (cached, replacement, cached):
        assert_results_equal_classify(classifier.classify_files(paths), classifier, paths)


def test_model_without_features_writes_no_cache(classifier, paths):
    cached = CachedClassifier(classifier)
    assert list(cached.classify_files(paths)) == list(classifier.classify_paths(paths))
    assert not get_cache_directory().exists()


def test_bundled_head_gives_the_results_of_classify(paths):
    cached = CachedClassifier(Classifier.open("garbage-fast"))
    list(cached.classify_files(paths))
    assert_results_equal_classify(read_cached_results(cached, paths), cached, paths)
