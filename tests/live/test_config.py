import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.common.errors import UsageError
from desktop.live.config import StationConfig, read_config, save_config
from desktop.live.outputs.log import LogConfig
from desktop.live.outputs.mqtt import MqttConfig
from desktop.live.outputs.serial_port import SerialConfig

STATION_MANUAL = Path(__file__).parents[2] / "docs" / "station.md"
EXAMPLE_TOML = """\
format = 1

[log]
path = "events.csv"  # beside this file

[serial]
port = "COM3"
boot_s = 2

[serial.texts]
plastic = "P"

[mqtt]
enabled = false
host = "broker.test"
"""
SPECIAL_TEXT = st.text("aé😀 .=#[]'\"\\\r\n\t\x00\x1b\x7f", max_size=6)


def write_config(directory, content):
    path = directory / "station.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [EXAMPLE_TOML, "\ufeff" + EXAMPLE_TOML.replace("\n", "\r\n\r\n")],
    ids=["LF", "BOM and CRLF"],
)
def test_config_is_read_with_defaults_and_absolute_paths(tmp_path, text):
    assert read_config(write_config(tmp_path, text)) == StationConfig.from_sections(
        LogConfig(path=str(tmp_path / "events.csv")),
        SerialConfig(port="COM3", boot_delay_s=2, commands={"plastic": "P"}),
        MqttConfig(enabled=False, host="broker.test"),
    )


def test_example_in_manual_is_valid(tmp_path):
    example = STATION_MANUAL.read_text(encoding="utf-8").split("```toml")[1].split("```")[0]
    config = read_config(write_config(tmp_path, example))
    assert all(section.enabled for section in config.sections.values())


def test_values_of_disabled_section_are_not_validated(tmp_path):
    path = write_config(tmp_path, "[serial]\nenabled = false\nbaud = 1\nlate_s = -inf")
    assert read_config(path).get_section(SerialConfig).baud_rate == 1


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("format = 2\n[lights]", "newer Sortsight"),
        ("format = true", "format must be"),
        ("[seriall]", "seriall is not a section"),
        ("mqtt = 24680", "mqtt is not a section"),
        ("[serial]\nport = 'COM3'\nbaut = 1", "serial.baut is not a setting"),
        ("[serial]\nport = 'COM3'\nbaud_rate = 9600", "serial.baud_rate is not a setting"),
        ("[serial]\nbaud = '9600'", "serial.baud has the wrong type. Expected `int`"),
        ("[serial]\nport = 'COM3'\nlate_s = nan", "serial.late_s must be"),
        ("[serial]\ntexts = {red = 1}", "serial.texts[...] has the wrong type. Expected `str`"),
        ("[serial]", "serial.port must be"),
        ("[mqtt]\nhost = 'mqtt://broker.test'", "mqtt.host must be"),
        ("[mqtt]\nhost = 'me:24680@broker.test'", "mqtt.host must be"),
        ("[mqtt]\nhost = 'broker.test:1883'", "mqtt.host must be"),
        ("[mqtt]\nhost = 'b'\nport = 70000", "mqtt.port must be"),
        ("[mqtt]\nhost = 'b'\ntopic = 'a/#'", "mqtt.topic must be"),
        ("[mqtt]\npassword = 24680", "mqtt.password has the wrong type. Expected `str`"),
        ("[mqtt]\npassword = ['24680']", "mqtt.password has the wrong type. Expected `str`"),
        ("[mqtt]\npasword = '24680'", "mqtt.pasword is not a setting"),
        ("[log]\npath = 24680", "log.path has the wrong type. Expected `str`"),
        ('[log]\npath = "C:\\Users\\log.csv"', "line 2"),
        ("[log]".encode("utf-16"), "UTF-8"),
        ("#" * 1_000_001, "too large"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_error_names_key_and_omits_value(tmp_path, content, expected_message):
    with pytest.raises(UsageError, match=re.escape(expected_message)) as error_info:
        read_config(write_config(tmp_path, content))
    assert "24680" not in str(error_info.value)


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_file_with_password_must_be_private(tmp_path):
    path = write_config(tmp_path, EXAMPLE_TOML)
    mqtt_config = MqttConfig(host="b", username="station", password="hunter2")
    save_config(path, StationConfig.from_sections(mqtt_config))
    assert path.stat().st_mode & 0o077 == 0
    assert "hunter2" not in repr(read_config(path))
    path.chmod(0o644)
    with pytest.raises(UsageError, match="chmod 600"):
        read_config(path)


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_systemd_credential_may_have_acl_mask_in_group_bits(tmp_path, monkeypatch):
    path = write_config(tmp_path, "mqtt = {host = 'b', username = 'me', password = 'hunter2'}")
    path.chmod(0o440)
    with pytest.raises(UsageError, match="chmod 600"):
        read_config(path)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert read_config(path).get_section(MqttConfig).password == "hunter2"
    path.chmod(0o444)
    with pytest.raises(UsageError, match="chmod 600"):
        read_config(path)


def test_save_preserves_comments_and_relative_paths(tmp_path):
    path = write_config(tmp_path, EXAMPLE_TOML)
    config = read_config(path).with_section(SerialConfig(port="COM4", commands={"glass": "G"}))
    save_config(path, config)
    assert read_config(path) == config
    assert 'path = "events.csv"  # beside this file' in path.read_text()


def test_file_with_newer_format_is_not_overwritten(tmp_path):
    path = write_config(tmp_path, "format = 2\n")
    with pytest.raises(UsageError):
        save_config(path, StationConfig())
    assert path.read_text() == "format = 2\n"


@given(commands=st.dictionaries(SPECIAL_TEXT, SPECIAL_TEXT, max_size=3), password=SPECIAL_TEXT)
def test_special_characters_round_trip(tmp_path_factory, commands, password):
    path = tmp_path_factory.getbasetemp() / "round-trip.toml"
    config = StationConfig.from_sections(
        SerialConfig(port="COM3", commands=commands),
        MqttConfig(host="b", username="station", password=password),
    )
    save_config(path, config)
    assert read_config(path) == config


def test_serial_delay_is_saved_as_number_or_table(tmp_path):
    path = tmp_path / "station.toml"
    for delay_s in (1.5, {"red": 2, "unsure": 0.5}, 0, {}):
        config = StationConfig.from_sections(SerialConfig(port="COM3", delay_s=delay_s))
        save_config(path, config)
        assert read_config(path) == config
