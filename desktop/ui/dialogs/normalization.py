"""The prompt for the preprocessing of an external model that does not declare it."""

from collections.abc import Callable, Mapping

from PySide6.QtWidgets import QButtonGroup, QRadioButton, QWidget

from desktop.engine.common.errors import NormalizationRequiredError
from desktop.ui.dialogs.base import Dialog
from desktop.ui.widgets.controls import Label
from desktop.ui.widgets.layouts import LayoutItem
from desktop.ui.widgets.text import escape_mnemonics


class NormalizationDialog(Dialog):
    """No option is preselected, because wrong preprocessing silently degrades predictions."""

    def __init__(
        self,
        parent: QWidget,
        error: NormalizationRequiredError,
        on_confirm: Callable[[str, str | None], object],
    ) -> None:
        """`on_confirm` receives a key of `error.choices`, and one of `error.resize_choices`."""
        super().__init__(parent, "How was this model trained?", "Use this model", min_width_px=520)
        self._error, self._on_confirm = error, on_confirm
        self.normalization_group = self._create_group(error.choices)
        self.resize_group = self._create_group(error.resize_choices)
        hint = f"{error.reason} Its training code or its page will say. You are asked only once."
        items: list[LayoutItem] = [Label(hint, "muted", wrap=True)]
        for title, group in (
            ("Pixel values", self.normalization_group),
            ("Resizing", self.resize_group),
        ):
            if group.buttons():
                items += [Label(title, "section"), *group.buttons()]
        self.set_content(*items)
        self._update_confirm_button()

    def confirm(self) -> None:
        self.accept()
        normalization_name = list(self._error.choices)[self.normalization_group.checkedId()]
        resize_names = list(self._error.resize_choices)
        resize_name = resize_names[self.resize_group.checkedId()] if resize_names else None
        self._on_confirm(normalization_name, resize_name)

    def _create_group(self, choices: Mapping[str, str]) -> QButtonGroup:
        group = QButtonGroup(self)
        for index, description in enumerate(choices.values()):
            group.addButton(QRadioButton(escape_mnemonics(description)), index)
        group.idToggled.connect(self._update_confirm_button)
        return group

    def _update_confirm_button(self) -> None:
        groups = (self.normalization_group, self.resize_group)
        self.confirm_button.setEnabled(
            all(group.checkedId() >= 0 for group in groups if group.buttons())
        )
