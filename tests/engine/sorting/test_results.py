from pathlib import Path

from desktop.engine.sorting.results import FileOperationResult, OperationSummary, Outcome


def build_summary(*outcomes):
    summary = OperationSummary()
    for outcome in outcomes:
        summary.add_result(FileOperationResult(outcome, Path("x.jpg"), Path("out/cat/x.jpg")))
    return summary


def test_sort_message_lists_only_outcomes_that_occurred():
    summary = build_summary(Outcome.DONE)
    assert summary.format_sort_message(move=True, dry_run=False) == "1 file moved."
    summary = build_summary(Outcome.DONE, Outcome.DONE, Outcome.ALREADY_DONE, Outcome.FAILED)
    expected = "2 files would be copied, 1 already there, 1 not sorted."
    assert summary.format_sort_message(move=False, dry_run=True) == expected
    assert (summary.total_count, summary.directory_counts) == (4, {"cat": 2})


def test_undo_message_counts_skipped_and_failed_files_together():
    summary = build_summary(Outcome.DONE, Outcome.SKIPPED, Outcome.FAILED)
    assert summary.format_undo_message() == "1 file taken back."
    expected = "1 file taken back, 2 left alone."
    assert summary.format_undo_message(include_unprocessed=True) == expected
