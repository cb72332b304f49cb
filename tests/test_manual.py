import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from skimage import data

from desktop.engine import Classifier
from tests.helpers.samples import save_image

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_code_blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert blocks
    return blocks


@pytest.fixture(autouse=True)
def photo_working_directory(tmp_path, monkeypatch):
    save_image(data.chelsea(), tmp_path / "photos" / "cat.png")
    save_image(data.coffee(), tmp_path / "photos" / "cup.png")
    monkeypatch.chdir(tmp_path)


def test_plain_onnxruntime_gets_the_same_probabilities():
    (code,), namespace = read_code_blocks("model-file.md", "python"), {}
    exec(code.replace("exported/", f"{ROOT.as_posix()}/exported/"), namespace)
    expected = dict(zip(namespace["info"]["labels"], namespace["probabilities"], strict=True))
    for guess in Classifier.open("garbage").classify("photos/cup.png").top:
        assert expected[guess.label] == pytest.approx(guess.confidence, abs=1e-5)


def test_python_examples_classify_the_cat(capsys):
    for code in read_code_blocks("python.md", "python"):
        exec(code, {})
        assert capsys.readouterr().out.startswith("cat")


def test_command_examples_run():
    stdout = ""
    for line in "".join(read_code_blocks("commands.md", "sh")).splitlines():
        command = [sys.executable, "-m", "desktop", *shlex.split(line.partition(">")[0])[1:]]
        stdout += subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert '"label": "cat"' in stdout and "2 files taken back" in stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_and_anchors_exist(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
