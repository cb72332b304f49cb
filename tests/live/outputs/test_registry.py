import pytest
from msgspec import field

from desktop.engine.common.errors import UsageError
from desktop.live.config import read_config, save_config
from desktop.live.outputs.base import Output, OutputConfig
from desktop.live.outputs.group import OutputGroup
from desktop.live.outputs.registry import OUTPUT_SPECS, OutputSpec
from tests.helpers.events import make_event
from tests.helpers.waiting import wait_until


class MemoryConfig(OutputConfig, frozen=True, kw_only=True):
    category_prefix: str = field(default="", name="prefix")


class MemoryOutput(Output):
    def __init__(self, config):
        super().__init__("memory")
        self._config, self.payloads = config, []

    def _create_payload(self, event):
        return self._config.category_prefix + event.category

    def _connect(self):
        pass

    def _write_payload(self, payload):
        self.payloads.append(payload)


@pytest.mark.parametrize("spec", OUTPUT_SPECS.values(), ids=OUTPUT_SPECS)
def test_validation_error_names_registry_key(spec):
    with pytest.raises(UsageError, match=rf"^{spec.key}\.\w+ must be"):
        spec.config_class()


def test_registered_output_is_read_saved_and_run(tmp_path, monkeypatch):
    spec = OutputSpec("memory", "Memory", MemoryConfig, MemoryOutput)
    monkeypatch.setitem(OUTPUT_SPECS, spec.key, spec)
    path = tmp_path / "station.toml"
    path.write_text("[memory]\nprefix = 'old '")
    save_config(path, read_config(path).with_section(MemoryConfig(category_prefix="new ")))

    output_group = OutputGroup()
    output_group.configure(read_config(path))
    output = output_group.active_outputs["memory"]
    wait_until(lambda: output_group.is_ready)
    output_group.send_event(make_event("red"))
    output_group.close()
    assert output.payloads == ["new red"]
