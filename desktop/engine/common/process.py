"""Process-wide settings. Sortsight's entry points apply them; the library never does."""

import os
import warnings


def configure_process() -> None:
    """Configure a process that Sortsight owns. Idempotent."""
    import cv2
    from PIL import Image

    from desktop.engine.common.pixel_limit import PILLOW_MAX_PIXELS

    # Covers child processes, and libraries that import onnxruntime before `inference.runtime` does.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # Each worker thread processes one image, so OpenCV's own pool would oversubscribe the cores.
    cv2.setNumThreads(1)
    # `read_image` enforces Sortsight's own limit. Pillow's default rejects a 200 MP phone photo.
    Image.MAX_IMAGE_PIXELS = PILLOW_MAX_PIXELS
    # Pillow warns about malformed metadata in decodable images, without naming the file.
    warnings.filterwarnings("ignore", module=r"PIL\.")
