"""Sorting without a model: text files with image names, each labeled by its content."""

import os
from collections import Counter

from desktop.engine import Guess, Result, Status
from desktop.engine.sorting.companions import parse_file_name
from desktop.engine.sorting.journal import JOURNAL_DIRECTORY
from desktop.engine.sorting.sorter import sort_results


def write_files(directory, contents_by_name):
    """Each file gets a distinct modification time."""
    directory.mkdir(parents=True, exist_ok=True)
    for index, (name, content) in enumerate(contents_by_name.items()):
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        os.utime(path, (1e9, 1e9 + index))
    return directory


def take_snapshot(directory):
    """The content and modification time of each file outside the journal directory."""
    return {
        path.relative_to(directory).as_posix(): (path.read_text(), path.stat().st_mtime_ns)
        for path in directory.rglob("*")
        if path.is_file() and JOURNAL_DIRECTORY not in path.parts
    }


def read_contents(directory):
    return {name: content for name, (content, _) in take_snapshot(directory).items()}


def sort_text_files(source_directory, output_directory, label=None, labels=(), **options):
    """`label` overrides the label of every file, and `labels` maps file names to overrides."""
    names = sorted(take_snapshot(source_directory))
    paths = [source_directory / name for name in names if not parse_file_name(name).is_companion]
    results = [
        Result(
            Status.OK,
            (Guess(dict(labels).get(path.name) or label or path.read_text(), 1),),
            path=path,
        )
        for path in paths
    ]
    return list(sort_results(results, source_directory, output_directory, **options))


def count_outcomes(operations):
    return Counter(operation.outcome for operation in operations)
