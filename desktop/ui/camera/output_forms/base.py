"""The base class of the output forms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QWidget

from desktop.live.outputs.base import Output, OutputConfig, OutputStatus
from desktop.ui.camera.output_status import ROLE_BY_STATE
from desktop.ui.widgets.controls import Button, Label, set_role
from desktop.ui.widgets.layouts import create_column, create_frame, create_row, create_scroll_area


@dataclass(frozen=True)
class FormContext:
    labels: Sequence[str]
    """The current model's labels."""
    apply_form: Callable[[OutputForm[Any]], bool]
    """Applies a form's config to the active outputs without saving it. Returns False on error."""


class OutputForm[ConfigT: OutputConfig](QWidget):
    """An enable checkbox, a description, the subclass's fields and the output's status."""

    def __init__(self, config: ConfigT, checkbox_text: str, description: str) -> None:
        super().__init__()
        self.enabled_checkbox = QCheckBox(checkbox_text)
        self.enabled_checkbox.setChecked(config.enabled)
        self.status_label = Label(wrap=True)
        layout = self._field_layout = QFormLayout()
        layout.setContentsMargins(0, 0, 8, 0)
        layout.setSpacing(8)
        layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        layout.setLabelAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        field_frame = create_frame(layout)
        field_frame.setEnabled(config.enabled)
        self.enabled_checkbox.toggled.connect(field_frame.setEnabled)
        self.setLayout(
            create_column(
                12,
                self.enabled_checkbox,
                Label(description, "muted", wrap=True),
                6,
                create_scroll_area(create_column(field_frame, None)),
                self.status_label,
            )
        )

    def build_config(self) -> ConfigT:
        """Return the config that the fields hold. Raises `UsageError` for an invalid value."""
        raise NotImplementedError

    def refresh_status(self, output: Output[Any] | None) -> None:
        """Display the status of `output`, which is None while it is inactive."""
        self.status_label.setVisible(output is not None)
        if output:
            status = output.status
            self.status_label.setText(self._format_status(status))
            set_role(self.status_label, ROLE_BY_STATE[status.state])

    def _format_status(self, status: OutputStatus) -> str:
        return f"{status.state.capitalize()}: {status.detail}."

    def _add_path_field(
        self, caption: str, initial_path: str, choose_path: Callable[[], Path | None]
    ) -> QLineEdit:
        path_edit = QLineEdit(initial_path)
        path_edit.setAccessibleName(caption)
        browse_button = Button(
            "Choose…", lambda: path_edit.setText(str(choose_path() or path_edit.text()))
        )
        self._field_layout.addRow(caption, create_row(path_edit, browse_button))
        return path_edit


def resolve_path_text(text: str) -> str:
    """Resolve a path against the home directory: a GUI's working directory is arbitrary."""
    text = text.strip()
    if text == "~" or text.startswith(("~/", "~\\")):
        text = text[2:] or "."
    return str(Path.home() / text) if text else ""
