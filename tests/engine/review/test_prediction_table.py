import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.inference.results import ModelOutput
from desktop.engine.review.prediction_table import PredictionTable, RowFilter, SortOrder

FRACTIONS = st.floats(0, 1, width=32)


def test_class_directories_provide_ground_truth(table):
    counts = table.compute_counts()
    assert counts.by_label == {"red": 1, "green": 1, "blue": 1}
    assert [counts.by_filter[row_filter] for row_filter in RowFilter] == [5, 1, 1, 0, 1]
    assert counts.accuracy == pytest.approx(2 / 3)
    assert list(map(table.get_ground_truth, range(5))) == [None, "green", "red", "red", "red"]
    assert table.select_rows(RowFilter.MISCLASSIFIED).tolist() == [3]


def test_rows_are_filtered_searched_and_ordered(table):
    assert table.select_rows("green").tolist() == [1]
    assert table.select_rows("no such label").tolist() == []
    assert table.select_rows(search_text="e\u0301TÉ").tolist() == [0]
    assert table.select_rows(order=SortOrder.CONFIDENCE_ASCENDING)[:2].tolist() == [4, 0]
    assert table.select_rows(order=SortOrder.CONFIDENCE_DESCENDING)[-2:].tolist() == [0, 4]


@given(st.lists(st.tuples(FRACTIONS, FRACTIONS, FRACTIONS), max_size=5), FRACTIONS)
def test_results_match_classifier_at_any_strictness(classifier, tmp_path_factory, rows, strictness):
    path = tmp_path_factory.getbasetemp() / "a.png"
    outputs = [
        ModelOutput(np.float32([probability, 1 - probability, 0]), familiarity, empty_score)
        for probability, familiarity, empty_score in rows
    ]
    table = PredictionTable(classifier, path.parent)
    for output in outputs:
        table.add_result(classifier.apply_thresholds(output, path))
    table.set_strictness(strictness)
    adjusted_classifier = classifier.with_strictness(strictness)
    assert list(table) == [adjusted_classifier.apply_thresholds(output, path) for output in outputs]


def test_corrections_persist_and_can_be_undone(table, build_table):
    table.correct_rows([0, 3], "yellow")
    table.correct_rows([3], "red")
    reloaded = build_table()
    assert [result.final_label for result in reloaded] == ["yellow", "green", "red", "red", None]
    assert reloaded.compute_counts().by_filter[RowFilter.UNSURE] == 0
    assert (table.undo_correction(), table[3].final_label) == ([3], "yellow")
    assert (table.undo_correction(), table[3].final_label) == ([0, 3], "blue")
    assert table.undo_correction() == []
    assert build_table().compute_counts().by_filter[RowFilter.CORRECTED] == 0


def test_correction_applies_to_identical_files(build_table, tmp_path):
    (tmp_path / "red" / "b.png").copy(tmp_path / "red" / "copy.png")
    table = build_table()
    table.correct_rows([2], "pink")
    assert table.select_rows("pink").tolist() == [2, 3]
    table.correct_rows([3], None)
    assert table.select_rows("pink").tolist() == []
    table.undo_correction()
    assert list(table) == list(build_table())
    assert table.select_rows(RowFilter.CORRECTED).tolist() == [2, 3]


def test_pending_rows_are_in_no_count_or_export_but_can_stay_selected(table, classifier):
    results = list(table)
    table.correct_rows([1], "red")
    table.set_classifier(classifier, label_order=["blue", "red", "green"])
    counts = table.compute_counts()
    assert [counts.by_filter[row_filter] for row_filter in RowFilter] == [5, 0, 0, 1, 0]
    assert (counts.classified_count, list(table)) == (0, [])
    assert table.select_rows("blue", retained_indices=np.array([2, 3])).tolist() == [2, 3]

    table.set_results(dict(enumerate(results)))
    assert table.select_rows("blue", retained_indices=np.array([2, 3])).tolist() == [3]
    assert table.select_rows(order=SortOrder.LABEL)[[0, 3, 4]].tolist() == [3, 0, 4]
    assert [result.final_label for result in table] == [None, "red", "red", "blue", None]
