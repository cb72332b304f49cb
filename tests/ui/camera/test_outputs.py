from desktop.live.config import StationConfig, get_window_config_path, read_config, save_config
from desktop.live.outputs.log import LogConfig
from desktop.live.outputs.mqtt import MqttConfig
from desktop.live.outputs.registry import OUTPUT_SPECS
from desktop.live.outputs.serial_port import SerialConfig
from desktop.ui.camera.output_dialog import OutputDialog
from desktop.ui.camera.output_forms import FORM_CLASSES
from tests.helpers.camera_page import (
    make_item_image,
)
from tests.helpers.loopback import VirtualSerialPort
from tests.helpers.samples import open_color_model
from tests.helpers.waiting import wait_until


def open_output_dialog(view):
    view.output_panel.setup_button.click()
    return view.findChild(OutputDialog)


def save_sections(*sections):
    save_config(get_window_config_path(), StationConfig.from_sections(*sections))


def test_dialog_has_a_tab_per_registered_output(view):
    tab_widget = open_output_dialog(view).tab_widget
    titles = [tab_widget.tabText(index) for index in range(tab_widget.count())]
    assert titles == [spec.title for spec in OUTPUT_SPECS.values()]


def test_output_without_a_form_keeps_its_saved_section(view, monkeypatch, tmp_path):
    log_config = LogConfig(path=str(tmp_path / "log.csv"))
    save_sections(log_config)
    monkeypatch.delitem(FORM_CLASSES, LogConfig)
    dialog = open_output_dialog(view)
    dialog.forms["mqtt"].topic_edit.setText("bins")
    dialog.confirm_button.click()
    saved_config = read_config(get_window_config_path())
    assert saved_config.sections["mqtt"].topic == "bins"
    assert saved_config.get_section(LogConfig) == log_config


def test_serial_output_is_tested_saved_and_reported_down(view, stream_server, tmp_path):
    get_window_config_path().parent.mkdir(exist_ok=True)
    get_window_config_path().write_text("[serial]\nenabled = false\nboot_s = 0\nlate_s = 20\n")
    view.open_source(stream_server.url)
    with VirtualSerialPort(tmp_path) as serial_port:
        dialog = open_output_dialog(view)
        form = dialog.forms["serial"]
        form.enabled_checkbox.setChecked(True)
        form.port_combo.setEditText(serial_port.port)
        form.command_edits["red"].setText("R")
        form.test_buttons["red"].click()
        wait_until(lambda: serial_port.read_received_bytes() == b"R\n")
        dialog.confirm_button.click()
        saved_config = read_config(get_window_config_path())
        assert saved_config.get_section(SerialConfig).commands["red"] == "R"
        stream_server.image = make_item_image("red")
        wait_until(lambda: serial_port.read_received_bytes() == b"R\nR\n")
    wait_until(lambda: view.output_panel.status_list.state_labels["serial"].text() == "Down")


def test_serial_command_for_unknown_label_warns_and_keeps_counting(view, stream_server, tmp_path):
    stream_server.image = make_item_image("red")
    with VirtualSerialPort(tmp_path) as serial_port:
        save_sections(SerialConfig(port=serial_port.port, boot_delay_s=0, commands={"rde": "R"}))
        view.open_source(stream_server.url)
        wait_until(lambda: "rde" in view.toast.text_label.text())
        assert wait_until(lambda: view.count_list.counts) == {"red": 1}


def test_labels_without_text_are_named_and_form_is_offered(view, tmp_path):
    save_sections(SerialConfig(port=str(tmp_path / "missing"), commands={"glass": "G"}))
    view.open_source(None)
    wait_until(lambda: "no text for red, green, blue, unsure" in view.toast.text_label.text())
    view.toast.buttons[0].click()
    dialog = view.findChild(OutputDialog)
    form = dialog.tab_widget.currentWidget()
    assert form.command_edits["red"].text() == ""
    form.command_edits["red"].setText("R")
    dialog.confirm_button.click()
    saved_config = read_config(get_window_config_path()).get_section(SerialConfig)
    assert saved_config.commands == {
        "glass": "G",
        "red": "R",
        "green": "",
        "blue": "",
        "unsure": "",
    }
    assert saved_config.get_label_warning(["red", "green", "blue"]) == ""


def test_mqtt_setting_without_a_field_is_kept(view):
    save_sections(MqttConfig(enabled=False, max_latency_s=5))
    open_output_dialog(view).confirm_button.click()
    assert read_config(get_window_config_path()).get_section(MqttConfig).max_latency_s == 5


def test_invalid_setting_selects_its_tab_and_saves_nothing(view):
    dialog = open_output_dialog(view)
    dialog.forms["mqtt"].enabled_checkbox.setChecked(True)
    dialog.confirm_button.click()
    assert "mqtt.host" in dialog.error_label.text()
    assert dialog.tab_widget.currentWidget() is dialog.forms["mqtt"]
    dialog.cancel_button.click()
    assert not get_window_config_path().exists()


def test_taught_label_reaches_the_serial_port_without_reopening_it(view, stream_server, tmp_path):
    with VirtualSerialPort(tmp_path) as device:
        save_sections(SerialConfig(port=device.port, boot_delay_s=0, max_latency_s=20))
        view.set_classifier(open_color_model(tmp_path / "a.onnx", "red", "green", "green"))
        view.open_source(stream_server.url)
        outputs, grabber = view.output_panel.output_group.active_outputs, view.preview.grabber
        view.set_classifier(open_color_model(tmp_path / "a.onnx", "red", "green", "plum"))
        assert view.toast.text_label.text() == "The serial output now also sends plum."
        stream_server.image = make_item_image("blue")
        assert wait_until(device.read_received_bytes) == b"plum\n"
        assert view.output_panel.output_group.active_outputs is outputs
        assert view.preview.grabber is grabber
        view.set_classifier(open_color_model(tmp_path / "a.onnx", "red", "green", "green"))
        assert not view.toast.isVisible()


def test_delay_is_saved_for_all_labels_or_for_each(view):
    def save_and_reopen(dialog):
        dialog.confirm_button.click()
        wait_until(lambda: not view.findChild(OutputDialog))
        delay_s = read_config(get_window_config_path()).get_section(SerialConfig).delay_s
        return delay_s, open_output_dialog(view)

    save_sections(SerialConfig(enabled=False))
    dialog = open_output_dialog(view)
    dialog.forms["serial"].delay_edit.setText("soon")
    dialog.confirm_button.click()
    assert "got “soon”" in dialog.error_label.text()
    dialog.forms["serial"].delay_edit.setText("1,5 s")
    delay_s, dialog = save_and_reopen(dialog)
    assert delay_s == 1.5

    form = dialog.forms["serial"]
    form.per_label_checkbox.setChecked(True)
    form.delay_edits["green"].setText("0")
    form.delay_edits["unsure"].clear()
    delay_s, dialog = save_and_reopen(dialog)
    assert delay_s == {"red": 1.5, "green": 0, "blue": 1.5}
    assert save_and_reopen(dialog)[0] == delay_s

    dialog = view.findChild(OutputDialog)
    dialog.forms["serial"].per_label_checkbox.setChecked(False)
    assert save_and_reopen(dialog)[0] == {}
