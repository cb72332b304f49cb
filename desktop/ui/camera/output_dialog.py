"""The dialog that edits, tests and saves the output configuration."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QTabWidget, QWidget

from desktop.engine.common.errors import SortsightError
from desktop.live.config import StationConfig, get_window_config_path, save_config
from desktop.live.outputs.group import OutputGroup, check_outputs
from desktop.live.outputs.registry import OUTPUT_SPECS
from desktop.ui.camera.output_forms import FORM_CLASSES
from desktop.ui.camera.output_forms.base import FormContext, OutputForm
from desktop.ui.dialogs.base import Dialog
from desktop.ui.jobs import format_error
from desktop.ui.widgets.controls import Button

STATUS_POLL_INTERVAL_MS = 100
"""Short, so that a Test button seems to respond at once."""
MIN_WIDTH_PX, INITIAL_WIDTH_PX = 560, 600
INITIAL_HEIGHT_PX = 620


class OutputDialog(Dialog):
    """A tab per registered output that has a form. The others keep their saved section.

    Test applies a form to `output_group` itself, because a serial port cannot be opened twice.
    Cancel restores the group's previous config.
    """

    def __init__(
        self,
        parent: QWidget,
        output_group: OutputGroup,
        saved_config: StationConfig,
        labels: Sequence[str],
        watch_command: str,
    ) -> None:
        super().__init__(parent, "Outputs", "Save", min_width_px=MIN_WIDTH_PX)
        self._output_group = output_group
        self._previous_config = output_group.config
        self._saved_config = saved_config
        self.watch_command = watch_command
        self.forms: dict[str, OutputForm[Any]] = {}
        self.tab_widget = QTabWidget()
        context = FormContext(labels, self._apply_form)
        for key, spec in OUTPUT_SPECS.items():
            if form_class := FORM_CLASSES.get(spec.config_class):
                self.forms[key] = form_class(saved_config.sections[key], context)
                self.tab_widget.addTab(self.forms[key], spec.title)
                if labels and saved_config.sections[key].get_label_warning(labels):
                    self.tab_widget.setCurrentWidget(self.forms[key])
        tooltip = f"Runs this station, with the saved outputs, without the window:\n{watch_command}"
        self.copy_button = Button("Copy as a command", self._copy_command, "quiet", tooltip=tooltip)
        self.set_content(self.tab_widget, footer_item=self.copy_button)
        self.resize(INITIAL_WIDTH_PX, INITIAL_HEIGHT_PX)
        self._status_timer = QTimer(self, interval=STATUS_POLL_INTERVAL_MS)
        self._status_timer.timeout.connect(self._refresh_status)
        self._status_timer.start()
        self._refresh_status()

    def confirm(self) -> None:
        config = self._saved_config
        for form in self.forms.values():
            try:
                section = form.build_config()
                check_outputs(StationConfig.from_sections(section))
            except SortsightError, OSError:
                self.tab_widget.setCurrentWidget(form)
                raise
            config = config.with_section(section)
        save_config(get_window_config_path(), config)
        self._output_group.configure(config)
        self.accept()

    def reject(self) -> None:
        try:
            self._output_group.configure(self._previous_config)
        except SortsightError, OSError:  # The previous outputs cannot be restarted.
            self._output_group.configure(StationConfig())
        super().reject()

    def _copy_command(self) -> None:
        QGuiApplication.clipboard().setText(self.watch_command)
        self.copy_button.setText("Copied")

    def _apply_form(self, form: OutputForm[Any]) -> bool:
        try:
            config = self._output_group.config.with_section(form.build_config())
            self._output_group.configure(config)
        except (SortsightError, OSError) as error:
            self.show_error(format_error(error))
            return False
        self.show_error("")
        return True

    def _refresh_status(self) -> None:
        for key, form in self.forms.items():
            form.refresh_status(self._output_group.active_outputs.get(key))
