"""Native file dialogs. Each opens in the directory last used for the same `DialogPurpose`."""

from enum import StrEnum
from pathlib import Path

from PySide6.QtCore import QTimer, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog, QLineEdit, QListView, QWidget

from desktop.ui.settings import edit_settings, load_settings


class DialogPurpose(StrEnum):
    """The values are stored in window.json, as keys of `WindowSettings.dialog_directories`."""

    IMAGES = "pictures"
    MODELS = "models"
    VIDEO = "video"
    EXAMPLES = "examples"
    LOG = "log"
    SNAPSHOTS = "snapshots"
    CERTIFICATE = "certificate"
    SORT = "sorted"
    SAVE = "save"


def choose_directory(parent: QWidget, title: str, purpose: DialogPurpose) -> Path | None:
    _protect_typed_path(parent)
    selection = QFileDialog.getExistingDirectory(parent, title, _get_start_directory(purpose))
    return _record_selection(purpose, selection)


def choose_file(
    parent: QWidget, title: str, purpose: DialogPurpose, name_filter: str
) -> Path | None:
    start_directory = _get_start_directory(purpose)
    _protect_typed_path(parent)
    selection, _ = QFileDialog.getOpenFileName(parent, title, start_directory, name_filter)
    return _record_selection(purpose, selection)


def choose_files(
    parent: QWidget, title: str, purpose: DialogPurpose, name_filter: str
) -> list[Path]:
    start_directory = _get_start_directory(purpose)
    _protect_typed_path(parent)
    selections, _ = QFileDialog.getOpenFileNames(parent, title, start_directory, name_filter)
    if selections:
        _record_selection(purpose, selections[0])
    return [Path(selection) for selection in selections]


def choose_save_path(
    parent: QWidget, title: str, default_name: str, name_filter: str
) -> Path | None:
    """No suffix is appended, because the dialog confirmed overwriting for this exact path only."""
    default_path = Path(_get_start_directory(DialogPurpose.SAVE)) / default_name
    _protect_typed_path(parent)
    selection, _ = QFileDialog.getSaveFileName(parent, title, str(default_path), name_filter)
    return _record_selection(DialogPurpose.SAVE, selection)


def open_in_file_manager(directory: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(directory))


def _protect_typed_path(parent: QWidget) -> None:
    """Make a typed path take precedence over the file list, in the dialog that opens next.

    Qt's own dialog selects each prefix of the path in its list. If it gets keys while it is not
    the active window, as under X11 without a window manager, that selection replaces the path.
    """

    def connect_signals() -> None:
        dialog = parent.findChild(QFileDialog)
        path_edit = dialog.findChild(QLineEdit, "fileNameEdit") if dialog else None
        file_list = dialog.findChild(QListView, "listView") if dialog else None
        if path_edit is None or file_list is None:  # A native dialog has no widgets.
            return
        selection = file_list.selectionModel()

        def discard_selection() -> None:
            if selection.blockSignals(False):
                selection.reset()

        # Qt changes the selection between these two slots.
        path_edit.textEdited.connect(lambda: selection.blockSignals(not path_edit.hasFocus()))
        path_edit.textChanged.connect(discard_selection)

    QTimer.singleShot(0, parent, connect_signals)


def _get_start_directory(purpose: DialogPurpose) -> str:
    return load_settings().dialog_directories.get(purpose.value, str(Path.home()))


def _record_selection(purpose: DialogPurpose, selection: str) -> Path | None:
    """Store the parent directory and return the path. `selection` is empty after Cancel."""
    if not selection:
        return None
    path = Path(selection)
    with edit_settings() as settings:
        settings.dialog_directories[purpose.value] = str(path.parent)
    return path
