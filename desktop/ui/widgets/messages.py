"""Status and error messages, with buttons for the follow-up actions."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QWidget

from desktop.ui.widgets.controls import Button, Label
from desktop.ui.widgets.icons import IconWidget
from desktop.ui.widgets.layouts import clear_layout, create_column, create_row

type MessageAction = tuple[str, Callable[[], object]]
"""A button's text and its callback."""

MAX_PANEL_TEXT_WIDTH_PX = 440
"""About 70 characters per line."""
MIN_PANEL_ICON_HEIGHT_PX = 200
"""A shorter panel omits its icon."""

TOAST_TIMEOUT_MS = 8000
"""Long enough to read a sentence and click "Undo"."""
SIDE_PANEL_WIDTH_PX = 320
"""Every page has its main controls in the right side panel, which a toast must not cover."""
MIN_TOAST_AREA_WIDTH_PX = 400
MAX_TOAST_WIDTH_PX = 680
MIN_TOAST_HEIGHT_PX = 48
TOAST_DECORATION_WIDTH_PX = 120
"""The icon, the dismiss button, and the layout's spacing and margins."""
MIN_TOAST_TEXT_WIDTH_PX = 200
"""The buttons are stacked if a row of them would leave less for the text."""
TOAST_SIDE_MARGIN_PX = 16
TOAST_BOTTOM_MARGIN_PX = 50
"""Leaves a video's seek bar free, which is at the bottom of a short window."""
TOAST_OBSTACLE_SPACING_PX = 8
LAYOUT_EVENT_TYPES = (QEvent.Type.Resize, QEvent.Type.Move, QEvent.Type.Show, QEvent.Type.Hide)


class MessagePanel(QWidget):
    """A placeholder for an empty or failed view. The first action gets the primary button."""

    def __init__(self) -> None:
        super().__init__()
        self.title_label = Label(role="title", wrap=True)
        self.text_label = Label(role="muted", wrap=True)
        self.buttons: list[Button] = []
        self._icon = IconWidget("picture", 28)
        self._button_layout = create_row()
        for label in (self.title_label, self.text_label):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
            label.setMaximumWidth(MAX_PANEL_TEXT_WIDTH_PX)
        icon_row = create_row(None, self._icon, None)
        text_column = create_column(self.title_label, self.text_label, spacing=6)
        text_row = create_row(None, text_column, None)
        text_row.setStretch(1, 100)  # The text reaches its maximum width before the margins grow.
        button_row = create_row(None, self._button_layout, None)
        self.setLayout(create_column(None, icon_row, 6, text_row, 10, button_row, None, margin=8))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._icon.setVisible(self.height() >= MIN_PANEL_ICON_HEIGHT_PX)

    def show_message(
        self,
        title: str,
        text: str = "",
        actions: Sequence[MessageAction] = (),
        icon: str = "warning",
    ) -> None:
        self._icon.set_icon(icon)
        self.title_label.setText(title)
        self.text_label.setText(text)
        self.text_label.setVisible(bool(text))
        clear_layout(self._button_layout)
        self.buttons = [
            Button(button_text, callback, "primary" if index == 0 else "")
            for index, (button_text, callback) in enumerate(actions)
        ]
        for button in self.buttons:
            self._button_layout.addWidget(button)


class Toast(QFrame):
    """A notification that overlays the bottom of its parent."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setProperty("role", "card")
        self.setProperty("highlighted", True)
        self.text_label = Label(wrap=True)
        self.text_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text_label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.buttons: list[Button] = []
        self._parent_widget = parent
        self._obstacles: list[QWidget] = []
        self._icon = IconWidget("check", 18, has_background=False)
        self._button_layout = create_row()
        self._hide_timer = QTimer(self, singleShot=True, interval=TOAST_TIMEOUT_MS)
        self._hide_timer.timeout.connect(self.hide)
        dismiss_button = Button("", self.hide, "quiet", icon="close", tooltip="Dismiss")
        items = (6, self._icon, self.text_label, self._button_layout, dismiss_button)
        layout = create_row(*items, spacing=10, margin=8)
        layout.setStretchFactor(self.text_label, 1)
        self.setLayout(layout)
        parent.installEventFilter(self)
        self.hide()

    def show_message(self, text: str, actions: Sequence[MessageAction] = ()) -> None:
        """Show `text` for `TOAST_TIMEOUT_MS`."""
        self._show_content("check", text, actions)
        self._hide_timer.start()

    def show_error(self, text: str, actions: Sequence[MessageAction] = ()) -> None:
        """Show `text` until the user dismisses it."""
        self._show_content("warning", text, actions)
        self._hide_timer.stop()

    def show_progress(self, text: str, actions: Sequence[MessageAction] = ()) -> None:
        """Show `text` until another message replaces it."""
        self._show_content("teach", text, actions)
        self._hide_timer.stop()

    def replace_text(self, previous_text: str, text: str) -> None:
        """Update a message without rebuilding its buttons, unless another has replaced it."""
        if self.text_label.text() == previous_text:
            self.text_label.setText(text)
            self._update_geometry()

    def avoid_widgets(self, *widgets: QWidget) -> None:
        """Stay above each of `widgets` while it is visible. Pass the lowest one first."""
        for widget in widgets:
            self._obstacles.append(widget)
            widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in LAYOUT_EVENT_TYPES and self.isVisibleTo(self._parent_widget):
            self._update_geometry()
        return False

    def _show_content(self, icon: str, text: str, actions: Sequence[MessageAction]) -> None:
        self._icon.set_icon(icon)
        self.text_label.setText(text)
        clear_layout(self._button_layout)
        self.buttons = [self._add_button(*action) for action in actions]
        self.show()
        self.raise_()
        self._update_geometry()

    def _add_button(self, text: str, callback: Callable[[], object]) -> Button:
        button = Button(text, self.hide)  # Hides first, because `callback` may show a new toast.
        button.clicked.connect(lambda: callback())
        self._button_layout.addWidget(button)
        button.show()
        return button

    def _update_geometry(self) -> None:
        text_width = self.text_label.fontMetrics().horizontalAdvance(self.text_label.text())
        self._button_layout.setDirection(QBoxLayout.Direction.LeftToRight)
        buttons_width = self._button_layout.sizeHint().width()
        preferred_width = text_width + buttons_width + TOAST_DECORATION_WIDTH_PX
        area_width = max(self._parent_widget.width() - SIDE_PANEL_WIDTH_PX, MIN_TOAST_AREA_WIDTH_PX)
        width = min(preferred_width, MAX_TOAST_WIDTH_PX, area_width - 2 * TOAST_SIDE_MARGIN_PX)
        if width - buttons_width - TOAST_DECORATION_WIDTH_PX < min(
            text_width, MIN_TOAST_TEXT_WIDTH_PX
        ):
            self._button_layout.setDirection(QBoxLayout.Direction.TopToBottom)
        height = max(self.heightForWidth(width), MIN_TOAST_HEIGHT_PX)
        top = self._parent_widget.height() - height - TOAST_BOTTOM_MARGIN_PX
        rect = QRect((area_width - width) // 2, top, width, height)
        for widget in filter(QWidget.isVisible, self._obstacles):
            position = self._parent_widget.mapFromGlobal(widget.mapToGlobal(QPoint()))
            obstacle_rect = QRect(position, widget.size())
            if rect.intersects(obstacle_rect):
                rect.moveBottom(obstacle_rect.top() - TOAST_OBSTACLE_SPACING_PX)
        self.setGeometry(rect)
