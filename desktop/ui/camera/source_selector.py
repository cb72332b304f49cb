"""Selection of a capture source: a camera, a video file or a network stream."""

from collections.abc import Callable
from contextlib import suppress

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from desktop.engine.common.errors import SortsightError, UsageError
from desktop.live.capture.sources import Source, SourceKind, list_cameras, parse_source
from desktop.ui.dialogs.base import Dialog
from desktop.ui.dialogs.files import DialogPurpose, choose_file
from desktop.ui.widgets.controls import Label
from desktop.ui.widgets.layouts import create_row

VIDEO_FILE_FILTER = (
    "Videos (*.mp4 *.m4v *.mov *.avi *.mkv *.webm *.mpg *.mpeg *.wmv *.ts *.h264 *.h265 *.mjpeg)"
    ";;All files (*)"
)
MIN_VISIBLE_CHARACTERS = 18
MIN_WIDTH_PX = 120
"""In a narrow window, the combo box shrinks below `MIN_VISIBLE_CHARACTERS`."""


class StreamDialog(Dialog):
    """Prompts for a stream's URL and passes it to `on_confirm`."""

    def __init__(self, parent: QWidget, on_confirm: Callable[[str], object]) -> None:
        super().__init__(parent, "Open a stream", "Open")
        self._on_confirm = on_confirm
        self.address_edit = QLineEdit(placeholderText="rtsp://camera.local/stream")
        self.address_edit.setAccessibleName("Address")
        hint = "The address of a network camera, or of a phone's camera app: RTSP or HTTP."
        self.set_content(Label(hint, "muted", wrap=True), self.address_edit)
        self.address_edit.setFocus()

    def confirm(self) -> None:
        address = self.address_edit.text()
        if "://" not in address:  # The message omits the address, which may contain a password.
            raise UsageError("The address must be a full URL, starting with rtsp:// or http://.")
        source = parse_source(address)
        self.accept()
        self._on_confirm(source.address)


class _SourceComboBox(QComboBox):
    about_to_show_popup = Signal()

    def showPopup(self) -> None:
        self.about_to_show_popup.emit()
        super().showPopup()


class SourceSelector(QWidget):
    """A combo box of sources. Cameras are enumerated each time its popup opens."""

    source_selected = Signal(str)
    """An address for `parse_source`."""

    def __init__(self) -> None:
        super().__init__()
        self._current_source: Source | None = None
        self.combo_box = _SourceComboBox()
        self.combo_box.setAccessibleName("Source")
        self.combo_box.setPlaceholderText("Choose a source")
        self.combo_box.setMinimumContentsLength(MIN_VISIBLE_CHARACTERS)
        self.combo_box.setMinimumWidth(MIN_WIDTH_PX)
        self.combo_box.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.combo_box.about_to_show_popup.connect(self._populate_items)
        self.combo_box.activated.connect(self._on_item_activated)
        self.setLayout(create_row(self.combo_box))
        self._populate_items()

    def get_current_address(self) -> str | None:
        """Return the address of the current source, or else that of the first camera."""
        source = self._current_source or next(iter(list_cameras()), None)
        return source.address if source else None

    def set_current_source(self, address: str) -> None:
        """Display `address` without emitting `source_selected`."""
        self._current_source = None
        with suppress(SortsightError):  # The code that opens the source reports the error.
            self._current_source = parse_source(address)
        self._populate_items()

    def prompt_for_video(self) -> None:
        if path := choose_file(self, "Open a video", DialogPurpose.VIDEO, VIDEO_FILE_FILTER):
            self._select_source(str(path))

    def prompt_for_stream(self) -> None:
        StreamDialog(self, self._select_source).open()

    def _populate_items(self) -> None:
        sources, current_source = list_cameras(), self._current_source
        if current_source and current_source not in sources:
            sources.append(current_source)
        self.combo_box.clear()
        names = [source.name for source in sources]
        for source in sources:
            is_ambiguous = source.kind is SourceKind.CAMERA and names.count(source.name) > 1
            text = f"{source.name} ({source.address})" if is_ambiguous else source.name
            self.combo_box.addItem(text, source.address)
        if sources:
            self.combo_box.insertSeparator(len(sources))
        self.combo_box.addItems(["Open a video…", "Open a stream…"])
        self.combo_box.setCurrentIndex(sources.index(current_source) if current_source else -1)

    def _on_item_activated(self, index: int) -> None:
        address = self.combo_box.itemData(index)
        is_stream_item = index == self.combo_box.count() - 1
        self._populate_items()  # Restores the current index, in case a prompt is canceled.
        if address:
            self._select_source(address)
        elif is_stream_item:
            self.prompt_for_stream()
        else:
            self.prompt_for_video()

    def _select_source(self, address: str) -> None:
        self.set_current_source(address)
        self.source_selected.emit(address)
