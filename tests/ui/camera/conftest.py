import onnx
import pytest

from desktop.engine import Classifier
from desktop.engine.inference.catalog import DETECTOR_SUBDIRECTORY, HAND_DETECTOR, ITEM_DETECTOR
from desktop.live.capture import frame_grabber
from desktop.ui.camera import preview
from desktop.ui.camera.view import CameraView
from tests.helpers.color_detector import write_color_detector
from tests.helpers.loopback import MjpegServer
from tests.helpers.waiting import wait_until


@pytest.fixture(autouse=True)
def exact_detectors(tmp_path, monkeypatch):
    """Items are saturated shapes, and there are no hands."""
    directory = tmp_path / "exported" / DETECTOR_SUBDIRECTORY
    write_color_detector(directory / f"{ITEM_DETECTOR}.onnx")
    hand_detector_path = write_color_detector(directory / f"{HAND_DETECTOR}.onnx")
    model = onnx.load(hand_detector_path)
    min_chroma = next(tensor for tensor in model.graph.initializer if tensor.name == "min_chroma")
    min_chroma.float_data[0] = 256
    onnx.save(model, hand_detector_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def view(qtbot, color_model, monkeypatch):
    """The camera page, shown on a machine without cameras."""
    monkeypatch.setattr(preview, "list_cameras", list)
    monkeypatch.setattr(frame_grabber, "RECONNECT_INTERVAL_S", 0.05)
    view = CameraView()
    qtbot.addWidget(view)
    view.set_classifier(Classifier.open(color_model))
    view.resize(1000, 640)
    view.show()
    view.activateWindow()
    wait_until(view.isActiveWindow)
    return view


@pytest.fixture
def stream_server(view):
    with MjpegServer() as server:
        yield server
        view.stop()
