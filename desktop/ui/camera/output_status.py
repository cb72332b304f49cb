"""The connection status of each active output."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from desktop.live.outputs.base import ConnectionState
from desktop.live.outputs.group import OutputGroup
from desktop.live.outputs.registry import OUTPUT_SPECS
from desktop.ui.widgets.controls import Label, set_role
from desktop.ui.widgets.layouts import create_column, create_frame, create_row
from desktop.ui.widgets.text import escape_tooltip

ROLE_BY_STATE = {
    ConnectionState.UP: "good",
    ConnectionState.CONNECTING: "muted",
    ConnectionState.DOWN: "danger",
}


class OutputStatusList(QWidget):
    """A row per registered output, visible while that output is active."""

    label_warning_changed = Signal(str, str)
    """An output's new and previous `get_label_warning`."""

    def __init__(self, output_group: OutputGroup) -> None:
        super().__init__()
        self._output_group = output_group
        self.state_labels = {key: Label() for key in OUTPUT_SPECS}
        self._detail_labels = {key: Label(role="small", wrap=True) for key in OUTPUT_SPECS}
        self._label_warnings = dict.fromkeys(OUTPUT_SPECS, "")
        self._rows = {}
        for key, spec in OUTPUT_SPECS.items():
            header = create_row(Label(spec.title), None, self.state_labels[key])
            self._rows[key] = create_frame(
                create_column(header, self._detail_labels[key], spacing=2)
            )
        self._placeholder = Label("A servo, a broker, a log or snapshots.", "muted", wrap=True)
        self.setLayout(create_column(self._placeholder, *self._rows.values()))
        self.refresh_rows(())

    def refresh_rows(self, labels: Sequence[str]) -> None:
        """`labels` are the current model's, and are empty while there is none."""
        active_outputs = self._output_group.active_outputs
        self._placeholder.setVisible(not active_outputs)
        for key, row in self._rows.items():
            row.setVisible(key in active_outputs)
            warning = self._update_label_warning(key, labels)
            if output := active_outputs.get(key):
                status = output.status
                suffix = f", {output.dropped_count:,} missed" if output.dropped_count else ""
                self.state_labels[key].setText(status.state.capitalize() + suffix)
                set_role(self.state_labels[key], ROLE_BY_STATE[status.state])
                detail = status.detail if status.state is ConnectionState.DOWN else warning
                self._detail_labels[key].setText(detail)
                self._detail_labels[key].setVisible(bool(detail))
                row.setToolTip(escape_tooltip(output.destination))

    def _update_label_warning(self, key: str, labels: Sequence[str]) -> str:
        section, previous_warning = (
            self._output_group.config.sections[key],
            self._label_warnings[key],
        )
        warning = self._label_warnings[key] = section.get_label_warning(labels) if labels else ""
        if warning != previous_warning:
            self.label_warning_changed.emit(warning, previous_warning)
        return warning
