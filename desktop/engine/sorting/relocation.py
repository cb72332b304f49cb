"""Mapping of a journal's paths to the present, after a rename of a parent or a remount."""

import os
from contextlib import suppress
from copy import replace
from pathlib import Path

from desktop.engine.sorting.journal import JournalEntry, JournalHeader, SortJournal


def create_header(source_root: Path, output_root: Path) -> JournalHeader:
    """Both roots must be resolved. `source_root` need not exist."""
    inode = source_root.stat().st_ino if source_root.is_dir() else None
    ancestors = (source_root, *source_root.parents)
    mount_point = next(filter(os.path.ismount, ancestors), ancestors[-1])
    return JournalHeader(str(source_root), str(output_root), inode, str(mount_point))


def relocate_journal(
    journal: SortJournal, output_root: Path, source_root: Path | None = None
) -> bool:
    """Update the paths in memory. Returns False, with no change, if the source cannot be found.

    `source_root` overrides the search. Both roots must be resolved.
    """
    old_header = journal.header
    source_root = source_root or _locate_source(old_header, output_root)
    if source_root is None:
        return False
    journal.header = create_header(source_root, output_root)
    old_root = Path(old_header.source_directory)
    if (old_root, old_header.output_directory) != (source_root, str(output_root)):
        journal.entries = [
            _relocate_entry(entry, old_root, source_root, output_root) for entry in journal.entries
        ]
    return True


def _locate_source(header: JournalHeader, output_root: Path) -> Path | None:
    """The recorded source, or the one at the same path relative to the output directory."""
    if not header.source_directory:
        return None
    recorded, relative = Path(header.source_directory), _get_relative_source(header, output_root)
    # An unmounted drive can leave an empty mount point, which must not receive the files.
    is_mounted = not header.source_mount_point or os.path.ismount(header.source_mount_point)
    candidates = [recorded] if is_mounted else []
    if relative and relative != recorded:
        index = 0 if _has_tree_moved(header) else len(candidates)
        candidates.insert(index, relative)
    if existing := next((path for path in candidates if path.is_dir()), None):
        return existing
    # The user may have deleted the source directory after a move had emptied it.
    return next((path for path in reversed(candidates) if path.parent.is_dir()), None)


def _get_relative_source(header: JournalHeader, output_root: Path) -> Path | None:
    recorded = Path(header.source_directory)
    if header.output_directory:
        return _rebase_path(recorded, Path(header.output_directory), output_root)
    if recorded.parent.is_dir():
        return None
    # Version 1 has no output path. The source is usually that directory, its parent or a sibling.
    candidates = (output_root, output_root.parent, output_root.with_name(recorded.name))
    return next((path for path in candidates if path.name == recorded.name and path.is_dir()), None)


def _has_tree_moved(header: JournalHeader) -> bool:
    """False if only the output directory has left its recorded path, and the source has not."""
    source = Path(header.source_directory)
    is_source_in_place = source.is_dir() and source.stat().st_ino == header.source_inode
    return not is_source_in_place or Path(header.output_directory or "").is_dir()


def _relocate_entry(
    entry: JournalEntry, old_root: Path, source_root: Path, output_root: Path
) -> JournalEntry:
    def relocate_original(path: Path) -> str:
        if not path.is_relative_to(old_root) and path.exists():  # Reached through a link.
            return str(path)
        return str(_rebase_path(path, old_root, source_root) or path)

    source = Path(entry.source)
    if entry.original:
        source = output_root / source.parent.name / source.name
        return replace(entry, source=str(source), original=relocate_original(Path(entry.original)))
    return replace(entry, source=relocate_original(source))


def _rebase_path(path: Path, old_root: Path, new_root: Path) -> Path | None:
    """None if there is no relative path, as between two Windows drives."""
    with suppress(ValueError):
        return Path(os.path.normpath(new_root / path.relative_to(old_root, walk_up=True)))
    return None
