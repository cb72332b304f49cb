import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine import SortsightError
from desktop.engine.common.jsonl import append_record, read_records


class Header(msgspec.Struct):
    directory: str = msgspec.field(name="folder")


class Entry(msgspec.Struct):
    path: str
    size_bytes: int


def test_record_is_written_with_version_and_stored_keys(tmp_path):
    append_record(tmp_path / "log", Header("é"))
    assert (tmp_path / "log").read_bytes() == b'\n{"format": 1, "folder": "\\u00e9"}'


def test_required_keys_select_the_schema(tmp_path):
    records = [Header("photos"), Entry("undecodable \udcff.jpg", 1)]
    for record in records:
        append_record(tmp_path / "log", record)
    assert list(read_records(tmp_path / "log", Header, Entry)) == records


@given(truncated_byte_count=st.integers(1, 40))
def test_truncated_record_is_skipped(tmp_path_factory, truncated_byte_count):
    path = tmp_path_factory.mktemp("jsonl") / "log"
    append_record(path, Entry("a", 1))
    append_record(path, Entry("b", 2))
    path.write_bytes(path.read_bytes()[:-truncated_byte_count])
    append_record(path, Entry("c", 3))
    assert list(read_records(path, Entry)) == [Entry("a", 1), Entry("c", 3)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"format": 1, "path": "a", "size_bytes": "x"}', "line 1: `size_bytes` must be .*got 'x'"),
        ('{"format": 1, "path": "a"}', "line 1: .*missing required field `size_bytes`"),
        ("plain text", r"is corrupt \(line 1\)"),
        ('{"format": 2}', "format 2, from a newer Sortsight"),
    ],
)
def test_invalid_record_error_names_the_cause(tmp_path, line, message):
    (tmp_path / "log").write_text(line)
    with pytest.raises(SortsightError, match=message):
        list(read_records(tmp_path / "log", Header, Entry))
