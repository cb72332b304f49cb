import sys
from typing import NamedTuple

import pytest

from desktop.commands import main
from tests.helpers.samples import make_image, save_image, write_color_model


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


@pytest.fixture
def run_sortsight(monkeypatch, capsys, tmp_path):
    """Run a command in this process, in a directory with photos and a default color model."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "exported").mkdir(exist_ok=True)
    write_color_model(tmp_path / "exported" / "garbage.onnx")
    for name, color in {"a.png": "red", "b.png": None, "more/a.png": "blue"}.items():
        save_image(make_image(color), tmp_path / "photos" / name)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["sortsight", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    return run_command
