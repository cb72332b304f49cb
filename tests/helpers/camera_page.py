"""Videos for the color detector, and queries of the camera page's state."""

from desktop.engine.inference.boxes import Box
from tests.helpers.color_detector import make_scene
from tests.helpers.samples import COLORS
from tests.helpers.scenes import make_plain_background
from tests.helpers.waiting import wait_until
from tests.helpers.window import VIDEO_FPS, write_video

# Edges lie on the detector's grid. With noise, a half-covered cell would split a box.
TOP_LEFT_BOX, BOTTOM_RIGHT_BOX = Box(0.125, 0.125, 0.25, 0.25), Box(0.625, 0.625, 0.25, 0.25)
CENTER_BOX = Box(0.25, 0.25, 0.5, 0.5)
VIDEO_SIZE_PX = (128, 128)
"""The boxes then also lie on the grid of JPEG blocks, which keeps their edges sharp."""


def make_item_image(color):
    """The empty scene of a stream, with a square of `color`: an RGB triple or a key of `COLORS`."""
    image = make_plain_background()
    CENTER_BOX.crop_image(image)[:] = COLORS.get(color, color)
    return image


def write_scenes(path, *scenes):
    """Each scene is a duration in seconds, and the objects for `make_scene`."""
    frames = []
    for duration_s, objects in scenes:
        frames += [make_scene(objects, VIDEO_SIZE_PX)] * round(duration_s * VIDEO_FPS)
    return str(write_video(path, frames))


def list_box_labels(view):
    """Return None for a box without a label."""
    return [item.result and item.result.label for item in view.preview.canvas.list_object_boxes()]


def wait_for_label(view, label):
    wait_until(lambda: label in list_box_labels(view))


def wait_for_end(view):
    wait_until(lambda: view.preview.player.is_at_end and view.preview.retry_button.isVisible())
