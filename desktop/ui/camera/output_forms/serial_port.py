"""The form for the serial output."""

from typing import Any

from msgspec.structs import replace
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit

from desktop.engine.common.errors import UsageError
from desktop.engine.inference.results import Status
from desktop.live.outputs.base import ConnectionState, Output, OutputStatus
from desktop.live.outputs.serial_port import SerialConfig, SerialOutput, list_ports
from desktop.ui.camera.output_forms.base import FormContext, OutputForm
from desktop.ui.widgets.controls import Button, ElidedLabel, Label
from desktop.ui.widgets.layouts import create_row
from desktop.ui.widgets.text import escape_tooltip

BAUD_RATES = (9600, 19200, 38400, 57600, 115200)
LINE_ENDING_NAMES = {"\n": "New line", "": "Nothing", "\r\n": "Return and new line", "\r": "Return"}
CAPTION_WIDTH_PX = 110
DELAY_WIDTH_PX = 110
DELAY_TOOLTIP = (
    "Seconds from the moment when the item passes the region’s middle until its text is sent, "
    "for a flap downstream of the camera. Leave it empty to send at once."
)


class SerialForm(OutputForm[SerialConfig]):
    def __init__(self, config: SerialConfig, context: FormContext) -> None:
        description = (
            "A text for each item, to an Arduino or the like. An empty text sends nothing."
        )
        super().__init__(config, "Send to a serial port", description)
        self._initial_config = config
        self._context = context
        self._pending_test_command: str | None = None
        """Held while the port is connecting, since opening it resets an Arduino."""
        self._test_message = ""
        self._was_shown = False
        self._add_connection_fields(config)
        self._add_delay_field(config)
        self._field_layout.addRow(Label("Text for each label", "section"))
        self.command_edits: dict[str, QLineEdit] = {}
        self.delay_edits: dict[str, QLineEdit] = {}
        self.test_buttons: dict[str, Button] = {}
        saved_categories = [category for category, command in config.commands.items() if command]
        for category in dict.fromkeys([*context.labels, Status.UNSURE.value, *saved_categories]):
            self._add_command_field(category, config.get_command(category))
        self._on_delay_scope_changed()

    def build_config(self) -> SerialConfig:
        return replace(
            self._initial_config,
            enabled=self.enabled_checkbox.isChecked(),
            port=self._get_device(),
            baud_rate=self.baud_rate_combo.currentData(),
            line_ending=self.line_ending_combo.currentData(),
            delay_s=self._collect_delays(),
            commands=self._collect_commands(),
        )

    def refresh_status(self, output: Output[Any] | None) -> None:
        """Also sends the pending test command, once `output` has connected."""
        if self._pending_test_command is not None and isinstance(output, SerialOutput):
            state = output.status.state
            if state is ConnectionState.UP:
                output.send_command(self._pending_test_command)
                self._test_message = f"Sent “{self._pending_test_command}”."
            if state is not ConnectionState.CONNECTING:
                self._pending_test_command = None
        super().refresh_status(output)

    def showEvent(self, event: QShowEvent) -> None:
        self._was_shown = True

    def _format_status(self, status: OutputStatus) -> str:
        test_message = self._test_message if status.state is ConnectionState.UP else ""
        return f"{super()._format_status(status)} {test_message}".strip()

    def _add_connection_fields(self, config: SerialConfig) -> None:
        self.port_combo = QComboBox(editable=True)
        self.port_combo.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._populate_ports(config.port)
        refresh_button = Button("Refresh", lambda: self._populate_ports(self._get_device()))
        port_row = create_row(self.port_combo, refresh_button)
        port_row.setStretch(0, 1)
        self.baud_rate_combo = QComboBox()
        for baud_rate in sorted({*BAUD_RATES, config.baud_rate}):
            self.baud_rate_combo.addItem(f"{baud_rate} baud", baud_rate)
        self.baud_rate_combo.setCurrentIndex(self.baud_rate_combo.findData(config.baud_rate))
        self.line_ending_combo = QComboBox()
        # The configured line ending is listed first, which makes it the current item.
        names = {config.line_ending: repr(config.line_ending)} | LINE_ENDING_NAMES
        for line_ending, name in names.items():
            self.line_ending_combo.addItem(name, line_ending)
        self._field_layout.addRow("Port", port_row)
        self._field_layout.addRow("Speed", self.baud_rate_combo)
        self._field_layout.addRow("End with", self.line_ending_combo)

    def _add_delay_field(self, config: SerialConfig) -> None:
        is_per_label = isinstance(config.delay_s, dict) and bool(config.delay_s)
        delay_s = None if isinstance(config.delay_s, dict) else config.delay_s
        self.delay_edit = _create_delay_edit("Delay in seconds", delay_s)
        self.per_label_checkbox = QCheckBox("A delay for each label")
        self.per_label_checkbox.setChecked(is_per_label)
        self.per_label_checkbox.toggled.connect(self._on_delay_scope_changed)
        delay_row = create_row(self.delay_edit, self.per_label_checkbox, None, spacing=12)
        self._field_layout.addRow("Delay (s)", delay_row)

    def _on_delay_scope_changed(self) -> None:
        is_per_label = self.per_label_checkbox.isChecked()
        self.delay_edit.setEnabled(not is_per_label)
        for delay_edit in self.delay_edits.values():
            delay_edit.setVisible(is_per_label)
            if is_per_label and not delay_edit.text():
                delay_edit.setText(self.delay_edit.text())

    def _add_command_field(self, category: str, command: str) -> None:
        command_edit = self.command_edits[category] = QLineEdit(
            command, placeholderText="Sends nothing"
        )
        command_edit.setAccessibleName(category)
        test_button = Button("Test", lambda: self._test_command(command_edit.text()))
        self.test_buttons[category] = test_button
        delay_s = (
            self._initial_config.get_delay_s(category)
            if self.per_label_checkbox.isChecked()
            else None
        )
        delay_edit = self.delay_edits[category] = _create_delay_edit(
            f"Delay of {category}", delay_s
        )
        caption = ElidedLabel(category)
        caption.setFixedWidth(CAPTION_WIDTH_PX)
        self._field_layout.addRow(caption, create_row(command_edit, delay_edit, test_button))

    def _populate_ports(self, selected_device: str) -> None:
        self.port_combo.clear()
        for port in list_ports():
            text = f"{port.description} ({port.device})" if port.description else port.device
            self.port_combo.addItem(text, port.device)
        if (index := self.port_combo.findData(selected_device)) >= 0:
            self.port_combo.setCurrentIndex(index)
        elif selected_device:
            self.port_combo.setEditText(selected_device)

    def _get_device(self) -> str:
        text = self.port_combo.currentText().strip()
        return str(self.port_combo.itemData(self.port_combo.findText(text)) or text)

    def _collect_commands(self) -> dict[str, str]:
        initial_config = self._initial_config
        commands = {category: edit.text() for category, edit in self.command_edits.items()}
        is_unchanged = all(
            initial_config.get_command(key) == text for key, text in commands.items()
        )
        # Saving an empty field marks its label as deliberately silent, so it must have been seen.
        if is_unchanged and not (initial_config.commands and self._was_shown):
            return dict(initial_config.commands)
        return initial_config.commands | commands

    def _collect_delays(self) -> float | dict[str, float]:
        if not self.per_label_checkbox.isChecked():
            delay_s = _parse_delay_s(self.delay_edit.text())
            return {} if delay_s is None else delay_s
        saved_delays_s = self._initial_config.delay_s
        delays_s: dict[str, float | None] = {}
        if isinstance(saved_delays_s, dict):  # It may hold another model's labels.
            delays_s |= saved_delays_s
        delays_s |= {key: _parse_delay_s(edit.text()) for key, edit in self.delay_edits.items()}
        return {key: delay_s for key, delay_s in delays_s.items() if delay_s is not None}

    def _test_command(self, command: str) -> None:
        self._test_message = "" if command else "An empty text sends nothing."
        if self._context.apply_form(self) and command:
            self._pending_test_command = command


def _create_delay_edit(accessible_name: str, delay_s: float | None) -> QLineEdit:
    delay_edit = QLineEdit("" if delay_s is None else str(delay_s), placeholderText="At once")
    delay_edit.setAccessibleName(accessible_name)
    delay_edit.setToolTip(escape_tooltip(DELAY_TOOLTIP))
    delay_edit.setFixedWidth(DELAY_WIDTH_PX)
    return delay_edit


def _parse_delay_s(text: str) -> float | None:
    """Accept a decimal comma and a trailing `s`. An empty text gives None."""
    try:
        return float(text.strip().removesuffix("s").replace(",", ".")) if text.strip() else None
    except ValueError:
        raise UsageError(f"The delay must be a number of seconds, got “{text}”.") from None
