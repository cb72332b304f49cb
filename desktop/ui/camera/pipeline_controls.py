"""Selection of the mode, the detector and the region, and their persistence."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from desktop.engine.common.errors import SortsightError
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.detector import Detector
from desktop.engine.inference.metadata import Mode
from desktop.live.region import WHOLE_FRAME, Region
from desktop.live.tracking.frame_processor import PipelineSettings
from desktop.ui.dialogs.files import DialogPurpose, choose_file
from desktop.ui.settings import edit_settings, get_model_key, load_settings
from desktop.ui.widgets.controls import create_combo_box
from desktop.ui.widgets.layouts import create_column
from desktop.ui.widgets.text import escape_tooltip

MODE_TITLES: dict[Mode, str] = {
    "items": "Items",
    "gestures": "Gestures",
    "scene": "The whole scene",
}
MODE_TOOLTIP = (
    "Items: each object counts once.\nGestures: each gesture that a hand holds counts once.\n"
    "The whole scene: the region has one label, such as a door open or shut."
)
DETECTOR_FILE_FILTER = "ONNX detectors (*.onnx);;All files (*)"
VERSION_1_GUIDE_BOX = "0.32,0.18,0.36,0.64"
"""The first release stored this default region for gestures, although no user had drawn it."""


class PipelineControls(QWidget):
    """The mode is stored per model. The detector and the region are stored per mode."""

    settings_changed = Signal()
    failed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.mode: Mode = "items"
        self.region: Region | None = None
        self._classifier: Classifier | None = None
        self._detector: Detector | None = None
        self.mode_combo = create_combo_box("Mode")
        self.mode_combo.setToolTip(escape_tooltip(MODE_TOOLTIP))
        self.mode_combo.activated.connect(lambda index: self.set_mode(list(MODE_TITLES)[index]))
        self.detector_combo = create_combo_box("Detector")
        self.detector_combo.activated.connect(self._on_detector_activated)
        self.setLayout(create_column(self.mode_combo, self.detector_combo))
        self._restore_settings()

    @property
    def settings(self) -> PipelineSettings | None:
        """None without a classifier. Its `mode` is None if that is the model's own."""
        if self._classifier is None:
            return None
        mode = None if self.mode == self._classifier.info.mode else self.mode
        return PipelineSettings(self._classifier, self.region or WHOLE_FRAME, mode, self._detector)

    def set_classifier(self, classifier: Classifier | None) -> None:
        previous, self._classifier = self._classifier, classifier
        if previous and classifier and previous.model is classifier.model:  # A new strictness.
            self.settings_changed.emit()
        else:
            self._restore_settings()

    def set_mode(self, mode: Mode) -> None:
        if classifier := self._classifier:
            with edit_settings() as settings:
                key = get_model_key(classifier.path)
                settings.camera_modes[key] = "" if mode == classifier.info.mode else mode
        self._apply_mode(mode)

    def set_region(self, region: Region | None) -> None:
        """None selects the whole frame."""
        self.region = region
        with edit_settings() as settings:
            settings.camera_regions[self.mode] = str(region or "")
        self.settings_changed.emit()

    def set_detector(self, detector: Detector | None) -> None:
        """None selects the bundled one. Mode `scene` uses none, so a detector ends that mode."""
        if self.mode == "scene":
            self.set_mode("items")
        self._detector = detector
        with edit_settings() as settings:
            settings.camera_detectors[self.mode] = str(detector.path.absolute()) if detector else ""
        self._populate_combos()
        self.settings_changed.emit()

    def _restore_settings(self) -> None:
        mode = self.mode
        if classifier := self._classifier:
            stored_mode = load_settings().camera_modes.get(get_model_key(classifier.path))
            mode = next((key for key in MODE_TITLES if key == stored_mode), classifier.info.mode)
        self._apply_mode(mode)

    def _apply_mode(self, mode: Mode) -> None:
        self.mode, self.region = mode, _load_region(mode)
        path_text = "" if mode == "scene" else load_settings().camera_detectors.get(mode, "")
        if not path_text or self._classifier is None:
            self._detector = None
        elif not (self._detector and self._detector.path == Path(path_text)):
            self._detector = None
            try:
                self._detector = Detector.open(Path(path_text))
            except SortsightError as error:
                self.failed.emit(f"The bundled detector is in use. {error}")
        self._populate_combos()
        self.settings_changed.emit()

    def _populate_combos(self) -> None:
        own_mode = self._classifier.info.mode if self._classifier else None
        self.mode_combo.clear()
        for mode, title in MODE_TITLES.items():
            self.mode_combo.addItem(f"{title} (default)" if mode == own_mode else title)
        self.mode_combo.setCurrentIndex(list(MODE_TITLES).index(self.mode))
        self.setEnabled(self._classifier is not None)
        combo, detector = self.detector_combo, self._detector
        combo.clear()
        combo.addItems(["Bundled detector", *([detector.path.name] if detector else [])])
        combo.setCurrentIndex(combo.count() - 1)
        combo.addItem("Open a detector file…")
        combo.setToolTip(escape_tooltip(str(detector.path) if detector else "Finds the objects"))
        combo.setVisible(self.mode != "scene")

    def _on_detector_activated(self, index: int) -> None:
        is_open_item = index == self.detector_combo.count() - 1
        self._populate_combos()  # Restores the current index, in case the prompt is canceled.
        if index == 0:
            self.set_detector(None)
        elif is_open_item and (
            path := choose_file(self, "Open a detector", DialogPurpose.MODELS, DETECTOR_FILE_FILTER)
        ):
            try:
                self.set_detector(Detector.open(path))
            except SortsightError as error:
                self.failed.emit(str(error))


def _load_region(mode: Mode) -> Region | None:
    regions = load_settings().camera_regions
    # Before mode `scene` existed, a whole-region task ran in mode `items`.
    text = regions.get(mode, regions.get("items", "") if mode == "scene" else "")
    with suppress(SortsightError):
        if (mode, text) != ("gestures", VERSION_1_GUIDE_BOX):
            return Region.parse(text)
    return None
