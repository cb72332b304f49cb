"""Guides the user from an unlabeled directory to a model of their own category names."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QObject, Signal

from desktop.engine.data.labels import normalize_label
from desktop.engine.inference.classifier import Classifier
from desktop.engine.review.prediction_table import PredictionCounts, RowFilter
from desktop.engine.review.similarity import supports_descriptions
from desktop.ui.dialogs.text_encoder import require_text_encoder
from desktop.ui.folder.browser import ResultBrowser
from desktop.ui.folder.categories_dialog import CategoriesDialog
from desktop.ui.folder.content_search import format_encoding_time
from desktop.ui.folder.notice_bar import Notice
from desktop.ui.settings import edit_settings, load_settings
from desktop.ui.teach.projects import load_model_config
from desktop.ui.widgets.text import format_count, format_label_list

NOTICE_PRIORITY = 1
MAX_NAMED_LABEL_COUNT = 2
"""Keeps a notice within two lines."""


class CategoryGuide(QObject):
    categories_requested = Signal(list)

    def __init__(self, browser: ResultBrowser) -> None:
        super().__init__(browser)
        self._browser = browser
        self._model_names: Sequence[str] = ()
        """The labels of the model in use, if it was taught from names."""
        self._typed_names: Sequence[str] = ()
        """Retained until their model arrives, so that a failure loses no typing."""
        self._removed_names: set[str] = set()
        self._is_offer_dismissed = load_settings().is_category_offer_dismissed
        self._is_hint_due = False
        browser.categories_button.clicked.connect(self.open_dialog)
        browser.classifier_changed.connect(self._on_classifier_changed)
        browser.counts_updated.connect(self._update_notice)

    def open_dialog(self) -> None:
        if (table := self._browser.table) is None:
            return
        note = ""
        if not supports_descriptions(table.classifier.info):
            note = f"This uses the large model, which takes {format_encoding_time(len(table))}."
        names = self._typed_names or self._model_names
        CategoriesDialog(self._browser, names, note, self._request_categories).open()

    def _request_categories(self, names: Sequence[str]) -> None:
        self._typed_names = names
        require_text_encoder(self._browser, lambda: self.categories_requested.emit(list(names)))

    def _on_classifier_changed(self, classifier: Classifier) -> None:
        labels, previous_names = classifier.info.labels, self._model_names
        typed_names = set(map(normalize_label, self._typed_names))
        is_requested = bool(typed_names) and typed_names <= set(map(normalize_label, labels))
        uses_names = is_requested or load_model_config(classifier.path).uses_names
        self._model_names = labels if uses_names else ()
        self._removed_names = {*self._removed_names, *previous_names} - set(labels)
        self._is_hint_due = is_requested
        self._browser.categories_button.setText(
            "Edit categories" if self._model_names else "My categories"
        )
        if is_requested:
            self._typed_names = ()
            self._browser.group_by_label()

    def _update_notice(self, counts: PredictionCounts) -> None:
        self._browser.notice_bar.set_notice(NOTICE_PRIORITY, self._create_notice(counts))

    def _create_notice(self, counts: PredictionCounts) -> Notice | None:
        removed_counts = {
            label: count
            for label, count in counts.by_label.items()
            if count and label in self._removed_names
        }
        if removed_counts:
            return self._create_removed_names_notice(removed_counts)
        if self._is_hint_due:
            text = "Correct a few mistakes with the digit keys, and press Teach. Then sort."
            return Notice("teach", text, on_dismiss=self._dismiss_hint)
        is_unlabeled = counts.by_filter[RowFilter.ALL] > 0 and not counts.ground_truth_count
        if is_unlabeled and not self._model_names and not self._is_offer_dismissed:
            action = ("Sort into my own categories…", self.open_dialog)
            return Notice("tag", "Need other labels?", [action], self._dismiss_offer)
        return None

    def _create_removed_names_notice(self, counts: dict[str, int]) -> Notice:
        """The corrections stay unless the user removes them: a category may only be renamed."""
        names = format_label_list([f"“{label}”" for label in counts], MAX_NAMED_LABEL_COUNT)
        count_text = format_count(sum(counts.values()), "correction")
        text = f"No longer a category: {names} ({count_text})"
        actions = [
            ("Show", partial(self._browser.filter_list.select_filter, next(iter(counts)))),
            ("Remove", partial(self._browser.remove_corrections, list(counts))),
        ]
        return Notice("warning", text, actions, self._dismiss_removed_names)

    def _dismiss_offer(self) -> None:
        with edit_settings() as settings:
            settings.is_category_offer_dismissed = self._is_offer_dismissed = True
        self._browser.refresh_rows()

    def _dismiss_hint(self) -> None:
        self._is_hint_due = False
        self._browser.refresh_rows()

    def _dismiss_removed_names(self) -> None:
        self._removed_names.clear()
        self._browser.refresh_rows()
