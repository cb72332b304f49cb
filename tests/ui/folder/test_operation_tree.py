from pathlib import Path

from desktop.engine.sorting.results import FileOperationResult, Outcome
from desktop.ui.folder.operation_tree import (
    MAX_FILES_PER_GROUP,
    UNPROCESSED_GROUP,
    FileOperationTree,
)


def list_items_by_group(tree):
    groups = map(tree.topLevelItem, range(tree.topLevelItemCount()))
    return {
        group.text(0): [group.child(index).text(0) for index in range(group.childCount())]
        for group in groups
    }


def test_items_show_renamed_targets_and_failure_reasons():
    tree = FileOperationTree()

    tree.add_operations(
        [
            FileOperationResult(Outcome.DONE, Path("a.png"), Path("red/a-2.png")),
            FileOperationResult(Outcome.ALREADY_DONE, Path("b.png"), Path("blue/b.png")),
            FileOperationResult(Outcome.FAILED, Path("c.png"), Path("red/c.png"), "Disk error."),
        ]
    )

    assert list_items_by_group(tree) == {
        "red/": ["a.png  →  a-2.png"],
        "blue/": ["b.png"],
        UNPROCESSED_GROUP: ["c.png: Disk error."],
    }


def test_large_group_is_truncated_but_fully_counted():
    tree = FileOperationTree()
    operation = FileOperationResult(Outcome.DONE, Path("a.png"), Path("red/a.png"))

    tree.add_operations([operation] * 1000)

    assert list_items_by_group(tree) == {"red/": ["a.png"] * MAX_FILES_PER_GROUP + ["and more"]}
    assert tree.topLevelItem(0).text(1) == "1,000 files"
