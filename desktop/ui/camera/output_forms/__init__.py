"""The form for each output's config. An output without one is configured in `station.toml`."""

from collections.abc import Callable
from typing import Any

from desktop.live.outputs.base import OutputConfig
from desktop.live.outputs.log import LogConfig
from desktop.live.outputs.mqtt import MqttConfig
from desktop.live.outputs.serial_port import SerialConfig
from desktop.live.outputs.snapshots import SnapshotsConfig
from desktop.ui.camera.output_forms.base import FormContext, OutputForm
from desktop.ui.camera.output_forms.files import LogForm, SnapshotsForm
from desktop.ui.camera.output_forms.mqtt import MqttForm
from desktop.ui.camera.output_forms.serial_port import SerialForm

FORM_CLASSES: dict[type[OutputConfig], Callable[[Any, FormContext], OutputForm[Any]]] = {
    LogConfig: LogForm,
    SnapshotsConfig: SnapshotsForm,
    SerialConfig: SerialForm,
    MqttConfig: MqttForm,
}
