"""The structured array behind a prediction table, and vectorized queries on it."""

from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from desktop.engine.common.arrays import IntArray
from desktop.engine.inference.classifier import TOP_K
from desktop.engine.inference.rejection import RejectionRule

NO_LABEL = -1
"""The label id of a missing prediction, ground truth or correction."""
IDENTICAL_SCORE_TOLERANCE = 1e-4
"""Identical files get the same scores, apart from rounding in a batch or on a GPU."""
PREDICTION_FIELDS = ["top_label_ids", "confidences", "familiarity", "is_empty", "is_pending"]
ROW_DTYPE = np.dtype(
    [
        ("top_label_ids", np.int32, TOP_K),
        ("confidences", np.float32, TOP_K),
        ("familiarity", np.float64),
        ("is_empty", np.bool_),
        ("is_pending", np.bool_),
        ("ground_truth_id", np.int32),
        ("correction_id", np.int32),
    ]
)
"""A pending row has no prediction, and keeps the previous model's scores as its sort keys."""

type Rows = NDArray[np.void]
type Mask = NDArray[np.bool_]


class RowFilter(Enum):
    """The filters other than by label."""

    ALL = auto()
    UNSURE = auto()
    ERROR = auto()
    CORRECTED = auto()
    MISCLASSIFIED = auto()
    """The top-1 label, accepted or not, differs from the ground truth or from its correction."""


class SortOrder(Enum):
    DISCOVERY = auto()
    CONFIDENCE_ASCENDING = auto()
    CONFIDENCE_DESCENDING = auto()
    LABEL = auto()
    """By final label, then by descending confidence. The rows without a label come last."""


def compute_accepted_mask(rows: Rows, rule: RejectionRule) -> Mask:
    return np.asarray(
        rule.accepts(rows["confidences"][:, 0], rows["familiarity"], rows["is_empty"])
    )


def compute_final_label_ids(rows: Rows, rule: RejectionRule) -> IntArray:
    """Per row, the correction, else the top-1 label if accepted, else `NO_LABEL`."""
    is_accepted = compute_accepted_mask(rows, rule)
    predicted_ids = np.where(is_accepted, rows["top_label_ids"][:, 0], NO_LABEL)
    return np.where(rows["correction_id"] != NO_LABEL, rows["correction_id"], predicted_ids)


def compute_scorable_mask(rows: Rows) -> Mask:
    """True for the rows that have both a ground truth and a prediction."""
    has_prediction = rows["top_label_ids"][:, 0] != NO_LABEL
    return np.asarray(has_prediction & (rows["ground_truth_id"] != NO_LABEL))


def compute_filter_mask(rows: Rows, rule: RejectionRule, row_filter: RowFilter | int) -> Mask:
    """An integer as `row_filter` selects by final label id."""
    top_ids, is_corrected = rows["top_label_ids"][:, 0], rows["correction_id"] != NO_LABEL
    match row_filter:
        case RowFilter.ALL:
            mask = np.ones(len(rows), dtype=bool)
        case RowFilter.UNSURE:
            mask = (top_ids != NO_LABEL) & (compute_final_label_ids(rows, rule) == NO_LABEL)
        case RowFilter.ERROR:
            mask = (top_ids == NO_LABEL) & ~is_corrected & ~rows["is_pending"]
        case RowFilter.CORRECTED:
            mask = is_corrected
        case RowFilter.MISCLASSIFIED:
            true_ids = np.where(is_corrected, rows["correction_id"], rows["ground_truth_id"])
            mask = compute_scorable_mask(rows) & (top_ids != true_ids)
        case label_id:
            mask = compute_final_label_ids(rows, rule) == label_id
    return np.asarray(mask)


def compute_row_order(rows: Rows, rule: RejectionRule, order: SortOrder) -> IntArray:
    """The stable permutation that sorts `rows`."""
    confidences = rows["confidences"][:, 0]
    match order:
        case SortOrder.DISCOVERY:
            return np.arange(len(rows))
        case SortOrder.CONFIDENCE_ASCENDING:
            return np.argsort(confidences, kind="stable")
        case SortOrder.CONFIDENCE_DESCENDING:
            return np.argsort(-confidences, kind="stable")
        case SortOrder.LABEL:
            label_ids = compute_final_label_ids(rows, rule)
            return np.lexsort((-confidences, label_ids, label_ids == NO_LABEL))


def find_rows_with_equal_scores(rows: Rows, indices: list[int]) -> set[int]:
    """A superset of the rows whose file is identical to one at `indices`, without any I/O."""
    scores = rows["confidences"][:, 0] + rows["familiarity"]
    selected_scores = np.sort(scores[indices])
    starts = np.searchsorted(selected_scores, scores - IDENTICAL_SCORE_TOLERANCE)
    ends = np.searchsorted(selected_scores, scores + IDENTICAL_SCORE_TOLERANCE)
    return set(np.flatnonzero(ends > starts).tolist())
