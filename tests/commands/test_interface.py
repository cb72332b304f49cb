"""The public names of commands, options and arguments, and the errors for invalid usage."""

import pytest
import typer

from desktop.commands import build_app

MODEL = ("--model", "-m")
STRICTNESS = ("--strictness",)
NORMALIZATION = ("--normalisation", "--normalization")
RESIZE = ("--resize",)
RELEASED_COMMANDS = {
    "window": (["path"], {("--camera",), MODEL, STRICTNESS}),
    "classify": (["paths"], {MODEL, ("--format",), STRICTNESS, NORMALIZATION, RESIZE}),
    "detect": (
        ["paths"],
        {MODEL, ("--detector",), ("--format",), ("--save",), STRICTNESS, NORMALIZATION, RESIZE},
    ),
    "sort": (
        ["folder"],
        {("--into",), MODEL, ("--move",), ("--dry-run",), STRICTNESS, NORMALIZATION, RESIZE},
    ),
    "undo": (["folder"], {("--forget",), ("--source",)}),
    "teach": (
        ["[DIR]"],
        {
            ("--out",),
            ("--base",),
            ("--labels",),
            ("--kind",),
            ("--mode",),
            ("--gestures",),
            ("--download",),
            ("--text-encoder",),
        },
    ),
    "watch": (
        ["source"],
        {
            MODEL,
            ("--roi",),
            ("--config",),
            ("--mode",),
            ("--detector",),
            ("--save",),
            STRICTNESS,
            NORMALIZATION,
            RESIZE,
        },
    ),
    "models": (["model"], {NORMALIZATION, RESIZE}),
}
"""By command: the arguments in order, and each option's aliases. Users' scripts depend on these."""


def test_command_option_and_argument_names_are_unchanged():
    actual = {}
    for name, command in typer.main.get_command(build_app()).commands.items():
        arguments = [param for param in command.params if param.param_type_name == "argument"]
        options = [param for param in command.params if param.param_type_name == "option"]
        actual[name] = (
            [argument.metavar for argument in arguments],
            {(*option.opts, *option.secondary_opts) for option in options},
        )
    assert actual == RELEASED_COMMANDS


@pytest.mark.parametrize("help_option", ["-h", "--help"])
def test_help_lists_all_commands(run_sortsight, help_option):
    stdout = run_sortsight(help_option).stdout
    assert all(f"\n  {name} " in stdout for name in RELEASED_COMMANDS)


def test_version_is_printed(run_sortsight):
    assert run_sortsight("--version").stdout.startswith("sortsight 0.")


@pytest.mark.parametrize(
    ("command_line", "expected_exit_code", "expected_message"),
    [
        ("classify exported", 1, "no images in exported"),
        ("classify photos --model nope", 1, "no model named nope"),
        ("classify photos --model photos/a.png", 1, "not an ONNX model"),
        ("classify photos --strictness 2", 2, "--strictness"),
        ("classify photos --strictness nan", 2, "trictness"),
        ("classify", 2, "Missing argument"),
        ("detect exported", 1, "no images in exported"),
        ("detect photos --detector nope", 1, "no detector named nope"),
        ("detect photos --detector garbage", 1, "a classifier, not a detector"),
        ("detect photos --save photos/a.png", 2, "is a file"),
        ("teach photos --out a.onnx --mode faces", 2, "'items', 'gestures', 'scene'"),
        ("teach photos --out a.onnx --mode scene --gestures", 2, "contradicts --mode scene"),
        ("clasify photos", 2, "no command, file or directory named clasify"),
        ("photos --camera 0", 2, "PATH and --camera are mutually exclusive"),
        ("sort nowhere --into out", 2, "nowhere"),
        ("sort photos --into photos/a.png/out", 1, "cannot be written to"),
        ("undo photos", 1, "no sort to undo"),
    ],
)
def test_invalid_usage_prints_an_error(
    run_sortsight, command_line, expected_exit_code, expected_message
):
    result = run_sortsight(*command_line.split())
    assert (result.exit_code, result.stdout) == (expected_exit_code, "")
    assert expected_message in result.stderr
