"""Writing small data sets, as directories and as zip files."""

import zipfile

from desktop.engine.data.datasets import read_dataset
from tests.helpers.samples import make_image, save_image


def write_files(root, *names, **texts):
    """Write a distinct image at each relative path, and each text as `<key>.csv`."""
    for seed, name in enumerate(names):
        save_image(make_image(size=(8, 8), seed=seed), root / name)
    for stem, text in texts.items():
        path = root / f"{stem}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def write_zip(path, directory):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file_path in sorted(directory.rglob("*")):
            archive.write(file_path, file_path.relative_to(directory))
    return path


def read_labels(root):
    """Map each example's relative path to its label, or to `split:label`."""
    directory = root if root.is_dir() else root.parent
    return {
        example.path.relative_to(directory).as_posix(): (
            f"{example.split}:{example.label}" if example.split else example.label
        )
        for example in read_dataset([root]).examples
    }


def read_notes(root):
    return "\n".join(read_dataset([root]).notes)
