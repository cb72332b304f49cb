"""Inference of the image layout from the shape of an external graph's input."""

from pathlib import Path

import numpy as np

from desktop.engine.common.errors import ModelError
from desktop.engine.inference.external.config import make_non_classifier_error
from desktop.engine.inference.external.model import InputSpec
from desktop.engine.inference.external.preprocessing import ResizeCropTransform
from desktop.engine.inference.metadata import MAX_INPUT_SIDE_PX
from desktop.engine.inference.runtime import Session

type Shape = list[int | None]
"""None is a dynamic axis."""

DEFAULT_SIDE_PX = 224
"""The ImageNet convention, for a graph with dynamic axes whose files specify no size."""
MAX_INPUT_ELEMENTS = 200_000_000
"""Limits the input tensor of a graph with a fixed batch size to 800 MB in float32."""
MNIST_SIDE_PX = 28
"""The only size at which a flat input is taken for an image rather than a feature vector."""

_DTYPE_BY_TENSOR_TYPE = {
    "tensor(float)": "float32",
    "tensor(float16)": "float16",
    "tensor(double)": "float64",
    "tensor(uint8)": "uint8",
}


def infer_input_spec(
    path: Path, session: Session, transform: ResizeCropTransform | None
) -> InputSpec:
    """`transform` is the one that the model's files specify, if any."""
    inputs = session.get_inputs()
    graph_shape = shape = None
    if len(inputs) == 1 and inputs[0].type in _DTYPE_BY_TENSOR_TYPE:
        graph_shape = [
            size if isinstance(size, int) and size > 0 else None for size in inputs[0].shape
        ]
        shape = _expand_to_four_axes(graph_shape)
    if graph_shape is None or shape is None:
        signature = ", ".join(f"{node.name} {node.type} {node.shape}" for node in inputs)
        raise make_non_classifier_error(path, f"a model that takes {signature or 'no input'}")
    channels_first = shape[1] in (1, 3) or (shape[3] not in (1, 3) and shape[1] is None)
    channel_count, height, width = shape[1:] if channels_first else (shape[3], *shape[1:3])
    if channel_count not in (1, 3, None):
        raise make_non_classifier_error(
            path, f"a model whose input, of shape {shape}, is neither RGB nor grayscale"
        )
    input_spec = InputSpec(
        name=inputs[0].name,
        dtype=_DTYPE_BY_TENSOR_TYPE[inputs[0].type],
        batch_size=shape[0] or 1,
        channel_count=channel_count or 3,
        channels_first=channels_first,
        transform=transform
        or ResizeCropTransform(
            width or height or DEFAULT_SIDE_PX, height or width or DEFAULT_SIDE_PX
        ),
        reduced_shape=None if shape == graph_shape else tuple(size or 1 for size in graph_shape),
    )
    _check_input_size(path, input_spec, width, height)
    return input_spec


def _expand_to_four_axes(shape: Shape) -> Shape | None:
    """Restore an omitted batch or channel axis. Return None if `shape` is not an image's.

    With fewer axes, a dynamic height or width suggests a sequence model, such as one for audio.
    """
    match shape:
        case [_, _, _, _]:
            return shape
        case [3, int(), int()] | [int(), int(), 3] if shape[0] != 1:
            return [1, *shape]
        case [batch_size, int(height), int(width)] if min(height, width) > 3:
            return [batch_size, 1, height, width]
        case [batch_size, pixel_count] if pixel_count == MNIST_SIDE_PX**2:
            return [batch_size, 1, MNIST_SIDE_PX, MNIST_SIDE_PX]
    return None


def _check_input_size(
    path: Path, input_spec: InputSpec, graph_width_px: int | None, graph_height_px: int | None
) -> None:
    """A graph size of None is a dynamic axis."""
    width_px, height_px = input_spec.transform.width_px, input_spec.transform.height_px
    if graph_width_px not in (None, width_px) or graph_height_px not in (None, height_px):
        raise ModelError(
            f"{path.name}: the graph's input is {graph_width_px} x {graph_height_px} px, but its "
            f"config specifies {width_px} x {height_px} px. Export the model again."
        )
    sides_px = np.append(input_spec.transform.resize_px or 1, (width_px, height_px))
    is_in_range = sides_px.min() > 0 and sides_px.max() <= MAX_INPUT_SIDE_PX
    if not is_in_range or input_spec.batch_size * width_px * height_px * 3 > MAX_INPUT_ELEMENTS:
        raise ModelError(
            f"{path.name}: an input of {input_spec.batch_size} x {width_px} x {height_px} px "
            f"exceeds the limits. Export the model with batch size 1 and at most "
            f"{MAX_INPUT_SIDE_PX} px per side."
        )
