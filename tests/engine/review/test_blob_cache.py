from contextlib import closing

from desktop.engine.review.blob_cache import BlobCache


def test_entries_persist_and_the_oldest_are_evicted_at_the_size_bound(tmp_path):
    path, keys = tmp_path / "cache.sqlite", [bytes([index]) for index in range(200)]
    with closing(BlobCache(path, max_bytes=1_000_000)) as cache:
        for key in keys:
            cache.write_values({key: key * 18_000})
    with closing(BlobCache(path)) as cache:
        values = cache.read_values(keys)
    assert len(values) >= 20
    assert values == {key: key * 18_000 for key in keys[-len(values) :]}
    assert path.stat().st_size <= 1_000_000


def test_corrupt_file_is_replaced(tmp_path):
    (tmp_path / "cache.sqlite").write_bytes(b"corrupt" * 1000)
    with closing(BlobCache(tmp_path / "cache.sqlite")) as cache:
        assert cache.read_values([b"a"]) == {}
        cache.write_values({b"a": b"1"})
        assert cache.read_values([b"a", b"b"]) == {b"a": b"1"}


def test_unwritable_directory_is_a_cache_miss(tmp_path):
    (tmp_path / "file").touch()
    with closing(BlobCache(tmp_path / "file" / "cache.sqlite")) as cache:
        cache.write_values({b"a": b"1"})
        assert cache.read_values([b"a"]) == {}
