"""The platform-specific parts of local cameras: enumeration and macOS's access permission."""

import importlib
import re
import sys
from typing import Any

import cv2
from cv2_enumerate_cameras import enumerate_cameras

CAMERA_BACKEND = {"win32": cv2.CAP_DSHOW, "darwin": cv2.CAP_AVFOUNDATION}.get(
    sys.platform, cv2.CAP_V4L2
)
PROCESSOR_NODE_PATTERN = re.compile(
    r"^(bcm2835-(isp|codec)|pispbe|rpivid|rpi-hevc|rkisp|ipu3-|Intel IPU\d|unicam-embedded"
    r"|rp1-cfe-(?!csi2_ch0))"
)
"""V4L2 capture nodes of image signal processors, codecs and metadata, which deliver no images."""
SECONDARY_NODE_PATTERN = re.compile(r"\bIR\b|(?i:infrared)|: Integrated I$|^unicam|^rp1-cfe")
"""A laptop's infrared camera, whose name V4L2 cuts to 31 characters, and a Raspberry Pi's ribbon
camera, whose error explains how to use it."""
AUTHORIZATION_NOT_DETERMINED = 0
"""`AVAuthorizationStatusNotDetermined`."""


def find_cameras() -> dict[int, str]:
    """Return camera names by ascending index. Secondary nodes count only if there is no other."""
    names = {
        camera.index: camera.name or f"Camera {camera.index}"
        for camera in sorted(enumerate_cameras(CAMERA_BACKEND), key=lambda camera: camera.index)
        if not PROCESSOR_NODE_PATTERN.search(camera.name or "")
    }
    primary_names = {
        index: name for index, name in names.items() if not SECONDARY_NODE_PATTERN.search(name)
    }
    return primary_names or names


def is_permission_pending() -> bool:
    """Whether the user has yet to allow or deny camera access. False except on macOS."""
    if CAMERA_BACKEND != cv2.CAP_AVFOUNDATION:
        return False
    framework = _import_av_foundation()
    status = framework.AVCaptureDevice.authorizationStatusForMediaType_(framework.AVMediaTypeVideo)
    return bool(status == AUTHORIZATION_NOT_DETERMINED)


def request_permission() -> None:
    """Show macOS's prompt, without waiting. OpenCV cannot show it from the capture thread."""
    if is_permission_pending():
        framework = _import_av_foundation()
        framework.AVCaptureDevice.requestAccessForMediaType_completionHandler_(
            framework.AVMediaTypeVideo, lambda _is_granted: None
        )


def _import_av_foundation() -> Any:
    """cv2-enumerate-cameras installs it, on macOS only."""
    return importlib.import_module("AVFoundation")
