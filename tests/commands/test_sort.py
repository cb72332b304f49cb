import time
from pathlib import Path

from desktop.engine.review.corrections import CorrectionStore
from tests.helpers.commands import start_command
from tests.helpers.samples import make_image, save_image

KILL_POLL_INTERVAL_S = 0.001
"""Short, so that the process is killed while most files are still unsorted."""


def test_dry_run_lists_the_targets_of_the_real_sort(run_sortsight):
    dry_run_output = run_sortsight("sort", "photos", "--into", "out", "--dry-run").stdout
    assert not Path("out").exists()
    result = run_sortsight("sort", "photos", "--into", "out")
    assert (result.exit_code, result.stderr) == (0, "3 files copied.\n")
    expected_paths = {Path(line.split(" -> ")[1]) for line in dry_run_output.splitlines()}
    assert set(Path("out").glob("*/*.png")) == expected_paths
    result = run_sortsight("undo", "out")
    assert (result.exit_code, result.stdout) == (0, "3 files taken back.\n")


def test_killed_sort_resumes_when_run_again(run_sortsight, tmp_path):
    for seed in range(150):
        save_image(make_image("green", (24, 24), seed), tmp_path / "many" / str(seed) / "a.png")
    original_files = {path: path.read_bytes() for path in tmp_path.glob("many/*/*")}
    arguments = ("sort", tmp_path / "many", "--into", tmp_path / "out", "--move")
    with start_command(*arguments, "-m", tmp_path / "exported" / "garbage.onnx") as process:
        while process.poll() is None and not (tmp_path / "out" / "green" / "a-3.png").exists():
            time.sleep(KILL_POLL_INTERVAL_S)
        process.kill()
    assert run_sortsight(*arguments).exit_code == 0
    sorted_contents = [path.read_bytes() for path in tmp_path.glob("out/green/*")]
    assert sorted(sorted_contents) == sorted(original_files.values())
    assert run_sortsight("undo", "out").exit_code == 0
    assert {path: path.read_bytes() for path in tmp_path.glob("many/*/*")} == original_files


def test_move_skips_and_names_a_library_and_refuses_it_as_the_source(run_sortsight):
    library = Path("photos/Photos Library.photoslibrary")
    path = save_image(make_image("green"), library / "originals" / "1.png")
    result = run_sortsight("sort", "photos", "--into", "out", "--move")
    assert (result.exit_code, result.stderr.splitlines()) == (
        0,
        [
            f"Skipped: {library}: It is an application's library.",
            "3 files moved, 1 folder skipped.",
        ],
    )
    for source in (library, path.parent):
        result = run_sortsight("sort", source, "--into", "out", "--move")
        assert (result.exit_code, "Copy them instead" in result.stderr) == (2, True)
    assert run_sortsight("sort", library, "--into", "out").stderr == "1 file copied.\n"
    assert path.exists()


def test_move_copies_files_outside_the_source(run_sortsight, tmp_path):
    paths = [save_image(make_image("green"), tmp_path / name / "1.png") for name in "ab"]
    paths.append(tmp_path / "a" / "1.xmp")
    paths[-1].touch()
    Path("photos/shortcut").symlink_to(paths[0].parent)
    Path("photos/link.png").symlink_to(paths[1])
    result = run_sortsight("sort", "photos", "--into", "out", "--move")
    assert result.stderr.endswith("3 files moved, 2 linked files copied, with 1 companion file.\n")
    assert all(path.exists() for path in (*paths, Path("photos/link.png")))


def test_undo_exits_with_1_until_a_deleted_file_is_forgotten(run_sortsight):
    run_sortsight("sort", "photos", "--into", "out", "--move")
    Path("out/red/a.png").unlink()
    for expected_stdout in ("2 files taken back.\n", "0 files taken back.\n"):
        result = run_sortsight("undo", "out")
        assert (result.exit_code, result.stdout) == (1, expected_stdout)
        assert "--forget" in result.stderr
    assert run_sortsight("undo", "out", "--forget").exit_code == 0
    assert list(Path("out").iterdir()) == []


def test_corrected_labels_keep_distinct_directories_across_runs(run_sortsight):
    corrections = CorrectionStore("garbage")
    corrections.set_label([Path("photos/more/a.png")], "M3:nut")
    corrections.set_label([Path("photos/a.png")], "M3?nut")
    whole, part = (
        run_sortsight("sort", source, "--into", "out", "--dry-run").stdout.splitlines()
        for source in ("photos", "photos/more")
    )
    assert len({Path(line.split(" -> ")[1]).parent for line in whole}) == 3
    assert part == whole[-1:]
