"""A tiny real ONNX detector with exact boxes, and scenes for it."""

import numpy as np
import onnx

from desktop.engine.inference.catalog import DETECTOR_SUBDIRECTORY, HAND_DETECTOR, ITEM_DETECTOR
from desktop.engine.inference.detector_metadata import DETECTOR_METADATA_KEY, DetectorInfo
from desktop.engine.inference.tensor_names import DETECTOR_OUTPUT
from tests.helpers.samples import COLORS, make_image

# A cell is 2 x 2 px. A saturated cell's box spans the saturated cells in its row and its column,
# so the objects must be rectangles that share neither rows nor columns.
DETECTOR_GRAPH = """
<ir_version: 10, opset_import: ["": 20]>
saturation (uint8[1, H, W, 3] image) => (float[1, 5, R, C] OUTPUT)
<int64[1] channel_axis = {1}, int64 row_axis = {2}, int64 column_axis = {3},
 float min_chroma = {95.0}, float half = {0.5}>
{
    values = Cast<to = 1>(image)
    planes = Transpose<perm = [0, 3, 1, 2]>(values)
    cells = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(planes)
    maximum = ReduceMax(cells, channel_axis)
    minimum = ReduceMin(cells, channel_axis)
    chroma = Sub(maximum, minimum)
    is_saturated = Greater(chroma, min_chroma)
    score = Cast<to = 1>(is_saturated)
    left = CumSum(score, column_axis)
    top = CumSum(score, row_axis)
    right = CumSum<reverse = 1>(score, column_axis)
    bottom = CumSum<reverse = 1>(score, row_axis)
    counts = Concat<axis = 1>(left, top, right, bottom)
    distances = Sub(counts, half)
    OUTPUT = Concat<axis = 1>(score, distances)
}
""".replace("OUTPUT", DETECTOR_OUTPUT)


def write_color_detector(path):
    model = onnx.parser.parse_model(DETECTOR_GRAPH)
    onnx.helper.set_model_props(model, {DETECTOR_METADATA_KEY: DetectorInfo(256, 0.5).to_json()})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def shadow_bundled_detectors(directory):
    """The color detector replaces both, while `directory` is the working directory."""
    for name in (ITEM_DETECTOR, HAND_DETECTOR):
        write_color_detector(directory / "exported" / DETECTOR_SUBDIRECTORY / f"{name}.onnx")


def make_scene(objects, size=(320, 240), seed=0):
    """Return a gray RGB image. `objects` maps a `Box` to an RGB triple or a key of `COLORS`."""
    image = make_image(None, size, seed)
    for box, color in objects.items():
        box.crop_image(image)[:] = np.array(COLORS.get(color, color))
    return image
