"""Formatting of numbers and lists for messages."""

from collections.abc import Iterable


def format_count(count: int, noun: str) -> str:
    """Pluralize `noun` and group the digits: `1 file`, `1,200 files`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_names(names: Iterable[str], max_count: int = 5) -> str:
    """Join `names` with commas, and count those beyond `max_count`: `a, b and 3 more`."""
    all_names = list(names)
    omitted = f" and {len(all_names) - max_count:,} more" if len(all_names) > max_count else ""
    return ", ".join(all_names[:max_count]) + omitted


def format_file_size(size_bytes: int) -> str:
    """In decimal units: `48 kB`, `29.6 MB`."""
    return f"{size_bytes / 1e6:.1f} MB" if size_bytes >= 999_500 else f"{size_bytes / 1e3:.3g} kB"
