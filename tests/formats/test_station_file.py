import tomllib
from pathlib import Path

import pytest

from desktop.live.config import StationConfig, read_config, save_config
from desktop.live.outputs.log import LogConfig
from desktop.live.outputs.mqtt import MqttConfig
from desktop.live.outputs.serial_port import SerialConfig
from desktop.live.outputs.snapshots import SnapshotsConfig

SAMPLE_PATH = Path(__file__).parent / "v1" / "station.toml"

pytestmark = pytest.mark.skipif(
    not Path("/home/user").is_absolute(), reason="the sample has POSIX paths"
)


@pytest.fixture
def config_path(tmp_path):
    """A private copy of the sample, which has a password. Git does not store that file mode."""
    path = SAMPLE_PATH.copy_into(tmp_path)
    path.chmod(0o600)
    return path


def test_version_1_opens_with_every_value(config_path):
    assert read_config(config_path) == StationConfig.from_sections(
        LogConfig(path="/home/user/events.csv"),
        SnapshotsConfig(directory="/home/user/snapshots"),
        SerialConfig(
            port="/dev/ttyACM0",
            baud_rate=115200,
            line_ending="\r\n",
            boot_delay_s=2.0,
            max_latency_s=0.5,
            commands={"red": "R", "green": "G", "unsure": "?"},
        ),
        MqttConfig(
            enabled=False,
            host="localhost",
            port=8884,
            topic="sortsight/kitchen",
            username="station",
            password="example-password",
            tls=True,
            ca_file="/home/user/ca.pem",
            discovery=False,
        ),
    )


def test_new_file_has_keys_and_values_of_version_1(config_path, tmp_path):
    new_path = tmp_path / "new.toml"
    save_config(new_path, read_config(config_path))
    assert tomllib.loads(new_path.read_text()) == tomllib.loads(SAMPLE_PATH.read_text())


def test_saving_unchanged_config_preserves_version_1_file(config_path):
    save_config(config_path, read_config(config_path))
    assert config_path.read_bytes() == SAMPLE_PATH.read_bytes()
