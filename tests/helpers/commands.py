"""Running `sortsight` in a subprocess."""

import subprocess
import sys
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]


def start_command(*arguments, python_arguments=("-m", "desktop")):
    """Return a `Popen` with piped standard output and standard error."""
    command = [sys.executable, *python_arguments, *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=REPOSITORY_ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
