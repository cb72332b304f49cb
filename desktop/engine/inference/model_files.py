"""Validation and parsing of ONNX files, and access to their sidecar files."""

import mmap
import os
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from desktop.engine.common.errors import ModelError

if TYPE_CHECKING:
    import onnx

MAX_MODEL_BYTES = 2**31
"""Protobuf's limit on the size of a message."""
NON_ONNX_FORMATS = {
    **dict.fromkeys((".pt", ".pth", ".ckpt"), "a PyTorch"),
    **dict.fromkeys((".h5", ".keras"), "a Keras"),
    ".safetensors": "a weights",
    ".tflite": "a TensorFlow Lite",
}


def check_model_file(path: Path) -> None:
    """Raise ModelError unless `path` is readable and all its external data is in its directory."""
    if format_name := NON_ONNX_FORMATS.get(path.suffix.lower()):
        raise ModelError(
            f"{path.name} is {format_name} file. Export the model to ONNX, and open that."
        )
    try:
        if not 0 < path.stat().st_size < MAX_MODEL_BYTES:
            raise _make_corruption_error(path)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            # Every tensor with external data has this key, so most files need not be parsed.
            may_have_external_data = data.find(b"location") >= 0
    except OSError as error:
        raise ModelError(f"{path.name} cannot be read: {error.strerror}.") from error
    if may_have_external_data:
        for name in set(_find_external_data_locations(load_graph(path))):
            if find_sidecar_file(path, name) is None:
                raise ModelError(
                    f"{path.name} stores its weights in {name}, which is missing. "
                    "Put it in the same directory."
                )


def load_graph(path: Path) -> onnx.ModelProto:
    """Parse the file without loading external data."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise _make_corruption_error(path) from error
    if not model.graph.node:
        raise _make_corruption_error(path)
    return model


def find_sidecar_file(model_path: Path, name: str) -> Path | None:
    """Return the file `name` in the model's directory, or None. Path traversal is a ModelError."""
    windows_path, path = PureWindowsPath(name), model_path.parent / name
    if not (windows_path.anchor or ".." in windows_path.parts or "\0" in name):
        real_path = Path(os.path.realpath(path))
        is_inside = real_path.is_relative_to(model_path.parent.resolve())
        # In the Hugging Face cache, a model and its sidecar files are symlinks into one directory.
        if is_inside or real_path.parent == model_path.resolve().parent:
            return path if path.is_file() else None
    raise ModelError(
        f"{model_path.name} references {name}, which is outside its directory and is not read."
    )


def _make_corruption_error(path: Path) -> ModelError:
    return ModelError(f"{path.name} is corrupt or is not an ONNX model. Export or copy it again.")


def _find_external_data_locations(message: Any) -> Iterator[str]:
    """Search a protobuf message recursively, since subgraphs and attributes hold tensors too."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield from (str(entry.value) for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _find_external_data_locations(child)
