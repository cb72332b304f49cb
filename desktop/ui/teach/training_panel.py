"""Panel with the Teach button, which shows training readiness, progress, result or failure."""

from dataclasses import dataclass

from PySide6.QtWidgets import QComboBox, QWidget

from desktop.engine.data.layouts import NOTHING_DIRECTORY
from desktop.engine.inference.metadata import Mode
from desktop.engine.learning.few_shot import FewShotResult
from desktop.engine.projects.project import get_model_name
from desktop.engine.projects.state import ProjectState, describe_omitted_classes
from desktop.ui.teach.class_card import RECOMMENDED_EXAMPLE_COUNT
from desktop.ui.widgets.controls import Button, Label, create_progress_bar, set_role
from desktop.ui.widgets.layouts import create_column, create_row, create_scroll_area
from desktop.ui.widgets.text import format_count, format_label_list

MODE_TITLES: dict[Mode, str] = {
    "items": "Objects that come and go",
    "gestures": "Hand gestures",
    "scene": "States of the whole scene",
}
# Longer lists are truncated to fit the side panel.
MAX_LISTED_WARNINGS = 8
MAX_LISTED_LABELS = 4


@dataclass(frozen=True, slots=True)
class Readiness:
    can_train: bool
    title: str
    hint: str


def assess_readiness(state: ProjectState) -> Readiness:
    if state.base_error:  # The setup panel shows the cause.
        return Readiness(False, "No base model", "Restore it, or choose another under Model.")
    if missing_input := state.describe_missing_input():
        title = "Name the classes" if state.config.uses_names else "Gather examples"
        return Readiness(False, title, missing_input)
    counts, named_labels = state.example_counts, state.named_labels
    sparse_names = [
        name
        for name, label in state.own_classes.items()
        if 0 < counts.get(name, 0) < RECOMMENDED_EXAMPLE_COUNT and label not in named_labels
    ]
    if state.omitted_classes:
        hint = describe_omitted_classes(state.omitted_classes)
    elif sparse_names:
        hint = f"More examples of {format_label_list(sparse_names, MAX_LISTED_LABELS)} would help."
    else:
        sources = [format_count(len(named_labels), "class name")] if named_labels else []
        if counts or not sources:
            example_count = sum(counts.values()) or len(state.examples[NOTHING_DIRECTORY])
            sources.append(format_count(example_count, "example"))
        base_name = get_model_name(state.config.base_key)
        hint = f"From {' and '.join(sources)}{f', on top of “{base_name}”' if base_name else ''}."
    return Readiness(True, "Ready to teach", hint)


def describe_result(result: FewShotResult, state: ProjectState) -> tuple[str, str]:
    """Return a title and a text. Only a figure that covers every class may be in the title."""
    scores = result.scores
    if (accuracy := scores.balanced_accuracy) is None:
        return "Taught", "There are too few examples to test it, so try it out."
    verdict = "near chance" if scores.chance_warnings else f"{accuracy:.0%} right"
    if not state.config.base_key and all(score.accuracy is not None for score in scores.classes):
        text = "Tested on examples that it had not seen, counting each class equally."
        return f"Taught: {verdict}", text
    untested = "the other classes"
    if state.config.base_key:
        untested = f"what “{get_model_name(state.config.base_key)}” knew"
    count = sum(score.example_count for score in scores.classes if score.accuracy is not None)
    text = f"{verdict.capitalize()} on {count:,} of your examples, each held out."
    return "Taught", f"{text} That does not test {untested}."


class TrainingPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.mode_combo = QComboBox()
        self.mode_combo.addItems(list(MODE_TITLES.values()))
        self.mode_combo.setAccessibleName("What the camera will see")
        self.title_label = Label(role="title", wrap=True)
        self.text_label = Label(role="muted", wrap=True)
        self.warning_label = Label(role="warning", wrap=True)
        self.progress_bar = create_progress_bar()
        self.teach_button = Button("Teach", role="primary", icon="teach", tooltip="Teach (Ctrl+T)")
        self.cancel_button = Button("Cancel")
        self.live_button = Button("Try it live", role="primary", icon="camera")
        self.folder_button = Button("On a folder", icon="folder")
        self._buttons = self.folder_button, self.live_button, self.teach_button, self.cancel_button
        text_area = create_scroll_area(
            create_column(None, self.title_label, self.text_label, self.warning_label, 4, spacing=4)
        )
        self.setLayout(
            create_column(text_area, self.progress_bar, self.mode_combo, create_row(*self._buttons))
        )

    @property
    def selected_mode(self) -> Mode:
        return list(MODE_TITLES)[self.mode_combo.currentIndex()]

    def select_mode(self, mode: Mode) -> None:
        self.mode_combo.setCurrentText(MODE_TITLES[mode])

    def show_readiness(self, state: ProjectState, *, has_model: bool) -> None:
        readiness = assess_readiness(state)
        self._show_state(readiness.title, readiness.hint, self.teach_button)
        self.teach_button.setText("Teach again" if has_model else "Teach")
        self.teach_button.setEnabled(readiness.can_train)

    def show_progress(self, completed_count: int = 0, total_count: int = 0) -> None:
        """Counts are of encoded images. Before and after encoding, the bar is indeterminate."""
        is_encoding = completed_count < total_count
        text = f"Looking at example {completed_count:,} of {total_count:,}." if is_encoding else ""
        self._show_state("Teaching…", text, self.cancel_button, self.progress_bar)
        self.progress_bar.setRange(0, total_count if is_encoding else 0)
        self.progress_bar.setValue(completed_count)

    def show_result(self, result: FewShotResult, state: ProjectState, *, is_active: bool) -> None:
        title, text = describe_result(result, state)
        text += " It is now the model in use." if is_active else ""
        self._show_state(title, text, self.live_button, self.folder_button)
        lines = list(result.warnings[:MAX_LISTED_WARNINGS])
        if omitted_count := len(result.warnings) - len(lines):
            lines.append(f"And {omitted_count:,} more.")
        self._show_warning("\n\n".join(lines), "warning")

    def show_failure(self, message: str) -> None:
        self._show_state("Not taught", "", self.teach_button)
        self.teach_button.setEnabled(True)
        self._show_warning(message, "danger")

    def _show_warning(self, text: str, role: str) -> None:
        self.warning_label.setText(text)
        self.warning_label.setVisible(bool(text))
        set_role(self.warning_label, role)

    def _show_state(self, title: str, text: str, *visible_widgets: QWidget) -> None:
        self.title_label.setText(title)
        self.text_label.setText(text)
        self.text_label.setVisible(bool(text))
        self._show_warning("", "warning")
        for widget in (*self._buttons, self.progress_bar):
            widget.setVisible(widget in visible_widgets)
