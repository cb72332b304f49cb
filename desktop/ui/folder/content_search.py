"""Ranks the grid by similarity to one of its images, or to a description in the search field."""

import math
import re
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from PySide6.QtCore import QObject

from desktop.engine.common.arrays import FloatArray
from desktop.engine.inference.classifier import Classifier
from desktop.engine.learning.kinds import ENCODER_KINDS, TEXT_KIND
from desktop.engine.review.cached_classifier import CachedClassifier
from desktop.engine.review.prediction_table import PredictionTable
from desktop.engine.review.similarity import (
    compute_similarities,
    embed_description,
    embed_image,
    supports_descriptions,
)
from desktop.ui.dialogs.text_encoder import require_text_encoder
from desktop.ui.folder.browser import BrowserState, ResultBrowser
from desktop.ui.folder.notice_bar import Notice
from desktop.ui.folder.scan import DirectoryScan
from desktop.ui.jobs import Job, ProgressReporter
from desktop.ui.widgets.controls import add_shortcut
from desktop.ui.widgets.text import format_count

NOTICE_PRIORITY = 2
UPDATE_INTERVAL_S = 1.0
"""While images are encoded, the grid is ranked again this often."""
MAX_QUERY_LENGTH = 32
"""Characters of a file name or a description in the notice."""
FILE_NAME_PATTERN = re.compile(r"[\d_.]")
"""A search text with one of these characters that matches a file name is not a description."""


def format_encoding_time(image_count: int) -> str:
    """How long the large model needs for `image_count` images, such as "about 3 minutes"."""
    minute_count = image_count / ENCODER_KINDS[TEXT_KIND].images_per_s / 60
    if minute_count < 1:
        return "under a minute"
    if minute_count < 90:
        return f"about {format_count(math.ceil(minute_count), 'minute')}"
    return f"about {format_count(round(minute_count / 60), 'hour')}"


@dataclass
class _Ranking:
    """The callables run on a worker thread, and cache their result."""

    title: str
    get_classifier: Callable[[], CachedClassifier]
    get_query_embedding: Callable[[], FloatArray]
    reference_row: int | None = None
    """It comes first, also before its duplicates."""
    scores: list[float] = field(default_factory=list)
    """By row index. It grows until it covers the table."""


