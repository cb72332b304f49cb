"""Resolution of model names to files."""

from pathlib import Path

from desktop.engine.common.errors import ModelError
from desktop.engine.common.user_directories import get_data_directory

DEFAULT_MODEL = "garbage"
ITEM_DETECTOR = "item-detector"
HAND_DETECTOR = "hand-detector"
DETECTOR_SUBDIRECTORY = "detectors"
"""Keeps detectors out of the lists of classifiers."""


def get_bundled_directory() -> Path:
    """Return `desktop/models` in an installed wheel, or `exported` in a checkout."""
    package_directory = Path(__file__).resolve().parents[2]
    installed_directory = package_directory / "models"
    if installed_directory.is_dir():
        return installed_directory
    return package_directory.parent / "exported"


def get_taught_directory() -> Path:
    return get_data_directory() / "models"


def list_named_models() -> dict[str, Path]:
    """Map names to files. `./exported` shadows taught models, which shadow bundled ones."""
    directories = (get_bundled_directory(), get_taught_directory(), Path("exported").resolve())
    paths = {path.stem: path for directory in directories for path in directory.glob("*.onnx")}
    return dict(sorted(paths.items()))


def find_model(model: str | Path) -> Path:
    """Return the file for a model name or a path."""
    paths_by_name = list_named_models()
    if isinstance(model, str) and model in paths_by_name:
        return paths_by_name[model]
    if Path(model).is_file():
        return Path(model)
    if model in list_named_detectors():
        raise make_detector_error(str(model))
    raise ModelError(
        f"There is no model named {model}. "
        f"Pass an .onnx file, or one of: {', '.join(paths_by_name)}."
    )


def list_named_detectors() -> dict[str, Path]:
    """Map names to files. `./exported/detectors` shadows the bundled detectors."""
    directories = (get_bundled_directory(), Path("exported").resolve())
    pattern = f"{DETECTOR_SUBDIRECTORY}/*.onnx"
    return {
        path.stem: path for directory in directories for path in sorted(directory.glob(pattern))
    }


def find_detector(detector: str | Path) -> Path:
    """Return the file for a detector name or a path."""
    paths_by_name = list_named_detectors()
    if isinstance(detector, str) and detector in paths_by_name:
        return paths_by_name[detector]
    if Path(detector).is_file():
        return Path(detector)
    problem = f"There is no detector named {detector}."
    if detector in list_named_models():
        problem = f"{detector} is a classifier, not a detector."
    raise ModelError(f"{problem} Pass an .onnx file, or one of: {', '.join(paths_by_name)}.")


def make_detector_error(name: str) -> ModelError:
    return ModelError(f"{name} is a detector, not a classifier. Pass it with --detector.")
