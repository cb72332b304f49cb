"""Qt's own file dialog, which appears where the desktop provides none."""

import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFileDialog, QLineEdit, QWidget

from desktop.ui.dialogs.files import DialogPurpose, choose_file
from desktop.ui.theme import apply_theme, get_theme_colors
from tests.helpers.waiting import wait_until


@pytest.fixture(params=["dark", "light"])
def theme(request):
    apply_theme(request.param)
    yield
    apply_theme("light")


@pytest.mark.parametrize("has_focus", [True, False])
def test_completion_list_is_opaque_and_enter_accepts_a_typed_path(
    qtbot, theme, tmp_path, has_focus
):
    path = tmp_path / "model.onnx"
    path.touch()
    parent = QWidget()
    qtbot.addWidget(parent)
    backgrounds = []

    def type_path():
        dialog = parent.findChild(QFileDialog)
        try:
            wait_until(dialog.isActiveWindow)
            path_edit = dialog.findChild(QLineEdit)
            if not has_focus:
                path_edit.clearFocus()
            popup = path_edit.completer().popup()
            qtbot.keyClicks(path_edit, str(path))
            image = popup.grab().toImage()
            backgrounds.append(image.pixelColor(image.width() - 20, image.height() // 2))
            qtbot.keyClick(path_edit, Qt.Key.Key_Return)
        finally:
            if dialog.isVisible():
                dialog.reject()

    QTimer.singleShot(50, type_path)
    assert choose_file(parent, "Open", DialogPurpose.MODELS, "") == path
    assert backgrounds == [QColor(get_theme_colors().surface)]
