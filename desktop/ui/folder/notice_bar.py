"""A one-line notice above the grid, with buttons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtWidgets import QFrame

from desktop.ui.widgets.controls import Button, Label
from desktop.ui.widgets.icons import IconWidget
from desktop.ui.widgets.layouts import clear_layout, create_row
from desktop.ui.widgets.messages import MessageAction


@dataclass(frozen=True)
class Notice:
    icon: str
    text: str
    actions: Sequence[MessageAction] = ()
    on_dismiss: Callable[[], object] | None = None
    """If set, the notice has a close button."""


class NoticeBar(QFrame):
    """Shows one notice at a time, because a short window has no room for more."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "notice")
        self.text_label = Label(wrap=True)
        self.buttons: list[Button] = []
        self.dismiss_button = Button("", self._dismiss, "quiet", icon="close", tooltip="Dismiss")
        self._notices_by_priority: dict[int, Notice] = {}
        self._notice: Notice | None = None
        self._icon = IconWidget("tag", 16, has_background=False)
        self._button_layout = create_row(spacing=4)
        items = (self._icon, 4, self.text_label, self._button_layout, self.dismiss_button)
        layout = create_row(*items, spacing=4)
        layout.setContentsMargins(10, 4, 4, 4)
        layout.setStretchFactor(self.text_label, 1)
        self.setLayout(layout)
        self.hide()

    def set_notice(self, priority: int, notice: Notice | None) -> None:
        """Replace the notice that has `priority`. The one with the highest is shown."""
        self._notices_by_priority.pop(priority, None)
        if notice:
            self._notices_by_priority[priority] = notice
        self._notice = self._notices_by_priority.get(max(self._notices_by_priority, default=0))
        if self._notice:
            self._icon.set_icon(self._notice.icon)
            self.text_label.setText(self._notice.text)
            self.dismiss_button.setVisible(self._notice.on_dismiss is not None)
            self._show_buttons([title for title, _ in self._notice.actions])
        self.setVisible(self._notice is not None)

    def _show_buttons(self, titles: list[str]) -> None:
        """Unchanged buttons are retained, so that a refresh does not interrupt a click."""
        if titles == [button.accessibleName() for button in self.buttons]:
            return
        clear_layout(self._button_layout)
        self.buttons = [
            Button(title, partial(self._run_action, index)) for index, title in enumerate(titles)
        ]
        for button in self.buttons:
            self._button_layout.addWidget(button)

    def _run_action(self, index: int) -> None:
        assert self._notice is not None
        _, callback = self._notice.actions[index]
        callback()

    def _dismiss(self) -> None:
        assert self._notice is not None and self._notice.on_dismiss is not None
        self._notice.on_dismiss()
