import csv
import json
from pathlib import Path

import pytest
from PIL import Image

from desktop.engine.imaging.decoding import read_image
from desktop.engine.inference.boxes import Box
from tests.helpers.color_detector import make_scene
from tests.helpers.samples import save_image, write_color_model

RED_BOX, BLUE_BOX = Box(0.1, 0.2, 0.2, 0.3), Box(0.6, 0.6, 0.25, 0.25)


@pytest.fixture(autouse=True)
def scene_directory(color_detectors, tmp_path):
    save_image(make_scene({RED_BOX: "red", BLUE_BOX: "blue"}), tmp_path / "scenes" / "a.png")
    save_image(make_scene({}), tmp_path / "scenes" / "b.png")
    (tmp_path / "scenes" / "c.jpg").touch()


def read_files(directory):
    paths = filter(Path.is_file, Path(directory).rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def test_jsonl_has_one_line_per_image(run_sortsight):
    result = run_sortsight("detect", "scenes", "--format", "jsonl")

    first, empty, unreadable = map(json.loads, result.stdout.splitlines())
    assert list(first) == ["path", "objects", "error"]
    assert list(first["objects"][0]) == ["box", "status", "label", "confidence", "top"]
    assert {item["label"]: item["box"] for item in first["objects"]} == {
        "red": pytest.approx(RED_BOX, abs=0.01),
        "blue": pytest.approx(BLUE_BOX, abs=0.01),
    }
    assert (empty["objects"], empty["error"]) == ([], None)
    assert (unreadable["objects"], unreadable["error"]) == ([], "The file is empty.")
    assert result.exit_code == 1
    assert "2 objects in 2 images: 2 ok, 0 unsure; 1 unreadable" in result.stderr


def test_csv_has_one_row_per_object_and_escapes_formulas(run_sortsight, tmp_path):
    model_path = write_color_model(tmp_path / "formula.onnx", labels=("=1+1", "green", "blue"))
    result = run_sortsight("detect", "scenes", "--format", "csv", "--model", model_path)

    rows = list(csv.DictReader(result.stdout.lstrip("\ufeff").splitlines()))
    assert [(Path(row["path"]).name, row["status"], row["label"]) for row in rows] == [
        ("a.png", "ok", "'=1+1"),
        ("a.png", "ok", "blue"),
        ("b.png", "none", ""),
        ("c.jpg", "error", ""),
    ]
    assert [float(rows[0][name]) for name in Box._fields] == pytest.approx(RED_BOX, abs=0.01)


def test_table_aligns_paths_and_names_an_image_without_objects(run_sortsight):
    header, *rows = run_sortsight("detect", "scenes").stdout.splitlines()
    assert {row.index("scenes") for row in rows} == {header.index("path")}
    assert rows[0].startswith("red") and rows[2].endswith("(no object found)")


def test_save_mirrors_directories_and_draws_boxes(run_sortsight):
    assert run_sortsight("detect", "photos", "--save", "photos/boxes").exit_code == 0
    assert read_files("photos/boxes").keys() == {"a.png", "b.png", "more/a.png"}
    for name, has_object in (("a.png", True), ("b.png", False)):
        is_changed = read_image(Path("photos/boxes", name)) != read_image(Path("photos", name))
        assert is_changed.any() == has_object
    assert "in 3 images" in run_sortsight("detect", "photos", "--save", "photos/boxes").stderr


def test_save_overwrites_neither_an_original_nor_another_copy(run_sortsight):
    Image.open("photos/a.png").save("photos/a.bmp")
    Image.open("photos/a.png").save("photos/a.tif")
    originals = read_files("photos")

    run_sortsight("detect", "photos", "scenes/a.png", "--save", "photos")

    files = read_files("photos")
    assert originals.items() <= files.items()
    expected = {"a.jpg", "a-2.jpg", "a-2.png", "a-3.png", "b-2.png", "more/a-2.png"}
    assert files.keys() - originals.keys() == expected
