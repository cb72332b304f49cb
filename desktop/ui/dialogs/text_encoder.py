"""The consent to the text encoder's download, and its progress."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from desktop.engine.learning.text.files import (
    DOWNLOAD_DESCRIPTION,
    FILE_NAMES,
    download_text_encoder,
    import_text_encoder,
    is_text_encoder_available,
)
from desktop.ui.dialogs.base import Dialog
from desktop.ui.dialogs.files import DialogPurpose, choose_directory
from desktop.ui.jobs import Job, Task
from desktop.ui.widgets.controls import Button, Label, create_progress_bar

PROGRESS_STEP_COUNT = 1000


def require_text_encoder(parent: QWidget, on_ready: Callable[[], object]) -> None:
    """Call `on_ready` at once, or after the user has installed the text encoder, or never."""
    if is_text_encoder_available():
        on_ready()
    else:
        TextEncoderDialog(parent, on_ready).open()


class TextEncoderDialog(Dialog):
    """Uses no network until Download is clicked. Cancel retains the bytes received so far."""

    def __init__(self, parent: QWidget, on_ready: Callable[[], object]) -> None:
        super().__init__(parent, "Download the text encoder?", "Download", min_width_px=560)
        self._on_ready = on_ready
        self._job = Job(self)
        self.progress_bar = create_progress_bar()
        self.progress_label = Label(role="small")
        self.import_button = Button(
            "From a folder…",
            self._import_from_directory,
            tooltip=f"Use {FILE_NAMES} that you downloaded elsewhere",
        )
        self.set_content(
            Label(DOWNLOAD_DESCRIPTION, "muted", wrap=True),
            self.progress_bar,
            self.progress_label,
            footer_item=self.import_button,
        )
        self._set_busy(False)

    def confirm(self) -> None:
        self._start_task(download_text_encoder, "Downloading")

    def _import_from_directory(self) -> None:
        if directory := choose_directory(self, f"Folder with {FILE_NAMES}", DialogPurpose.MODELS):
            self._start_task(lambda report: import_text_encoder(directory, report), "Copying")

    def _start_task(self, task: Task[None], activity: str) -> None:
        def show_progress(completed_bytes: int, total_bytes: int) -> None:
            self.progress_bar.setRange(0, PROGRESS_STEP_COUNT)
            self.progress_bar.setValue(PROGRESS_STEP_COUNT * completed_bytes // total_bytes)
            self.progress_label.setText(
                f"{activity}: {completed_bytes / 1e6:.0f} of {total_bytes / 1e6:.0f} MB"
                if completed_bytes < total_bytes
                else "Verifying…"
            )

        def show_failure(message: str) -> None:
            self.confirm_button.setText("Retry" if task is download_text_encoder else "Download")
            self._set_busy(False, message)

        self.progress_bar.setRange(0, 0)
        self.progress_label.setText(f"{activity}…")
        self._set_busy(True)
        self._job.start(task, lambda _: self._finish(), show_failure, show_progress)

    def _set_busy(self, is_busy: bool, error_message: str = "") -> None:
        for widget in (self.progress_bar, self.progress_label):
            widget.setVisible(is_busy)
        for button in (self.confirm_button, self.import_button):
            button.setEnabled(not is_busy)
        self.show_error(error_message)
        self.confirm_button.setFocus()
        self.resize(self.width(), self.heightForWidth(self.width()))

    def _finish(self) -> None:
        self.accept()
        self._on_ready()
