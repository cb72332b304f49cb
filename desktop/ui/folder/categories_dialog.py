"""The dialog in which the user types the names of their own categories."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from desktop.engine.common.errors import UsageError
from desktop.engine.learning.class_names import parse_class_names
from desktop.engine.projects.state import MIN_CLASS_COUNT
from desktop.ui.dialogs.base import Dialog
from desktop.ui.widgets.controls import Label, add_shortcut


class CategoriesDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        initial_names: Sequence[str],
        note: str,
        on_confirm: Callable[[Sequence[str]], object],
    ) -> None:
        super().__init__(parent, "Sort into my own categories", "Group the pictures")
        self._on_confirm = on_confirm
        self.names_edit = QPlainTextEdit(", ".join(initial_names))
        self.names_edit.setPlaceholderText("receipts, dogs, beach, food")
        self.names_edit.setAccessibleName("Category names")
        self.names_edit.setTabChangesFocus(True)
        self.names_edit.moveCursor(self.names_edit.textCursor().MoveOperation.End)
        self.names_edit.textChanged.connect(lambda: self.show_error(""))
        hint = (
            "Name what the pictures show, in English, with commas or a line for each. Pictures "
            f"that fit no name become unsure, and no file is moved yet. {note}"
        )
        self.set_content(Label(hint.strip(), "muted", wrap=True), self.names_edit)
        self.resize(self.minimumWidth(), self.heightForWidth(self.minimumWidth()))
        add_shortcut(self, "Ctrl+Return", self.confirm_button.click)
        self.names_edit.setFocus()

    def confirm(self) -> None:
        names = parse_class_names(self.names_edit.toPlainText())
        if len(names) < MIN_CLASS_COUNT:
            raise UsageError(
                f"Type at least two names, with commas between them. Got “{names[0]}”."
            )
        self.accept()
        self._on_confirm(names)
