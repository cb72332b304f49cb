"""Process-wide state, observed in a subprocess that nothing has configured yet."""

import os
import subprocess
import sys
from pathlib import Path

import pillow_heif
from PIL import Image

from tests.helpers.samples import make_image, save_image

HOST_PROGRAM = """
import os, sys, warnings
import cv2, pillow_heif
from PIL import Image

def get_process_state():
    return {
        "opencv_threads": cv2.getNumThreads(),
        "pixel_limit": Image.MAX_IMAGE_PIXELS,
        "pillow_openers": dict(Image.OPEN),
        "heif_thumbnails": pillow_heif.options.THUMBNAILS,
        "warning_filters": list(warnings.filters),
        "environment": dict(os.environ),
    }

Image.init()
cv2.setNumThreads(3)
initial_state = get_process_state()

from desktop.engine import Classifier
from desktop.engine.common.process import configure_process

def print_changed_keys():
    print(*(key for key, value in get_process_state().items() if value != initial_state[key]))

print(*(result.label for result in Classifier.open(sys.argv[1]).classify_paths(sys.argv[2])))
print_changed_keys()
configure_process()
print_changed_keys()
"""


def test_only_configure_process_changes_process_state(color_model, tmp_path):
    for suffix in ("jpg", "png", "tiff", "gif", "webp", "avif", "bmp"):
        save_image(make_image("red"), tmp_path / f"red.{suffix}")
    pillow_heif.from_pillow(Image.fromarray(make_image("red"))).save(tmp_path / "red.heic")
    output = subprocess.check_output(
        [sys.executable, "-c", HOST_PROGRAM, color_model, tmp_path],
        cwd=Path(__file__).parents[3],
        env={name: value for name, value in os.environ.items() if not name.startswith("ORT_")},
        text=True,
    )
    labels, changed_by_library, changed_by_configure = map(str.split, output.splitlines())
    assert labels == ["red"] * 8
    assert changed_by_library == []
    assert changed_by_configure == [
        "opencv_threads",
        "pixel_limit",
        "warning_filters",
        "environment",
    ]
