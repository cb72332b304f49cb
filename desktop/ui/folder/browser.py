"""Browser for a prediction table: filter list, search, sort order, grid and detail panel."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QIcon, QResizeEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.native_model import NativeModel
from desktop.engine.review.prediction_table import (
    PredictionCounts,
    PredictionTable,
    RowFilter,
    SortOrder,
)
from desktop.engine.review.similarity import supports_descriptions
from desktop.ui.folder.detail_panel import DetailPanel
from desktop.ui.folder.filter_list import Filter, FilterList
from desktop.ui.folder.notice_bar import NoticeBar
from desktop.ui.folder.result_grid import ResultGrid
from desktop.ui.jobs import JobQueue
from desktop.ui.theme import NO_LABEL_COLOR
from desktop.ui.widgets.controls import Button, add_shortcut, create_line_edit
from desktop.ui.widgets.icons import render_icon
from desktop.ui.widgets.layouts import create_column, create_frame, create_row
from desktop.ui.widgets.messages import MessageAction, MessagePanel

SORT_ORDERS_BY_TITLE = {
    "By name": SortOrder.DISCOVERY,
    "Least sure first": SortOrder.CONFIDENCE_ASCENDING,
    "Most sure first": SortOrder.CONFIDENCE_DESCENDING,
    "By label": SortOrder.LABEL,
}

# The side panels scale with the browser's width. The minimums keep their text legible, and the
# maximums leave the rest of a wide screen to the grid.
DETAIL_WIDTH_FRACTION = 0.28
MIN_DETAIL_WIDTH_PX, MAX_DETAIL_WIDTH_PX = 290, 520
FILTER_WIDTH_FRACTION = 0.14
MIN_FILTER_WIDTH_PX, MAX_FILTER_WIDTH_PX = 150, 230
MIN_TALL_HEIGHT_PX = 440
"""A shorter browser leaves the room of the categories button to the labels. The menu has it too."""


@dataclass(frozen=True)
class BrowserState:
    row_filter: Filter
    search_text: str
    current_row: int | None
    selected_rows: frozenset[int]
    scroll_position_px: int


class ResultBrowser(QWidget):
    counts_updated = Signal(PredictionCounts)
    classifier_changed = Signal(Classifier)
    similar_requested = Signal()
    description_requested = Signal()
    ranking_cleared = Signal()

    def __init__(self, toolbar: QWidget, on_error: Callable[[str], object]) -> None:
        super().__init__()
        self.table: PredictionTable | None = None
        self.is_search_by_name = True
        """False while the search text is the description that the rows are ranked by."""
        self._classifier: Classifier | None = None
        self._scores: FloatArray | None = None
        self.notice_bar = NoticeBar()
        self.categories_button = Button(
            "My categories", role="quiet", icon="tag", tooltip="Sort into my own categories (C)"
        )
        self.filter_list, self.grid, self.detail_panel = FilterList(), ResultGrid(), DetailPanel()
        self.search_edit = create_line_edit("Search by name")
        self.search_edit.setClearButtonEnabled(True)
        search_icon = QIcon(render_icon("search", NO_LABEL_COLOR))
        self.search_edit.addAction(search_icon, QLineEdit.ActionPosition.LeadingPosition)
        self.order_combo = QComboBox()
        self.order_combo.addItems(list(SORT_ORDERS_BY_TITLE))
        self.order_combo.setAccessibleName("Order")
        self.order_combo.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.write_queue = JobQueue(self, on_error)
        """Serializes corrections and the CSV export, so an export sees all earlier corrections."""
        self.no_match_panel = MessagePanel()
        self._enlarged_frame = create_frame(
            create_column(self.detail_panel.enlarged_view, margin=5), "page"
        )
        self._build_layout(toolbar)
        self._connect_signals()

    def _build_layout(self, toolbar: QWidget) -> None:
        self.grid.setLayout(create_column(self._enlarged_frame, self.no_match_panel))
        self._enlarged_frame.hide()
        self.no_match_panel.hide()
        query_row = create_row(self.search_edit, self.order_combo)
        query_row.setContentsMargins(5, 0, 15, 0)
        grid_column = create_column(query_row, self.grid, spacing=6)
        categories_row = create_row(self.categories_button, None, spacing=0)
        filter_column = create_column(self.filter_list, categories_row, 4, spacing=2)
        body_row = create_row(filter_column, grid_column, spacing=6)
        body_row.setStretchFactor(grid_column, 1)
        notice_row = create_row(self.notice_bar)
        notice_row.setContentsMargins(0, 0, 15, 0)
        main_column = create_column(toolbar, notice_row, body_row, spacing=10)
        main_column.setStretchFactor(body_row, 1)
        main_column.setContentsMargins(10, 12, 2, 0)
        self.setLayout(create_row(main_column, self.detail_panel, spacing=0))
        self.setFocusProxy(self.grid)

    def _connect_signals(self) -> None:
        self.filter_list.filter_changed.connect(self._on_query_changed)
        self.search_edit.textChanged.connect(self._on_search_text_changed)
        self.order_combo.activated.connect(self._on_query_changed)
        self.grid.selection_changed.connect(self._show_current_row)
        self.grid.activated.connect(lambda: self.set_enlarged(not self.is_enlarged))
        self.detail_panel.similar_button.clicked.connect(self.similar_requested)
        menu = self.grid.context_menu
        self.similar_action = menu.addAction("Find similar\tS", self.similar_requested.emit)
        menu.addAction("Enlarge\tSpace", lambda: self.set_enlarged(True))
        self._enlarged_frame.installEventFilter(self)
        correction_panel = self.detail_panel.correction_panel
        correction_panel.correction_requested.connect(self.correct_selection)
        correction_panel.undo_button.clicked.connect(self.undo_correction)
        add_shortcut(self.no_match_panel, "Ctrl+Z", self.undo_correction)
        add_shortcut(self, "Ctrl+F", self.search_edit.setFocus)
        add_shortcut(self, "C", self.categories_button.click)

    @property
    def is_enlarged(self) -> bool:
        return not self._enlarged_frame.isHidden()

    def set_table(self, table: PredictionTable) -> None:
        self.table = table
        self.grid.set_table(table)
        self.detail_panel.clear_row()
        self.set_enlarged(False)
        self.reset_filters()

    def reset_filters(self) -> None:
        self._clear_ranking()
        self.search_edit.clear()
        self.filter_list.select_filter(RowFilter.ALL)
        self._on_search_text_changed()

    def group_by_label(self) -> None:
        """Show all rows by label, unless that is already the order."""
        index = list(SORT_ORDERS_BY_TITLE.values()).index(SortOrder.LABEL)
        if index != self.order_combo.currentIndex():
            self.order_combo.setCurrentIndex(index)
            self.reset_filters()

    def set_scores(self, scores: FloatArray, *, resets_position: bool) -> None:
        """Order the rows by descending score. `scores` is by row index, and may end early."""
        self._scores = scores
        self.order_combo.hide()
        if resets_position:
            self._update_no_match_panel()
            self.grid.clear_items()
        self.refresh_rows()

    def save_state(self) -> BrowserState:
        grid = self.grid
        return BrowserState(
            self.filter_list.selected_filter,
            self.search_edit.text(),
            grid.current_item,
            frozenset(grid.selected_items),
            grid.verticalScrollBar().value(),
        )

    def restore_state(self, state: BrowserState) -> None:
        grid = self.grid
        self.reset_filters()
        self.search_edit.setText(state.search_text)
        self.filter_list.select_filter(state.row_filter)
        if (grid_index := grid.find_index(state.current_row)) is not None:
            grid.select_index(grid_index)
            grid.selected_items = set(state.selected_rows)
            self.refresh_rows()
        grid.verticalScrollBar().setValue(state.scroll_position_px)
        grid.setFocus()

    def refresh_rows(self) -> None:
        """Query the table again, preserving the selection and the scroll position."""
        table, grid = self.table, self.grid
        if table is None:
            return
        if table.classifier is not self._classifier:
            self._apply_classifier(table.classifier)
        counts, previous_index = table.compute_counts(), grid.find_index(grid.current_item)
        self.filter_list.set_counts(counts, table.classifier.info.labels)
        grid.set_items(self._select_rows(table))
        if grid.current_item is None:
            grid.select_index(previous_index or 0)
        self.no_match_panel.setVisible(len(table) > 0 and len(grid.items) == 0)
        self._show_current_row()
        self.counts_updated.emit(counts)

    def set_enlarged(self, is_enlarged: bool) -> None:
        """Show or hide the current image as an overlay on the grid."""
        self._enlarged_frame.setVisible(is_enlarged and self.grid.current_item is not None)
        self.grid.setFocus()

    def correct_selection(self, label: str | None) -> None:
        """Assign `label` to the selected rows and advance. None removes their corrections."""
        table, row_indices = self.table, sorted(self.grid.selected_items)
        self.grid.setFocus()
        if table is None or not row_indices:
            return
        self.write_queue.enqueue(
            lambda _: table.correct_rows(row_indices, label), lambda _: self.refresh_rows()
        )
        if label is not None:
            self.grid.select_next_item()

    def remove_corrections(self, labels: Iterable[str]) -> None:
        """Remove the corrections to `labels`, which the model lacks, as one undoable step."""
        if (table := self.table) is not None:
            row_indices = [row for label in labels for row in table.select_rows(label).tolist()]
            self.write_queue.enqueue(
                lambda _: table.correct_rows(row_indices, None), lambda _: self.refresh_rows()
            )

    def undo_correction(self) -> None:
        if (table := self.table) is not None:
            self.write_queue.enqueue(
                lambda _: table.undo_correction(),
                lambda row_indices: self._on_correction_undone(table, row_indices),
            )

    def resizeEvent(self, event: QResizeEvent) -> None:
        detail_width_px = max(round(DETAIL_WIDTH_FRACTION * self.width()), MIN_DETAIL_WIDTH_PX)
        filter_width_px = max(round(FILTER_WIDTH_FRACTION * self.width()), MIN_FILTER_WIDTH_PX)
        self.detail_panel.setFixedWidth(min(detail_width_px, MAX_DETAIL_WIDTH_PX))
        self.filter_list.setFixedWidth(min(filter_width_px, MAX_FILTER_WIDTH_PX))
        self.categories_button.setVisible(self.height() >= MIN_TALL_HEIGHT_PX)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A click on the enlarged image closes it and does not propagate to the grid."""
        if event.type() == QEvent.Type.MouseButtonPress:
            self.set_enlarged(False)
            return True
        return False

    def _on_correction_undone(self, table: PredictionTable, row_indices: list[int]) -> None:
        self.refresh_rows()
        if table is not self.table or not row_indices:
            return
        if (grid_index := self.grid.find_index(row_indices[0])) is not None:
            self.grid.select_index(grid_index)

    def _on_search_text_changed(self) -> None:
        if not self.is_search_by_name:
            self._clear_ranking()
        self._update_no_match_panel()
        self._on_query_changed()

    def _on_query_changed(self) -> None:
        self.grid.clear_items()
        self.refresh_rows()

    def _clear_ranking(self) -> None:
        self._scores, self.is_search_by_name = None, True
        self.order_combo.show()
        self.ranking_cleared.emit()

    def _select_rows(self, table: PredictionTable) -> IntArray:
        """A displayed row stays while it is pending, so that a new model keeps the selection."""
        indices = table.select_rows(
            self.filter_list.selected_filter,
            self.search_edit.text() if self.is_search_by_name else "",
            SORT_ORDERS_BY_TITLE[self.order_combo.currentText()],
            self.grid.items,
        )
        if self._scores is None:
            return indices
        scores = np.pad(self._scores, (0, len(table) - len(self._scores)), constant_values=-np.inf)
        return np.asarray(indices[np.argsort(-scores[indices], kind="stable")])

    def _apply_classifier(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self.detail_panel.set_classifier(classifier)
        has_features = isinstance(classifier.model, NativeModel) and classifier.model.has_features
        self.detail_panel.similar_button.setVisible(has_features)
        self.similar_action.setEnabled(has_features)
        is_large = supports_descriptions(classifier.info)
        self.search_edit.setPlaceholderText("Name or description" if is_large else "Search by name")
        self.classifier_changed.emit(classifier)

    def _update_no_match_panel(self) -> None:
        actions: list[MessageAction] = [("Show all", self.reset_filters)]
        title = "No pictures to show"
        if self.is_search_by_name and self.search_edit.text().strip():
            title = "No file name matches"
            actions.insert(0, ("Search by description", self.description_requested.emit))
        self.no_match_panel.show_message(title, "", actions, "search")

    def _show_current_row(self) -> None:
        table, row_index = self.table, self.grid.current_item
        if table is None or row_index is None:
            self.detail_panel.clear_row()
            self._enlarged_frame.hide()
            return
        self.detail_panel.show_row(table, row_index, len(self.grid.selected_items))
        self.detail_panel.correction_panel.undo_button.setEnabled(
            self.write_queue.is_running or table.corrections.can_undo
        )
