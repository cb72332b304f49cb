import pytest

from desktop.live.config import StationConfig
from desktop.live.outputs import base
from desktop.live.outputs.group import OutputGroup
from tests.helpers.waiting import wait_until


@pytest.fixture
def output_group(monkeypatch):
    monkeypatch.setattr(base, "RECONNECT_INTERVAL_S", 0.05)
    monkeypatch.setattr(base, "POLL_INTERVAL_S", 0.02)
    group = OutputGroup()
    yield group
    group.close()


@pytest.fixture
def start_output(output_group):
    """A function that starts one output, and returns it after its first connection attempt."""

    def start(config):
        output_group.configure(StationConfig.from_sections(config))
        wait_until(lambda: output_group.is_ready)
        [output] = output_group.active_outputs.values()
        return output

    return start
