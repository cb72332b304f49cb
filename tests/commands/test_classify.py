import csv
import io
import json
import sys
from pathlib import Path

from desktop.engine.review.corrections import CorrectionStore
from tests.helpers.commands import start_command
from tests.helpers.samples import make_image, save_image


def test_jsonl_has_one_record_per_image_and_errors_exit_with_1(run_sortsight):
    exit_code, stdout, stderr = run_sortsight("classify", "photos", "gone.jpg", "--format", "jsonl")
    records = [json.loads(line) for line in stdout.splitlines()]
    expected_keys = ["path", "status", "label", "confidence", "top", "error"]
    assert [list(record) for record in records] == [expected_keys] * 4
    assert [(record["status"], record["label"], len(record["top"])) for record in records] == [
        ("ok", "red", 3),
        ("unsure", None, 3),
        ("ok", "blue", 3),
        ("error", None, 0),
    ]
    assert (exit_code, records[3]["error"]) == (1, "There is no such file or folder.")
    assert "4 images: 2 ok, 1 unsure, 1 unreadable (garbage on CPU)" in stderr


def test_file_names_are_escaped_in_table_and_csv(run_sortsight):
    name = "=[red]x.png" if sys.platform == "win32" else "=[red]\x1b[2J\n.png"
    save_image(make_image("green"), Path(name))
    exit_code, table, _ = run_sortsight("classify", name)
    assert (exit_code, len(table.splitlines())) == (0, 2)
    assert "=[red]" in table and "\x1b" not in table
    csv_text = run_sortsight("classify", name, "--format", "csv").stdout.removeprefix("\ufeff")
    (row,) = csv.DictReader(io.StringIO(csv_text))
    assert (row["path"], row["label"]) == (f"'{name}", "green")


def test_broken_pipe_exits_silently(color_model, tmp_path):
    path = save_image(make_image("red"), tmp_path / "a.jpg")
    for index in range(600):
        (tmp_path / f"{index}.jpg").hardlink_to(path)
    with start_command("classify", tmp_path, "-m", color_model, "--format", "jsonl") as process:
        assert json.loads(process.stdout.readline())["label"] == "red"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_slow_libraries_are_not_imported(color_model, tmp_path):
    path = save_image(make_image("red"), tmp_path / "a.jpg")
    arguments = ("classify", path, "-m", color_model, "--format", "jsonl")
    python_arguments = ("-X", "importtime", "-m", "desktop")
    with start_command(*arguments, python_arguments=python_arguments) as process:
        modules = {line.split()[-1] for line in process.communicate()[1].decode().splitlines()}
    assert process.returncode == 0
    assert "onnxruntime" in modules
    assert not modules & {"torch", "PySide6", "onnx", "pillow_heif", "paho", "rich"}


def test_every_format_marks_the_correction_of_identical_files(run_sortsight):
    Path("photos/b.png").copy("photos/c.png")
    CorrectionStore("garbage").set_label([Path("photos/b.png")], "pink")
    table, csv_text, jsonl = (
        run_sortsight("classify", "photos/c.png", "--format", name)
        for name in ("table", "csv", "jsonl")
    )
    assert table.stdout.split()[-3:] == ["pink", str(Path("photos/c.png")), "(corrected)"]
    assert "1 ok, 0 unsure" in table.stderr
    (row,) = csv.DictReader(csv_text.stdout.splitlines())
    assert (row["status"], row["label"], row["corrected"]) == ("ok", "pink", "yes")
    record = json.loads(jsonl.stdout)
    assert (record["status"], record["label"], record["corrected"]) == ("ok", "pink", True)
