"""Copy and move operations that never overwrite a file or expose a partial one."""

import errno
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from desktop.engine.common.file_system import compute_file_digest, sync_file, sync_path


def has_digest(path: Path, digest: str) -> bool:
    """Whether `path` is a file whose content has this digest."""
    return path.is_file() and compute_file_digest(path) == digest


def has_identical_copy(path: Path, copy_path: Path, digest: str) -> bool:
    """Whether `path` can be deleted safely: `copy_path` has `digest` and is not a symlink to it."""
    return has_digest(copy_path, digest) and copy_path.resolve() != path.resolve()


def copy_file(
    source: Path, destination: Path, temporary_path: Path, *, durable: bool = False
) -> None:
    """Copy content and, where permitted, metadata. With `durable`, fsync the copy and its name.

    `temporary_path` must be unused and on the file system of `destination`.
    """
    try:
        before = source.stat()
        shutil.copyfile(source, temporary_path)
        if durable:
            with temporary_path.open("rb+") as file:
                sync_file(file)
        after = source.stat()
        if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
            raise OSError(errno.EBUSY, "The source file is still being written")
        try:
            shutil.copystat(source, temporary_path)
        except OSError:  # FAT and network shares may refuse timestamps, permissions or both.
            with suppress(OSError):
                shutil.copymode(source, temporary_path)
        _rename_without_overwrite(temporary_path, destination)
        if durable:
            sync_path(destination.parent)
    finally:
        remove_file(temporary_path)


def move_file(source: Path, destination: Path, temporary_path: Path) -> None:
    """Move a file, also across file systems. One of the two paths always holds all of it."""
    try:
        _rename_without_overwrite(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy_file(source, destination, temporary_path, durable=True)
        remove_file(source)


def remove_file(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        if os.name != "nt":
            raise
        path.chmod(stat.S_IWRITE)  # Windows does not delete a read-only file.
        path.unlink()


def _rename_without_overwrite(source: Path, destination: Path) -> None:
    """Raise FileExistsError if `destination` exists, which `os.rename` does only on Windows."""
    if os.name == "nt":
        source.rename(destination)
        return
    try:
        os.link(source, destination)
    except OSError:  # FAT, exFAT and some network file systems have no hard links.
        if os.path.lexists(destination):
            raise FileExistsError(errno.EEXIST, "The destination file already exists") from None
        source.rename(destination)
        return
    try:
        source.unlink()
    except FileNotFoundError:
        pass
    except OSError:
        destination.unlink()
        raise
