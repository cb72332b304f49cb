"""Input directories of a given size for the benchmarks."""

from itertools import cycle, islice
from pathlib import Path
from shutil import copyfile

from desktop.engine import SortsightError
from desktop.engine.imaging.discovery import find_images


def create_image_directory(output_directory: Path, source: Path, image_count: int) -> Path:
    """Create a flat directory of images, sampled evenly from `source` and repeated as needed."""
    source_paths = [path for path in find_images([source]) if path.is_file()]
    if not source_paths:
        raise SortsightError(f"There are no images in {source}.")
    output_directory.mkdir(parents=True)
    stride = max(1, len(source_paths) // image_count)
    copy_by_source: dict[Path, Path] = {}
    for index, source_path in enumerate(islice(cycle(source_paths[::stride]), image_count)):
        path = output_directory / f"{index:06}{source_path.suffix}"
        try:
            path.hardlink_to(copy_by_source[source_path])  # Repeats take no disk space.
        except KeyError, OSError:
            copy_by_source[source_path] = copyfile(source_path, path)
    return output_directory
