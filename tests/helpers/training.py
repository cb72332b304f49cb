"""Running the trainer's commands and creating small runs."""

import copy
import sys

import pytest
import torch
from typer.testing import CliRunner

from trainer import jobs
from trainer.commands import app
from trainer.tasks.catalog import load_task
from trainer.tasks.recipes import Kind
from trainer.training.run_options import RunOptions

CPU = torch.device("cpu")
MARKUP_LABEL = "<b>blue&"
BLUE_LABEL = "blue" if sys.platform == "win32" else MARKUP_LABEL
requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA device")


def invoke_trainer(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def create_color_run(data_directory, kind=Kind.CLASSIC, **recipe_overrides):
    """Return a new run of the task `colors`, and the task."""
    task = load_task("colors")
    task.recipes[kind] = copy.replace(task.recipes[kind], **recipe_overrides)
    return jobs.create_run(task, kind, RunOptions([data_directory])), task
