import pytest

from desktop.engine.common.staged_file import StagedFile


@pytest.mark.parametrize(("should_commit", "expected"), [(True, b"new"), (False, b"old")])
def test_only_commit_replaces_file_and_no_temporary_file_remains(tmp_path, should_commit, expected):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"old")
    staged_file = StagedFile(path, b"new")
    if should_commit:
        staged_file.commit()
    del staged_file
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], expected)
