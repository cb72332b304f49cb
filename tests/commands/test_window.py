"""Opening the window from the command line, and running without Qt."""

import json
from pathlib import Path

import pytest

from desktop.ui import app
from tests.helpers.commands import start_command
from tests.helpers.samples import make_image, save_image
from tests.helpers.scenes import make_item_sequence

WITHOUT_PYSIDE = "import sys; sys.modules['PySide6'] = None; import desktop.__main__"
"""A None entry makes `import PySide6` fail and `find_spec` return None, as if not installed."""
MISSING_LIBRARY_MESSAGE = "libEGL.so.1: cannot open shared object file: No such file or directory"


def run_subprocess(*arguments, python_arguments=("-c", WITHOUT_PYSIDE)):
    with start_command(*arguments, python_arguments=python_arguments) as process:
        stdout, stderr = process.communicate()
    return process.returncode, stdout.decode(), stderr.decode()


def test_window_is_the_default_command(run_sortsight, monkeypatch):
    calls = []
    monkeypatch.setattr(app, "run_application", lambda *arguments: calls.append(arguments) or 0)
    for arguments in ((), ("photos", "--model", "pets"), ("--camera", "0")):
        assert run_sortsight(*arguments).exit_code == 0
    assert calls == [(None,) * 4, (Path("photos"), None, "pets", None), (None, "0", None, None)]


def test_missing_pyside_is_a_one_line_error():
    exit_code, stdout, stderr = run_subprocess()
    (line,) = stderr.splitlines()
    assert (exit_code, stdout) == (1, "")
    assert line.startswith("Error: ") and "PySide6" in line and "not installed" in line


def test_missing_system_library_is_a_one_line_error(tmp_path, monkeypatch):
    package_directory = tmp_path / "PySide6"
    package_directory.mkdir()
    (package_directory / "__init__.py").touch()
    for module in ("QtCore", "QtGui", "QtWidgets"):
        source = f"raise ImportError({MISSING_LIBRARY_MESSAGE!r})"
        (package_directory / f"{module}.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    exit_code, stdout, stderr = run_subprocess(python_arguments=("-m", "desktop"))
    (line,) = stderr.splitlines()
    assert (exit_code, stdout) == (1, "")
    assert MISSING_LIBRARY_MESSAGE in line and "apt install libegl1" in line


@pytest.mark.parametrize(
    ("command_line", "expected_text"),
    [("--help", "classify"), ("window --help", "--camera"), ("models", "garbage")],
)
def test_help_and_models_run_without_pyside(command_line, expected_text):
    exit_code, stdout, stderr = run_subprocess(*command_line.split())
    assert (exit_code, stderr) == (0, "")
    assert expected_text in stdout


def test_image_commands_run_without_pyside(tmp_path):
    example_directory, output_directory = tmp_path / "examples", tmp_path / "sorted"
    model_path = tmp_path / "taught.onnx"
    for color in ("red", "blue"):
        for seed in range(3):
            save_image(make_image(color, seed=seed), example_directory / color / f"{seed}.png")
    for arguments, expected_text in (
        (("teach", example_directory, "--out", model_path), "Wrote"),
        (("classify", example_directory, "-m", model_path), "6 images"),
        (("sort", example_directory, "--into", output_directory, "-m", model_path), "6 files"),
        (("undo", output_directory), "6 files taken back"),
    ):
        exit_code, stdout, stderr = run_subprocess(*arguments)
        assert exit_code == 0, stderr
        assert expected_text in stdout + stderr


def test_watch_runs_without_pyside(color_model, tmp_path):
    video_path = make_item_sequence(["red"]).save(tmp_path / "items.avi")
    exit_code, stdout, stderr = run_subprocess("watch", video_path, "-m", color_model)
    assert exit_code == 0, stderr
    assert json.loads(stdout)["label"] == "red"
