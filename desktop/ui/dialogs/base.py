"""The base dialog. Dialogs are shown with the non-blocking `open()`, and report by callback."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QScrollArea, QWidget

from desktop.engine.common.errors import SortsightError
from desktop.ui.jobs import close_jobs, format_error
from desktop.ui.widgets.controls import Button, Label
from desktop.ui.widgets.layouts import (
    LayoutItem,
    create_column,
    create_row,
    create_scroll_area,
    get_max_window_size,
)


class Dialog(QDialog):
    """A title, the content, an error label and a row of buttons. Deleted when it closes."""

    def __init__(
        self, parent: QWidget, title: str, confirm_text: str, min_width_px: int = 440
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(min_width_px)
        self.title_label = Label(title, "title", wrap=True)
        self.error_label = Label(role="danger", wrap=True)
        self.cancel_button = Button("Cancel", self.reject)
        self.confirm_button = Button(confirm_text, self._on_confirm_clicked, "primary")
        self.confirm_button.setDefault(True)

    def set_content(self, *items: LayoutItem, footer_item: LayoutItem = 0) -> None:
        """Lay out `items` vertically, with `footer_item` to the left of the buttons. Call once."""
        footer = create_row(footer_item, None, self.cancel_button, self.confirm_button)
        self._content_layout = create_column(*items, spacing=12)
        self._layout = create_column(
            self.title_label,
            self._content_layout,
            self.error_label,
            4,
            footer,
            spacing=12,
            margin=20,
        )
        self.setLayout(self._layout)
        self.error_label.hide()

    def showEvent(self, event: QShowEvent) -> None:
        """Shrink to the screen, and make the content scroll if it then does not fit."""
        max_size = get_max_window_size(self)
        self.resize(min(self.width(), max_size.width()), self.height())
        if max(self.height(), self._get_min_height_px()) > max_size.height():
            self._layout.setContentsMargins(20, 12, 20, 12)
            self._layout.setSpacing(8)
            self._content_layout.setSpacing(8)
        # Qt limits the initial height to two thirds of the screen, even if that cuts wrapped text.
        height_px = max(self.height(), self._get_min_height_px())
        if self._get_min_height_px() > max_size.height():
            self._layout.removeItem(self._content_layout)
            self._content_layout.setParent(None)
            self._layout.insertWidget(1, create_scroll_area(self._content_layout))
        self._layout.activate()
        self.resize(self.width(), min(height_px, max_size.height()))
        super().showEvent(event)

    def confirm(self) -> None:
        """Override to apply the input. A `SortsightError` or `OSError` is shown in the dialog."""
        self.accept()

    def show_error(self, message: str) -> None:
        """An empty `message` hides the error label."""
        self.error_label.setText(message)
        self.error_label.setVisible(bool(message))

    def done(self, result: int) -> None:
        close_jobs(self)
        super().done(result)

    def _get_min_height_px(self) -> int:
        """Return 0 if the content scrolls. A tab widget would report its full height."""
        if self.findChild(QScrollArea):
            return 0
        min_height_px = self._layout.totalMinimumSize().height()
        return max(min_height_px, self._layout.totalMinimumHeightForWidth(self.width()))

    def _on_confirm_clicked(self) -> None:
        try:
            self.confirm()
        except (SortsightError, OSError) as error:
            self.show_error(format_error(error))


class NameDialog(Dialog):
    """Prompts for a name. It stays open if `on_confirm` raises."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        hint: str,
        initial_name: str,
        on_confirm: Callable[[str], object],
    ) -> None:
        super().__init__(parent, title, "Create")
        self._on_confirm = on_confirm
        self.name_edit = QLineEdit(initial_name)
        self.name_edit.selectAll()
        self.set_content(Label(hint, "muted", wrap=True), self.name_edit)
        self.name_edit.setFocus()

    def confirm(self) -> None:
        self._on_confirm(self.name_edit.text())
        self.accept()
