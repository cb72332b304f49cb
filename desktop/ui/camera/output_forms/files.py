"""Forms for the outputs that write files: the CSV log and the snapshots."""

from pathlib import Path

from desktop.engine.common.user_directories import get_data_directory
from desktop.live.outputs.log import LogConfig
from desktop.live.outputs.snapshots import SnapshotsConfig
from desktop.ui.camera.output_forms.base import FormContext, OutputForm, resolve_path_text
from desktop.ui.dialogs.files import DialogPurpose, choose_directory

DEFAULT_LOG_NAME = "sortsight-log.csv"


class LogForm(OutputForm[LogConfig]):
    def __init__(self, config: LogConfig, context: FormContext) -> None:
        description = "A row for each item, added to a CSV file that spreadsheets open."
        super().__init__(config, "Keep a log", description)
        self.path_edit = self._add_path_field(
            "File", config.path or str(Path.home() / DEFAULT_LOG_NAME), self._choose_log_path
        )

    def build_config(self) -> LogConfig:
        return LogConfig(
            enabled=self.enabled_checkbox.isChecked(), path=resolve_path_text(self.path_edit.text())
        )

    def _choose_log_path(self) -> Path | None:
        directory = choose_directory(self, "A folder for the log", DialogPurpose.LOG)
        return directory and directory / (Path(self.path_edit.text()).name or DEFAULT_LOG_NAME)


class SnapshotsForm(OutputForm[SnapshotsConfig]):
    def __init__(self, config: SnapshotsConfig, context: FormContext) -> None:
        description = "A picture of each item, in a folder for each label, ready to teach from."
        super().__init__(config, "Save snapshots", description)
        self.directory_edit = self._add_path_field(
            "Folder",
            config.directory or str(get_data_directory() / "snapshots"),
            lambda: choose_directory(self, "A folder for snapshots", DialogPurpose.SNAPSHOTS),
        )

    def build_config(self) -> SnapshotsConfig:
        return SnapshotsConfig(
            enabled=self.enabled_checkbox.isChecked(),
            directory=resolve_path_text(self.directory_edit.text()),
        )
