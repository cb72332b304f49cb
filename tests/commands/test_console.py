import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop import console


@given(st.text(st.characters(exclude_categories=())))
def test_escaped_text_is_one_encodable_line(text):
    escaped = console.escape_control_characters(text)
    assert len(escaped.splitlines()) <= 1
    assert b"\x1b" not in escaped.encode()


def test_process_is_configured_before_the_command_runs(monkeypatch):
    calls = []
    monkeypatch.setattr(console, "configure_process", lambda: calls.append("configure"))
    with pytest.raises(SystemExit) as exit_info:
        console.run_command(lambda: calls.append("command"))
    assert (exit_info.value.code, calls) == (0, ["configure", "command"])


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("*.jpg", ["a1.jpg", "a[1].jpg"]),
        ("a[1].*", ["a[1].jpg"]),
        ("a[1].jpg", ["a[1].jpg"]),
        ("a?.jpg", ["a1.jpg"]),
        ("*.gif", ["*.gif"]),
        ("$PATH%PATH%", ["$PATH%PATH%"]),
    ],
)
def test_wildcards_are_expanded_on_windows(monkeypatch, tmp_path, argument, expected):
    monkeypatch.chdir(tmp_path)
    for name in ("a1.jpg", "a[1].jpg", "b.png"):
        (tmp_path / name).touch()
    monkeypatch.setattr(console, "configure_process", lambda: None)
    monkeypatch.setattr(sys, "argv", ["sortsight", "classify", argument])
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(sys, "platform", "win32")
        console.run_command(lambda: None)
    assert sys.argv[2:] == expected


@pytest.mark.parametrize("stream_name", ["stdout", "stderr"])
@pytest.mark.parametrize(
    "command_line",
    [
        "classify photos",
        "classify photos --format csv",
        "sort photos --into out",
        "models garbage",
        "--help",
    ],
)
def test_command_runs_with_a_stream_closed_at_start(
    run_sortsight, monkeypatch, stream_name, command_line
):
    with monkeypatch.context() as patch:
        patch.setattr(sys, stream_name, None)
        result = run_sortsight(*command_line.split())
        getattr(sys, stream_name).close()
    assert result.exit_code == 0
    assert "3 images" not in result.stdout
