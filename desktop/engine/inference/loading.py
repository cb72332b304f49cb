"""Loading of model files. Only this module chooses between native and external models."""

import re
from pathlib import Path

from desktop.engine.common.errors import ModelError, UsageError
from desktop.engine.inference.catalog import make_detector_error
from desktop.engine.inference.detector_metadata import DETECTOR_METADATA_KEY
from desktop.engine.inference.metadata import METADATA_KEY, ModelInfo
from desktop.engine.inference.model import Model
from desktop.engine.inference.model_files import check_model_file, load_graph
from desktop.engine.inference.native_model import load_native_model
from desktop.engine.inference.runtime import Session, open_session

_NEWER_VERSION_ERRORS = {
    "IR version": re.compile(r"IR version: (\d+), max supported IR version: (\d+)"),
    "opset": re.compile(r"Opset (\d+) is under development.* till opset (\d+)", re.DOTALL),
}
"""onnxruntime reports the versions that it supports only in these messages."""


def open_model_session(path: Path, thread_count: int) -> Session:
    check_model_file(path)
    try:
        return open_session(path, thread_count)
    except Exception as error:  # onnxruntime's exceptions have no narrower common base class.
        load_graph(path)  # Raises a clearer error if the file is not valid protobuf.
        raise ModelError(_describe_session_error(path, str(error))) from error


def load_model(
    path: Path,
    thread_count: int = 1,
    normalization_name: str | None = None,
    resize_name: str | None = None,
) -> Model:
    """The two names are only valid for an external model that does not specify its own."""
    session = open_model_session(path, thread_count)
    metadata = session.get_modelmeta().custom_metadata_map
    if DETECTOR_METADATA_KEY in metadata:
        raise make_detector_error(path.name)
    if METADATA_KEY not in metadata:
        # Imported on demand, to keep it out of the start-up time for native models.
        from desktop.engine.inference.external.loading import load_external_model

        return load_external_model(path, session, normalization_name, resize_name)
    for parameter, name in (("normalisation", normalization_name), ("resize", resize_name)):
        if name:
            raise UsageError(
                f"{path.name} has its {parameter} built in. Omit `{parameter}`, got {name!r}."
            )
    return load_native_model(path, session, metadata[METADATA_KEY])


def read_model_info(path: Path) -> ModelInfo:
    """Read a model's metadata. For a native model, this creates no inference session."""
    check_model_file(path)
    for entry in load_graph(path).metadata_props:
        if entry.key == METADATA_KEY:
            return ModelInfo.from_json(entry.value, path.name)
    return load_model(path).info


def _describe_session_error(path: Path, message: str) -> str:
    for version_name, pattern in _NEWER_VERSION_ERRORS.items():
        if match := pattern.search(message):
            return (
                f"{path.name} has ONNX {version_name} {match[1]}, which is newer than the "
                f"installed onnxruntime supports. Upgrade onnxruntime, or export the model with "
                f"{version_name} {match[2]} or lower."
            )
    cause = message.rpartition("failed:")[2].strip().partition("\n")[0]
    return f"onnxruntime cannot run {path.name}: {cause}"
