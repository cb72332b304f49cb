"""Toolbar above the results: directory name, scan progress, accuracy and action buttons."""

from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from desktop.engine.review.prediction_table import PredictionCounts, RowFilter
from desktop.ui.folder.scan import DirectoryScan
from desktop.ui.widgets.controls import Button, ElidedLabel, create_progress_bar
from desktop.ui.widgets.layouts import create_column, create_row
from desktop.ui.widgets.text import escape_tooltip, format_count


def format_scan_summary(scan: DirectoryScan, counts: PredictionCounts) -> str:
    """For example "3 of 8 pictures", or "4 pictures  ·  75.0% right  ·  1 mistake"."""
    row_count = counts.classified_count
    if scan.is_complete:
        progress = format_count(row_count, "picture")
    else:
        total = f" of {format_count(scan.total_count, 'picture')}" if scan.total_count else ""
        progress = f"{'' if scan.is_running else 'Stopped at '}{row_count:,}{total}"
    if counts.accuracy is None:
        return progress
    misclassified = format_count(counts.by_filter[RowFilter.MISCLASSIFIED], "mistake")
    return "  ·  ".join([progress, f"{counts.accuracy:.1%} right", misclassified])


class FolderToolbar(QWidget):
    """Only displays. The page connects the buttons and populates `menu`."""

    def __init__(self) -> None:
        super().__init__()
        self.title_label, self.summary_label = ElidedLabel(role="title"), ElidedLabel(role="muted")
        self.progress_bar = create_progress_bar()
        size_policy = self.progress_bar.sizePolicy()
        size_policy.setRetainSizeWhenHidden(True)
        self.progress_bar.setSizePolicy(size_policy)
        self.teach_button = Button("Teach", icon="teach", tooltip="Teach a model your corrections")
        self.cancel_button, self.continue_button = Button("Cancel"), Button("Continue")
        self.csv_button = Button("CSV", tooltip="Save the results as CSV (Ctrl+E)")
        self.sort_button = Button("Sort…", role="primary", icon="sort")
        self.menu = QMenu(self)
        self._build_layout()

    def _build_layout(self) -> None:
        menu_button = Button(icon="more", tooltip="Open another folder, or undo a sort")
        menu_button.setMenu(self.menu)
        button_row = create_row(
            create_column(self.title_label, self.summary_label, spacing=1),
            self.teach_button,
            self.cancel_button,
            self.continue_button,
            self.csv_button,
            menu_button,
            self.sort_button,
            spacing=6,
        )
        button_row.setStretch(0, 1)
        column = create_column(button_row, self.progress_bar, spacing=6)
        column.setContentsMargins(10, 0, 15, 0)
        self.setLayout(column)

    def show_directory(self, directory: Path) -> None:
        self.title_label.setText(directory.name or str(directory))
        self.title_label.setToolTip(escape_tooltip(str(directory)))

    def show_progress(self, scan: DirectoryScan, counts: PredictionCounts) -> None:
        row_count = counts.classified_count
        self.summary_label.setText(format_scan_summary(scan, counts))
        self.progress_bar.setRange(0, scan.total_count or 0)
        self.progress_bar.setValue(row_count)
        self.progress_bar.setVisible(scan.is_running)
        self.cancel_button.setVisible(scan.is_running)
        self.continue_button.setVisible(not scan.is_running and not scan.is_complete)
        for button in (self.sort_button, self.csv_button):
            button.setEnabled(not scan.is_running and row_count > 0)
