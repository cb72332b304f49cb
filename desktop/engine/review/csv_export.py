"""CSV export of results, with a UTF-8 BOM for Excel and with formula injection prevented."""

import csv
import io
from collections.abc import Callable, Iterable
from pathlib import Path

from desktop.engine.common.file_system import write_atomically
from desktop.engine.inference.results import Result

CSV_COLUMNS = ("path", "status", "label", "confidence", "best_guess", "corrected", "error")
GROUND_TRUTH_COLUMN = "actual"
_FORMULA_PREFIXES = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001


def escape_csv_cell(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text` as a formula."""
    is_unsafe = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(_FORMULA_PREFIXES)
    return f"'{text}" if is_unsafe else text


def format_csv_row(result: Result) -> list[str]:
    """The cells for `CSV_COLUMNS`. A correction overrides `label`, but not `confidence`."""
    return [
        escape_csv_cell(str(result.path or "")),
        result.final_status,
        escape_csv_cell(result.final_label or ""),
        "" if result.confidence is None else f"{result.confidence:.4f}",
        escape_csv_cell(result.top[0].label if result.top else ""),
        "yes" if result.correction else "",
        escape_csv_cell(result.error or ""),
    ]


def write_csv(
    path: Path,
    results: Iterable[Result],
    get_ground_truth: Callable[[Path], str | None] | None = None,
) -> None:
    """Write atomically. `get_ground_truth` adds `GROUND_TRUTH_COLUMN` as the last column."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow([*CSV_COLUMNS, GROUND_TRUTH_COLUMN] if get_ground_truth else CSV_COLUMNS)
    for result in results:
        row = format_csv_row(result)
        if get_ground_truth:
            ground_truth = get_ground_truth(result.path) if result.path else None
            row.append(escape_csv_cell(ground_truth or ""))
        writer.writerow(row)
    write_atomically(path, buffer.getvalue().encode("utf-8-sig", errors="backslashreplace"))