class ContentSearch(QObject):
    def __init__(
        self, browser: ResultBrowser, scan: DirectoryScan, on_error: Callable[[str], object]
    ) -> None:
        super().__init__(browser)
        self._browser, self._scan, self._on_error = browser, scan, on_error
        self._ranking: _Ranking | None = None
        self._previous_state: BrowserState | None = None
        self._is_large_model_offered = False
        """While the offer is displayed, a repeated request accepts it."""
        self._is_large_model_accepted = False
        self._job = Job(self)
        browser.similar_requested.connect(self.find_similar)
        browser.description_requested.connect(self.search_description)
        browser.search_edit.returnPressed.connect(self._on_search_submitted)
        browser.search_edit.textChanged.connect(self._on_search_text_changed)
        browser.counts_updated.connect(self._score_new_rows)
        browser.ranking_cleared.connect(self._clear_ranking)
        add_shortcut(browser, "Escape", self._on_escape_pressed)

    def find_similar(self) -> None:
        browser, classifier = self._browser, self._scan.classifier
        table, row_index = browser.table, browser.grid.current_item
        if table is None or row_index is None or not (classifier and classifier.has_features):
            return
        path, state = table.get_path(row_index), self._previous_state or browser.save_state()
        browser.reset_filters()
        title = f"Most like {_elide_query(path.name)} first"
        get_embedding = cache(partial(embed_image, classifier, path))
        self._start_ranking(_Ranking(title, lambda: classifier, get_embedding, row_index), state)

    def search_description(self) -> None:
        """Rank by the search text. Without a large model in use, offer the bundled one first."""
        browser, classifier = self._browser, self._scan.classifier
        text = " ".join(browser.search_edit.text().split())
        if browser.table is None or classifier is None or not text:
            return
        if supports_descriptions(classifier.classifier.info):
            require_text_encoder(browser, partial(self._rank_by_text, text, lambda: classifier))
        elif self._is_large_model_offered or self._is_large_model_accepted:
            self._is_large_model_accepted = True
            require_text_encoder(
                browser, partial(self._rank_by_text, text, cache(_open_large_model))
            )
        else:
            duration = format_encoding_time(self._scan.total_count or len(browser.table))
            message = f"Searching by description needs the large model, and takes {duration} once."
            actions = [("Search", self.search_description)]
            self._show_notice(Notice("search", message, actions, self._update_notice))
            self._is_large_model_offered = True

    def restore_view(self) -> None:
        """Leave the ranking, and return to the filter, selection and position before it."""
        if state := self._previous_state:
            self._browser.restore_state(state)

    def _rank_by_text(self, text: str, get_classifier: Callable[[], CachedClassifier]) -> None:
        state = self._previous_state or replace(self._browser.save_state(), search_text="")
        title = f"Most like “{_elide_query(text)}” first"
        self._browser.is_search_by_name = False
        ranking = _Ranking(title, get_classifier, cache(partial(embed_description, text)))
        self._start_ranking(ranking, state)

    def _start_ranking(self, ranking: _Ranking, previous_state: BrowserState) -> None:
        self._job.cancel()
        self._ranking, self._previous_state = ranking, previous_state
        self._browser.set_scores(np.zeros(0, np.float32), resets_position=True)
        self._browser.set_enlarged(False)

    def _clear_ranking(self) -> None:
        self._job.cancel()
        self._ranking = self._previous_state = None
        self._update_notice()

    def _score_new_rows(self) -> None:
        ranking, table = self._ranking, self._browser.table
        if ranking and table and not self._job.is_running and len(ranking.scores) < len(table):
            task = partial(_score_rows, ranking, table, len(ranking.scores))
            self._job.start(task, self._add_scores, self._on_failed, self._add_scores)
            self._update_notice()

    def _add_scores(self, scores: list[float]) -> None:
        assert self._ranking is not None
        is_first_update = not self._ranking.scores
        self._ranking.scores += scores
        all_scores = np.array(self._ranking.scores, np.float32)
        all_scores[np.arange(len(all_scores)) == self._ranking.reference_row] = np.inf
        self._browser.set_scores(all_scores, resets_position=is_first_update)
        self._update_notice()

    def _update_notice(self) -> None:
        ranking, table = self._ranking, self._browser.table
        if ranking is None or table is None:
            self._show_notice(None)
            return
        text = ranking.title
        if self._job.is_running:
            text += f"  ·  {len(ranking.scores):,} of {len(table):,} compared…"
        self._show_notice(Notice("similar", text, [("Back", self.restore_view)]))

    def _show_notice(self, notice: Notice | None) -> None:
        self._is_large_model_offered = False
        self._browser.notice_bar.set_notice(NOTICE_PRIORITY, notice)

    def _on_failed(self, message: str) -> None:
        self.restore_view()
        self._on_error(message)

    def _on_search_submitted(self) -> None:
        table, text = self._browser.table, self._browser.search_edit.text()
        self._browser.grid.setFocus()
        if table and not (
            FILE_NAME_PATTERN.search(text) and table.select_rows(search_text=text).size
        ):
            self.search_description()

    def _on_search_text_changed(self) -> None:
        if self._ranking is None:
            self._show_notice(None)

    def _on_escape_pressed(self) -> None:
        if self._browser.is_enlarged or self._ranking is None:
            self._browser.set_enlarged(False)
        else:
            self.restore_view()


def _open_large_model() -> CachedClassifier:
    return CachedClassifier(Classifier.open(ENCODER_KINDS[TEXT_KIND].encoder_path))


def _score_rows(
    ranking: _Ranking, table: PredictionTable, start_index: int, report_progress: ProgressReporter
) -> list[float]:
    """Report the scores from `start_index` on in parts, and return the last part."""
    classifier, query_embedding = ranking.get_classifier(), ranking.get_query_embedding()
    paths = map(table.get_path, range(start_index, len(table)))
    scores, update_time_s = [], time.monotonic()
    with closing(compute_similarities(classifier, paths, query_embedding)) as similarities:
        for similarity in similarities:
            scores.append(similarity)
            report_progress()
            if time.monotonic() - update_time_s > UPDATE_INTERVAL_S:
                report_progress(scores)
                scores, update_time_s = [], time.monotonic()
    return scores


def _elide_query(text: str) -> str:
    return text if len(text) <= MAX_QUERY_LENGTH else f"{text[: MAX_QUERY_LENGTH - 1]}…"
