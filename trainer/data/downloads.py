"""Downloading a task's public data sets, if they have checksums."""

import hashlib
import http.client
import tempfile
import urllib.request
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Any

from desktop.console import print_message, show_progress
from desktop.engine.common.errors import DataError, UsageError
from desktop.engine.common.user_directories import get_cache_directory
from trainer.tasks.catalog import Archive, DataSource, Task, list_task_names

TIMEOUT_S = 60
MEBIBYTE = 2**20


def download_task_data(task: Task) -> tuple[Path, ...]:
    """Return one directory per source. If any source has no checksum, nothing is downloaded."""
    if not task.sources:
        raise UsageError(
            f"Task {task.name} has no public data set: give its class directories with --data. "
            f"The known tasks are {', '.join(list_task_names())}."
        )
    if not all(source.is_downloadable for source in task.sources):
        pages = "".join(f"\n  {source.name}: {source.page_url}" for source in task.sources)
        raise DataError(
            f"The data for {task.name} has no known checksum, so it is not downloaded "
            "automatically. Download it from the page below, extract it, and give each directory "
            f"with --data.{pages}"
        )
    return tuple(download_source(source) for source in task.sources)


def download_source(source: DataSource) -> Path:
    """Return the cache directory, laid out as split/class/file. It is created atomically."""
    cache_directory = get_cache_directory() / "data" / source.name
    if cache_directory.is_dir():
        return cache_directory
    print_message(f"Downloading {source.name} to {cache_directory}")
    cache_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_directory.parent, prefix=".") as temporary_directory:
        output_directory = Path(temporary_directory, "data")
        try:
            if source.cifar10_classes:
                _extract_cifar10(
                    source.cifar10_classes, Path(temporary_directory), output_directory
                )
            for archive in source.archives:
                _extract_archive(source, archive, output_directory)
        except (OSError, RuntimeError, http.client.HTTPException) as error:
            raise DataError(
                f"{source.name} could not be downloaded: {error}. "
                f"Download it from {source.page_url} and give its directory with --data."
            ) from error
        output_directory.rename(cache_directory)
    return cache_directory


def _extract_archive(source: DataSource, archive: Archive, output_directory: Path) -> None:
    split_by_file_name = _download_split_lists(source) if source.split_list_template else {}
    with tempfile.TemporaryFile(dir=output_directory.parent) as file:
        _download_file(source.base_url + archive.file_name, file)
        _verify_checksum(file, archive)
        with zipfile.ZipFile(file) as zip_file:
            for member in zip_file.infolist():
                path = PurePosixPath(member.filename)
                split = split_by_file_name.get(path.name, archive.split)
                if split and not member.is_dir() and "__MACOSX" not in path.parts:
                    member.filename = f"{split}/{path.parent.name}/{path.name}"
                    zip_file.extract(member, output_directory)
    if not output_directory.is_dir():
        raise RuntimeError(f"no image of {archive.file_name} is assigned to a split")


def _download_split_lists(source: DataSource) -> dict[str, str]:
    """Map each image's file name to its split. A line holds a file name and a class index."""
    split_by_file_name: dict[str, str] = {}
    for split in ("train", "val", "test"):
        url = source.base_url + source.split_list_template.format(split=split)
        with _open_url(url) as response:
            split_by_file_name |= dict.fromkeys(response.read().decode().split()[::2], split)
    return split_by_file_name


def _download_file(url: str, file: IO[bytes]) -> None:
    with _open_url(url) as response, show_progress("Megabytes") as report_progress:
        while chunk := response.read(MEBIBYTE):
            file.write(chunk)
            report_progress(file.tell() // MEBIBYTE)


def _open_url(url: str) -> Any:
    return urllib.request.urlopen(url, timeout=TIMEOUT_S)


def _verify_checksum(file: IO[bytes], archive: Archive) -> None:
    """`file` must be positioned at its end."""
    digest, expected = hashlib.sha256(), archive.sha256
    if archive.git_blob_sha1:
        digest, expected = hashlib.sha1(b"blob %d\0" % file.tell()), archive.git_blob_sha1
    file.seek(0)
    while chunk := file.read(MEBIBYTE):
        digest.update(chunk)
    if digest.hexdigest() != expected:
        raise RuntimeError(
            f"the checksum of {archive.file_name} must be {expected}, got {digest.hexdigest()}"
        )


def _extract_cifar10(
    labels: Sequence[str], download_directory: Path, output_directory: Path
) -> None:
    from torchvision.datasets import CIFAR10

    for split in ("train", "test"):
        dataset = CIFAR10(download_directory, train=split == "train", download=True)
        for image_index, (image, class_index) in enumerate(dataset):
            if (label := dataset.classes[class_index]) in labels:
                class_directory = output_directory / split / label
                class_directory.mkdir(parents=True, exist_ok=True)
                image.save(class_directory / f"{image_index:05}.png")
