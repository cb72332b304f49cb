"""Formatting trainer command lines that the user can paste into a shell."""

import shlex


def format_trainer_command(*arguments: str) -> str:
    return shlex.join(["python", "-m", "trainer", *arguments])
