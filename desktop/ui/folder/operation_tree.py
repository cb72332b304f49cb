"""Tree of the file operations of a sort or an undo, grouped by label directory."""

from collections import Counter
from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from desktop.engine.sorting.results import FileOperationResult, Outcome
from desktop.ui.widgets.text import format_count

MAX_FILES_PER_GROUP = 200
"""Further files are only counted, which bounds the number of tree items in a large sort."""
UNPROCESSED_GROUP = "Left where they are"
NAME_COLUMN, COUNT_COLUMN = 0, 1
COUNT_COLUMN_WIDTH_PX = 130


class FileOperationTree(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self.group_counts: Counter[str] = Counter()
        """The number of files by group title, including those that are not listed."""
        self._group_items: dict[str, QTreeWidgetItem] = {}
        self.setColumnCount(2)
        self.setHeaderHidden(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(NAME_COLUMN, QHeaderView.ResizeMode.Stretch)
        self.header().resizeSection(COUNT_COLUMN, COUNT_COLUMN_WIDTH_PX)

    def clear_operations(self) -> None:
        self.group_counts, self._group_items = Counter(), {}
        self.clear()

    def add_operations(self, operations: Iterable[FileOperationResult]) -> None:
        for operation in operations:
            self._add_file_item(*_describe_operation(operation))
        for group, item in self._group_items.items():
            noun = "item" if group == UNPROCESSED_GROUP else "file"  # It also lists directories.
            item.setText(COUNT_COLUMN, format_count(self.group_counts[group], noun))
        self.invisibleRootItem().sortChildren(NAME_COLUMN, Qt.SortOrder.AscendingOrder)

    def expand_unprocessed_group(self) -> None:
        """Requires at least one skipped or failed operation."""
        item = self._group_items[UNPROCESSED_GROUP]
        item.setExpanded(True)
        self.scrollToItem(item)

    def _add_file_item(self, group: str, text: str) -> None:
        self.group_counts[group] += 1
        if group not in self._group_items:
            self._group_items[group] = QTreeWidgetItem(self, [group])
            self._group_items[group].setTextAlignment(COUNT_COLUMN, Qt.AlignmentFlag.AlignRight)
        if self.group_counts[group] <= MAX_FILES_PER_GROUP:
            QTreeWidgetItem(self._group_items[group], [text]).setFirstColumnSpanned(True)
        elif self.group_counts[group] == MAX_FILES_PER_GROUP + 1:
            QTreeWidgetItem(self._group_items[group], ["and more"])


def _describe_operation(operation: FileOperationResult) -> tuple[str, str]:
    """Return the group title and the item text."""
    source, target = operation.source, operation.target
    if target is None or operation.outcome not in (Outcome.DONE, Outcome.ALREADY_DONE):
        return UNPROCESSED_GROUP, f"{source.name}: {operation.reason}"
    text = source.name if target.name == source.name else f"{source.name}  →  {target.name}"
    if operation.companions:
        text += f"  +  {', '.join(path.name for _, path in operation.companions)}"
    if operation.reason:
        text += "  (linked, so it is copied)"
    return f"{target.parent.name}/", text
