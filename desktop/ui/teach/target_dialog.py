"""Dialog that asks which model corrections or snapshots teach, where that is not evident."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QRadioButton, QWidget

from desktop.engine.projects.folder_corrections import FolderCorrection
from desktop.engine.projects.planning import LabelAssessment
from desktop.ui.dialogs.base import Dialog
from desktop.ui.widgets.controls import Label
from desktop.ui.widgets.layouts import LayoutItem, create_column
from desktop.ui.widgets.text import format_count, format_label_list

MIN_WIDTH_PX = 480
MAX_PSEUDO_LABELS_PER_CLASS = 20
"""Enough to learn a class, and few enough that the user's corrections keep their weight."""
MAX_LISTED_LABELS = 10
OPTION_INDENT_PX = 25
"""Aligns a hint with the text of its radio button or check box."""


@dataclass(frozen=True)
class TargetChoice:
    is_own_set: bool
    includes_foreign: bool = False
    includes_pseudo_labels: bool = False


class TargetDialog(Dialog):
    choice_made = Signal(TargetChoice)

    def __init__(
        self,
        parent: QWidget,
        noun: str,
        model_name: str,
        labels: Sequence[str],
        foreign: Sequence[FolderCorrection],
        assessment: LabelAssessment,
        *,
        can_extend: bool,
    ) -> None:
        """`noun` is "correction" or "snapshot", and `labels` has one item for each of them."""
        super().__init__(parent, f"Teach from {noun}s", "Teach", MIN_WIDTH_PX)
        self._has_own_labels = bool(labels)
        self.extend_radio = QRadioButton("Add them to the model in use")
        self.own_set_radio = QRadioButton("Start a new model")
        self.foreign_checkbox = QCheckBox(f"Include {len(foreign):,} made for another model")
        self.pseudo_label_checkbox = QCheckBox("Also learn from its sure answers in this folder")
        (self.own_set_radio if assessment.is_own_set else self.extend_radio).setChecked(True)
        items: list[LayoutItem] = []
        if labels:
            summary = f"{format_count(len(labels), noun)}: {_format_label_counts(labels)}."
            items.append(Label(summary, wrap=True))
        if not can_extend:
            text = (
                f"“{model_name}” cannot be extended, because it was not made with Sortsight’s "
                "encoders. A new model will know only its own examples."
            )
            items.append(Label(text, "muted", wrap=True))
            if noun == "correction":
                hint = f"Up to {MAX_PSEUDO_LABELS_PER_CLASS} a label, so that it gets every label."
                items.append(_create_option(self.pseudo_label_checkbox, hint))
                self.pseudo_label_checkbox.setChecked(not assessment.is_own_set)
        elif assessment.is_ambiguous:
            hint = f"It keeps what “{model_name}” knows, and new labels become classes."
            items.append(_create_option(self.extend_radio, hint))
            items.append(_create_option(self.own_set_radio, "It knows only these labels."))
        if foreign:
            names = format_label_list(sorted({f"“{c.foreign_model_name}”" for c in foreign}), 3)
            counts = _format_label_counts([correction.label for correction in foreign])
            hint = f"For {names}, where a label may mean something else: {counts}."
            items.append(_create_option(self.foreign_checkbox, hint))
            self.foreign_checkbox.setChecked(not labels)
        self.set_content(*items)
        self.confirm_button.setFocus()

    def confirm(self) -> None:
        choice = TargetChoice(
            self.own_set_radio.isChecked(),
            self.foreign_checkbox.isChecked(),
            self.pseudo_label_checkbox.isChecked(),
        )
        self.accept()
        if self._has_own_labels or choice.includes_foreign:
            self.choice_made.emit(choice)


def _format_label_counts(labels: Sequence[str]) -> str:
    items = [f"{label} ({count:,})" for label, count in Counter(labels).most_common()]
    return format_label_list(items, MAX_LISTED_LABELS)


def _create_option(button: QWidget, hint: str) -> LayoutItem:
    hint_label = Label(hint, "small", wrap=True)
    hint_label.setContentsMargins(OPTION_INDENT_PX, 0, 0, 0)
    return create_column(button, hint_label, spacing=2)
