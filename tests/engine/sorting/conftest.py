import pytest

from tests.helpers.sorting import write_files


@pytest.fixture
def source_directory(tmp_path):
    return write_files(tmp_path / "in", {"a/x.jpg": "cat", "b/x.jpg": "cat", "y.jpg": "dog"})


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"
