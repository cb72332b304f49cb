from unittest.mock import Mock

import pytest
from PySide6.QtWidgets import QFileDialog, QWidget

from desktop.engine.learning.text.files import is_text_encoder_available
from desktop.ui.dialogs.text_encoder import TextEncoderDialog, require_text_encoder
from tests.helpers.text_encoder import write_publisher_files
from tests.helpers.waiting import wait_until


@pytest.fixture
def parent(qtbot, hub_server):
    widget = QWidget()
    qtbot.addWidget(widget)
    return widget


@pytest.fixture
def on_ready():
    return Mock()


@pytest.fixture
def dialog(parent, on_ready):
    require_text_encoder(parent, on_ready)
    return parent.findChild(TextEncoderDialog)


def test_declining_uses_no_network(dialog, on_ready, hub_server):
    assert dialog.isVisible()
    dialog.cancel_button.click()
    assert not on_ready.called and not hub_server.requests


def test_retry_completes_the_download_and_no_question_follows(parent, dialog, on_ready, hub_server):
    hub_server.cut_offset = 100_000
    dialog.confirm_button.click()
    wait_until(lambda: "interrupted" in dialog.error_label.text())
    assert dialog.confirm_button.text() == "Retry" and not on_ready.called

    hub_server.cut_offset = None
    dialog.confirm_button.click()
    wait_until(lambda: on_ready.called and not parent.findChild(TextEncoderDialog))
    require_text_encoder(parent, on_ready)
    assert on_ready.call_count == 2 and not parent.findChild(TextEncoderDialog)


def test_cancel_closes_a_stalled_download(parent, dialog, on_ready, hub_server):
    hub_server.cut_offset, hub_server.is_stalled = 149_500, True
    dialog.confirm_button.click()
    wait_until(lambda: dialog.progress_bar.value() == dialog.progress_bar.maximum() / 2)
    assert not dialog.confirm_button.isEnabled()
    dialog.cancel_button.click()
    wait_until(lambda: not parent.findChild(TextEncoderDialog))
    assert not on_ready.called and not is_text_encoder_available()


def test_import_follows_a_wrong_directory(dialog, on_ready, hub_server, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    dialog.import_button.click()
    wait_until(lambda: "has no tokenizer.json" in dialog.error_label.text())
    write_publisher_files(tmp_path)
    dialog.import_button.click()
    wait_until(lambda: on_ready.called)
    assert is_text_encoder_available() and not hub_server.requests
