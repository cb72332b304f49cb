from pathlib import Path

from desktop.engine.inference import catalog


def test_corrupt_model_does_not_prevent_listing(run_sortsight, monkeypatch):
    monkeypatch.setattr(catalog, "get_bundled_directory", catalog.get_taught_directory)
    Path("exported/broken.onnx").write_text("no model")
    exit_code, stdout, _ = run_sortsight("models")
    assert exit_code == 0
    assert "red, green, blue" in stdout and "broken.onnx is corrupt" in stdout


def test_named_model_prints_its_card(run_sortsight):
    lines = run_sortsight("models", "garbage").stdout.splitlines()
    assert "description  Red, green or blue" in lines
    assert "accuracy     100.0% test" in lines
