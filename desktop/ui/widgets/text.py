"""Formatting and escaping of text for display."""

import html
from collections.abc import Sequence

from desktop.engine.inference.results import Result, Status


def escape_tooltip(text: str) -> str:
    """Return HTML that renders `text` verbatim, because Qt parses tooltips as rich text."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def escape_mnemonics(text: str) -> str:
    """Escape `&`, which marks a keyboard mnemonic in button and menu text."""
    return text.replace("&", "&&")


def format_count(count: int, noun: str) -> str:
    """Return, for example, "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_label_list(labels: Sequence[str], max_count: int) -> str:
    """Return "a, b and c", or "a, b and 81 more" if there are more than `max_count` labels."""
    if len(labels) <= max_count:
        *leading, last = labels
    else:
        leading = list(labels[: max_count - 1])
        last = f"{len(labels) - len(leading):,} more"
    return f"{', '.join(leading)} and {last}" if leading else last


def format_result(result: Result) -> str:
    """Return the label with its confidence, or the reason that there is no label."""
    if result.status is Status.ERROR:
        return "Cannot be read"
    if result.label is None:
        return "Nothing there" if result.empty else "Unsure"
    return f"{result.label}  {result.confidence:.0%}"
