"""The form for the MQTT output."""

from pathlib import Path

from msgspec.structs import replace
from PySide6.QtWidgets import QCheckBox, QLineEdit, QSpinBox

from desktop.live.outputs.mqtt import MqttConfig
from desktop.ui.camera.output_forms.base import FormContext, OutputForm, resolve_path_text
from desktop.ui.dialogs.files import DialogPurpose, choose_file
from desktop.ui.widgets.controls import Button
from desktop.ui.widgets.layouts import create_row

MAX_TCP_PORT = 65535


class MqttForm(OutputForm[MqttConfig]):
    def __init__(self, config: MqttConfig, context: FormContext) -> None:
        description = "Each item as an event, with the latest state and availability retained."
        super().__init__(config, "Publish to an MQTT broker", description)
        self._initial_config = config
        self.host_edit = QLineEdit(config.host, placeholderText="homeassistant.local")
        self.port_spin_box = QSpinBox(maximum=MAX_TCP_PORT)
        self.port_spin_box.setSpecialValueText("Usual port")
        self.port_spin_box.setValue(config.port)
        self.topic_edit = QLineEdit(config.topic)
        self.username_edit = QLineEdit(config.username, placeholderText="Optional")
        self.password_edit = QLineEdit(config.password, echoMode=QLineEdit.EchoMode.Password)
        self.tls_checkbox = QCheckBox("Encrypt with TLS")
        self.tls_checkbox.setChecked(config.tls)
        self.discovery_checkbox = QCheckBox("Announce to Home Assistant")
        self.discovery_checkbox.setChecked(config.discovery)
        self.test_button = Button("Test", lambda: context.apply_form(self))

        layout = self._field_layout
        layout.addRow("Broker", create_row(self.host_edit, self.port_spin_box, self.test_button))
        layout.addRow("Topic", self.topic_edit)
        layout.addRow("User name", self.username_edit)
        layout.addRow("Password", self.password_edit)
        layout.addRow("", self.tls_checkbox)
        self.ca_file_edit = self._add_path_field(
            "CA certificate", config.ca_file, self._choose_ca_file
        )
        self.ca_file_edit.setPlaceholderText("The system's own")
        self.ca_file_edit.textChanged.connect(lambda: self.tls_checkbox.setChecked(True))
        layout.addRow("", self.discovery_checkbox)

    def build_config(self) -> MqttConfig:
        uses_tls = self.tls_checkbox.isChecked()
        return replace(
            self._initial_config,
            enabled=self.enabled_checkbox.isChecked(),
            host=self.host_edit.text().strip(),
            port=self.port_spin_box.value(),
            topic=self.topic_edit.text().strip(),
            username=self.username_edit.text(),
            password=self.password_edit.text(),
            tls=uses_tls,
            ca_file=resolve_path_text(self.ca_file_edit.text()) if uses_tls else "",
            discovery=self.discovery_checkbox.isChecked(),
        )

    def _choose_ca_file(self) -> Path | None:
        title = "The broker's CA certificate"
        return choose_file(self, title, DialogPurpose.CERTIFICATE, "All files (*)")
