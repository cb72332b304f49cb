"""The preview in which the user labels the station's snapshots before they are taught."""

from collections import defaultdict
from collections.abc import Callable
from copy import replace
from pathlib import Path

import numpy as np
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QListWidget, QListWidgetItem, QWidget

from desktop.engine.common.errors import SortsightError
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.results import Guess, Result, Status
from desktop.engine.projects.snapshots import (
    Snapshot,
    SnapshotListing,
    group_snapshots,
    list_snapshots,
)
from desktop.engine.review.corrections import CorrectionStore
from desktop.ui.camera.label_popup import check_label
from desktop.ui.camera.snapshot_grid import SnapshotGrid
from desktop.ui.dialogs.base import Dialog
from desktop.ui.folder.correction_panel import CorrectionPanel
from desktop.ui.jobs import Job
from desktop.ui.widgets.controls import Button, Label
from desktop.ui.widgets.layouts import create_column, create_frame, create_row, create_scroll_area
from desktop.ui.widgets.text import format_count

MAX_SIZE = QSize(1040, 660)
MIN_WIDTH_PX = 720
GROUP_LIST_WIDTH_PX = 140
PANEL_WIDTH_PX = 240
HINT = "Label or confirm the ones to learn from. Only those with a ✓ are taught."


class SnapshotDialog(Dialog):
    """Labels are stored at once as corrections, so closing the dialog loses none."""

    snapshots_labeled = Signal(list)
    """`(path, label)` pairs."""

    def __init__(self, parent: QWidget, directory: Path, classifier: Classifier) -> None:
        super().__init__(parent, "Teach from the snapshots", "Teach", MIN_WIDTH_PX)
        self._directory, self._classifier = directory, classifier
        self._corrections = CorrectionStore.for_classifier(classifier)
        self._groups: list[list[int]] = []
        """The grid's items for each row of `group_list`."""
        self._job = Job(self)
        self.grid, self.panel = SnapshotGrid(classifier.info.labels), CorrectionPanel()
        self.group_list = QListWidget()
        self.group_list.setAccessibleName("Labels")
        self.group_list.setFixedWidth(GROUP_LIST_WIDTH_PX)
        self.group_list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.group_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.group_list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.hint_label = Label("Reading the snapshots…", "muted", wrap=True)
        self.note_label = Label(role="small")
        self.other_models_checkbox = QCheckBox("Show them")
        self.accept_guess_button = Button(
            "Confirm (Enter)", self._confirm_selection, icon="check", tooltip="The model is right"
        )
        self._create_layout()
        self._connect_signals()
        self.panel.set_labels(classifier.info.labels)
        self.resize(MAX_SIZE.boundedTo(parent.window().size()))
        self._refresh_widgets()
        self._start_listing()

    def confirm(self) -> None:
        labeled_paths = self._list_labeled_paths()
        self.accept()
        self.snapshots_labeled.emit(labeled_paths)

    def _create_layout(self) -> None:
        editor = create_scroll_area(create_column(self.panel, self.accept_guess_button, None))
        editor.setFixedWidth(PANEL_WIDTH_PX)
        self._browser = create_frame(create_row(self.group_list, self.grid, editor))
        content = create_column(self.hint_label, self._browser, spacing=12)
        content.setStretch(1, 1)
        notes = create_row(self.note_label, self.other_models_checkbox)
        self.set_content(content, footer_item=notes)
        self._layout.setStretch(1, 1)
        self.other_models_checkbox.hide()
        self.cancel_button.setText("Close")
        self.confirm_button.setDefault(False)  # Enter confirms a snapshot or a typed label.

    def _connect_signals(self) -> None:
        self.group_list.currentRowChanged.connect(self._show_group)
        self.grid.selection_changed.connect(self._refresh_widgets)
        self.grid.activated.connect(self._confirm_selection)
        self.panel.correction_requested.connect(self._label_selection)
        self.panel.undo_button.clicked.connect(self._undo_labeling)
        self.other_models_checkbox.toggled.connect(self._start_listing)

    def _start_listing(self, *_: object) -> None:
        include_other_models = self.other_models_checkbox.isChecked()
        self._job.start(
            lambda report_progress: list_snapshots(
                self._directory,
                self._classifier,
                self._corrections,
                include_other_models=include_other_models,
                on_progress=report_progress,
            ),
            self._show_listing,
            self.show_error,
        )

    def _show_listing(self, listing: SnapshotListing) -> None:
        self.grid.set_items(np.arange(0))
        self.grid.snapshots = list(listing.snapshots)
        groups = group_snapshots(listing.snapshots, self._classifier.info.labels)
        self._groups = list(groups.values())
        self.group_list.clear()
        for category, items in groups.items():
            self.group_list.addItem(QListWidgetItem(f"{category or 'Unsure'}  ({len(items):,})"))
        self.group_list.setCurrentRow(0)
        model_name = self._classifier.path.stem
        self.hint_label.setText(HINT if groups else f"“{model_name}” has no snapshots yet.")
        is_included = self.other_models_checkbox.isChecked()
        self.note_label.setText(_describe_omissions(listing, is_included=is_included))
        self.other_models_checkbox.setVisible(listing.other_model_count > 0)
        self._refresh_widgets()
        self.grid.setFocus()

    def _show_group(self, row: int) -> None:
        if row >= 0:
            self.grid.set_items(np.array(self._groups[row]))
            self.grid.select_index(0)
            if not self.group_list.hasFocus():
                self.grid.setFocus()

    def _label_selection(self, label: str | None) -> None:
        """None removes the labels."""
        if label and (error := check_label(label)):
            self.show_error(error)
            return
        paths = [snapshot.path for snapshot in self.grid.get_selected_snapshots()]
        self._edit_corrections(lambda: self._corrections.set_label(paths, label))
        if label:
            self.grid.select_next_item()

    def _confirm_selection(self) -> None:
        paths_by_label = defaultdict(list)
        for snapshot in self.grid.get_selected_snapshots():
            if snapshot.suggested_label and not snapshot.user_label:
                paths_by_label[snapshot.suggested_label].append(snapshot.path)

        def store_labels() -> None:
            for label, paths in paths_by_label.items():
                self._corrections.set_label(paths, label)

        self._edit_corrections(store_labels)
        self.grid.select_next_item()

    def _undo_labeling(self) -> None:
        self._edit_corrections(self._corrections.undo_correction)

    def _edit_corrections(self, edit: Callable[[], object]) -> None:
        self.show_error("")
        try:
            edit()
        except SortsightError as error:
            self.show_error(str(error))
        snapshots = self.grid.snapshots
        labels = self._corrections.get_known_labels(str(item.path) for item in snapshots)
        self.grid.snapshots = [
            replace(snapshot, correction=label)
            for snapshot, label in zip(snapshots, labels, strict=True)
        ]
        self.grid.viewport().update()
        self.grid.setFocus()
        self._refresh_widgets()

    def _list_labeled_paths(self) -> list[tuple[Path, str]]:
        return [(item.path, item.user_label) for item in self.grid.snapshots if item.user_label]

    def _refresh_widgets(self) -> None:
        selection = self.grid.get_selected_snapshots()
        self._browser.setVisible(bool(self.grid.snapshots))
        self.hint_label.setAlignment(
            Qt.AlignmentFlag.AlignLeft if self.grid.snapshots else Qt.AlignmentFlag.AlignCenter
        )
        if selection:
            self.panel.show_result(_convert_to_result(selection[0]), len(selection))
        self.panel.undo_button.setEnabled(self._corrections.can_undo)
        self.accept_guess_button.setEnabled(
            any(item.suggested_label and not item.user_label for item in selection)
        )
        labeled_count = len(self._list_labeled_paths())
        self.confirm_button.setEnabled(labeled_count > 0)
        self.confirm_button.setText(
            f"Teach {format_count(labeled_count, 'snapshot')}" if labeled_count else "Teach"
        )


def _convert_to_result(snapshot: Snapshot) -> Result:
    """The panel reads the order of the guesses, not their confidences."""
    top = tuple(Guess(label, 0.0) for label in snapshot.top_labels)
    return Result(Status.UNSURE, top, correction=snapshot.correction)


def _describe_omissions(listing: SnapshotListing, *, is_included: bool) -> str:
    notes = []
    if listing.older_count:
        notes.append(f"Not shown: {format_count(listing.older_count, 'older snapshot')}.")
    if listing.other_model_count:
        count_text = format_count(listing.other_model_count, "snapshot")
        notes.append(f"{'Included' if is_included else 'Left out'}: {count_text} of other models.")
    return "\n".join(notes)
