"""The side panel's section for the outputs, which owns them: their status, setup and snapshots."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from desktop.engine.common.errors import SortsightError
from desktop.engine.inference.classifier import Classifier
from desktop.live.config import StationConfig, get_window_config_path, read_config
from desktop.live.outputs.group import OutputGroup
from desktop.live.outputs.serial_port import SerialConfig
from desktop.live.outputs.snapshots import SnapshotsConfig
from desktop.ui.camera.output_dialog import OutputDialog
from desktop.ui.camera.output_status import OutputStatusList
from desktop.ui.camera.snapshot_dialog import SnapshotDialog
from desktop.ui.camera.video_saver import SaveVideoButton
from desktop.ui.jobs import format_error
from desktop.ui.widgets.controls import Button
from desktop.ui.widgets.layouts import create_column
from desktop.ui.widgets.messages import Toast

CLOSE_TIMEOUT_S = 1.5
"""Time for the outputs to flush their queues. The GUI thread is blocked meanwhile."""


class OutputPanel(QWidget):
    review_started = Signal()
    snapshots_labeled = Signal(list)

    def __init__(self, toast: Toast, format_watch_command: Callable[[], str]) -> None:
        super().__init__()
        self.output_group = OutputGroup()
        self._toast, self._format_watch_command = toast, format_watch_command
        self._classifier: Classifier | None = None
        self._new_label_warning = ""
        self.status_list = OutputStatusList(self.output_group)
        self.status_list.label_warning_changed.connect(self._show_label_warning)
        self.setup_button = Button("Set up outputs…", self._open_output_dialog, icon="sliders")
        self.save_video_button = SaveVideoButton(toast)
        self.teach_button = Button("Teach from the snapshots", self._open_snapshots, icon="teach")
        buttons = (self.setup_button, self.save_video_button, self.teach_button)
        self.setLayout(create_column(self.status_list, 2, *buttons))

    def set_classifier(self, classifier: Classifier | None) -> None:
        """The outputs stay open: reopening a serial port would reset the device."""
        previous_labels, self._classifier = self._get_labels(), classifier
        labels = self._get_labels()
        if labels == previous_labels:
            return
        previous_warning, self._new_label_warning = self._new_label_warning, ""
        if previous_labels and set(previous_labels) < set(labels):
            new_labels = [label for label in labels if label not in previous_labels]
            serial_config = self.output_group.config.get_section(SerialConfig)
            self._new_label_warning = serial_config.get_new_label_warning(new_labels)
        self._show_label_warning(self._new_label_warning, previous_warning)

    def start_outputs(self) -> None:
        try:
            self.output_group.configure(_load_saved_config())
        except (SortsightError, OSError) as error:
            self._toast.show_error(f"The outputs are off. {format_error(error)}")

    def stop_outputs(self) -> None:
        self.output_group.close(CLOSE_TIMEOUT_S)

    def refresh_widgets(self) -> None:
        self.teach_button.setVisible(self.output_group.config.get_section(SnapshotsConfig).enabled)
        self.teach_button.setEnabled(self._classifier is not None)
        self.status_list.refresh_rows(self._get_labels())

    def _get_labels(self) -> tuple[str, ...]:
        return self._classifier.info.labels if self._classifier else ()

    def _open_output_dialog(self) -> None:
        try:
            saved_config = _load_saved_config()
        except SortsightError as error:
            self._toast.show_error(str(error))
            return
        command = self._format_watch_command()
        OutputDialog(self, self.output_group, saved_config, self._get_labels(), command).open()

    def _show_label_warning(self, warning: str, previous_warning: str) -> None:
        if warning:
            self._toast.show_error(warning, [("Set up…", self._open_output_dialog)])
        elif self._toast.text_label.text() == previous_warning:
            self._toast.hide()

    def _open_snapshots(self) -> None:
        if self._classifier:
            directory = Path(self.output_group.config.get_section(SnapshotsConfig).directory)
            dialog = SnapshotDialog(self, directory, self._classifier)
            dialog.snapshots_labeled.connect(self.snapshots_labeled)
            dialog.open()
            self.review_started.emit()


def _load_saved_config() -> StationConfig:
    path = get_window_config_path()
    return read_config(path) if path.exists() else StationConfig()
