import shlex

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog

from desktop.engine import Classifier
from desktop.live.region import Region
from desktop.ui.settings import edit_settings
from tests.helpers.camera_page import TOP_LEFT_BOX, list_box_labels
from tests.helpers.color_detector import make_scene, write_color_detector
from tests.helpers.samples import write_color_model
from tests.helpers.waiting import wait_until
from tests.helpers.window import drop_paths, get_open_dialog, wait_for_jobs


def activate_item(combo_box, text):
    index = combo_box.findText(text)
    combo_box.setCurrentIndex(index)
    combo_box.activated.emit(index)


def copy_command(view):
    view.output_panel.setup_button.click()
    dialog = get_open_dialog(view)
    dialog.copy_button.click()
    dialog.reject()
    return QGuiApplication.clipboard().text()


def test_scene_mode_shows_one_label_for_the_region(view, stream_server):
    stream_server.image = make_scene({TOP_LEFT_BOX: "red"})
    view.set_region(Region(0.05, 0.05, 0.35, 0.4))
    view.open_source(stream_server.url)
    assert "--mode " not in copy_command(view)

    activate_item(view.pipeline_controls.mode_combo, "The whole scene")

    wait_until(lambda: view.preview.canvas.overlay_text.startswith("red"))
    assert list_box_labels(view) == []
    assert not view.pipeline_controls.detector_combo.isVisible()
    assert "--roi 0.05,0.05,0.35,0.4 --mode scene" in copy_command(view)


def test_mode_is_remembered_for_its_model_alone(open_window, tmp_path):
    first_window = open_window()
    activate_item(first_window.camera_page.pipeline_controls.mode_combo, "Gestures")
    first_window.close()

    assert open_window().camera_page.pipeline_controls.settings.mode == "gestures"
    other_window = open_window(write_color_model(tmp_path / "other.onnx"))
    assert other_window.camera_page.pipeline_controls.mode_combo.currentText() == "Items (default)"


def test_stored_guide_box_is_ignored_and_a_drawn_region_is_not(view, tmp_path):
    path = write_color_model(tmp_path / "hands.onnx", mode="gestures")
    for text, expected in (("0.32,0.18,0.36,0.64", None), ("0,0,0.5,1", Region(0, 0, 0.5, 1))):
        with edit_settings() as settings:
            settings.camera_regions["gestures"] = text
        view.set_classifier(Classifier.open(path))
        assert view.preview.region == expected


def test_dropped_detector_is_used_remembered_and_missed(open_window, color_model, tmp_path):
    path, window = write_color_detector(tmp_path / "my parts.onnx"), open_window()

    drop_paths(window, path)
    wait_for_jobs(window)

    assert window.classifier.path == color_model
    assert "my parts.onnx is a detector" in window.toast.text_label.text()
    assert shlex.join(["--detector", str(path)]) in copy_command(window.camera_page)
    assert open_window().camera_page.pipeline_controls.settings.detector.path == path
    path.unlink()
    camera_page = open_window().camera_page
    assert "The bundled detector is in use" in camera_page.toast.text_label.text()
    assert camera_page.pipeline_controls.settings.detector is None


def test_detector_given_as_the_first_model_keeps_the_stored_one(open_window, color_model, tmp_path):
    open_window().close()
    window = open_window(write_color_detector(tmp_path / "parts.onnx"))
    assert wait_until(lambda: window.classifier).path == color_model
    assert window.camera_page.pipeline_controls.detector_combo.currentText() == "parts.onnx"


def test_classifier_is_refused_as_a_detector(view, color_model, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(color_model), ""))
    detector_combo = view.pipeline_controls.detector_combo
    activate_item(detector_combo, "Open a detector file…")
    assert "is a classifier, not a detector" in view.toast.text_label.text()
    assert detector_combo.currentText() == "Bundled detector"
