"""Card for one class: its label, its examples and its held-out accuracy."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QFrame

from desktop.engine.data.layouts import NOTHING_DIRECTORY
from desktop.engine.learning.few_shot_scores import ClassScore
from desktop.engine.learning.new_model import MIN_IMAGES_PER_CLASS
from desktop.ui.dialogs.files import DialogPurpose, choose_files
from desktop.ui.teach.example_grid import ExampleGrid, get_dragged_examples
from desktop.ui.thumbnails import ThumbnailCache
from desktop.ui.widgets.controls import Button, Label, create_line_edit, set_role
from desktop.ui.widgets.drag_drop import accept_drop_as_copy, get_local_paths
from desktop.ui.widgets.layouts import create_column, create_row
from desktop.ui.widgets.text import escape_tooltip, format_count

MIN_GOOD_ACCURACY = 0.9
"""A lower accuracy is styled as a warning, to show which class needs more examples."""
RECOMMENDED_EXAMPLE_COUNT = 10
"""Per class. It only affects the hints: training accepts fewer."""
MIN_WIDE_WIDTH_PX = 520
"""A narrower card omits the Record button's text, which leaves room for the name."""
CLASS_HINT = f"Record {RECOMMENDED_EXAMPLE_COUNT} or more examples, or drop pictures here."
NAMED_CLASS_HINT = "Learned from its name. Examples are optional, and refine it."
EMPTY_SCENE_HINT = (
    "Optional: record the place with nothing in it, so that it is not taken for a class."
)


class ClassCard(QFrame):
    rename_requested = Signal(str, str)
    """The current label and the new label."""
    record_toggled = Signal(str)
    import_requested = Signal(str, list)
    """The label, and the paths of the files and directories to import."""
    class_removal_requested = Signal(str)
    example_removal_requested = Signal(list)
    move_requested = Signal(list, str)
    """The paths of another class's examples, and this card's label."""
    drag_moved = Signal(QPoint)
    """The position of a drag, relative to the card's parent."""

    def __init__(self, label: str, thumbnail_cache: ThumbnailCache, *, is_inherited: bool) -> None:
        """Neither the empty scene, `NOTHING_DIRECTORY`, nor a class of the base can be renamed."""
        super().__init__()
        self.is_inherited = is_inherited
        self._is_recording = False
        self._is_fixed = is_inherited or label == NOTHING_DIRECTORY
        self.setProperty("role", "card")
        self.setAcceptDrops(True)
        self._color_marker = QFrame()
        self._color_marker.setFixedSize(10, 10)
        self.name_edit = create_line_edit("Class name")
        self._configure_name_edit(is_read_only=self._is_fixed)
        self.set_label(label)
        self.count_label, self.accuracy_label = Label(role="small"), Label()
        self.record_button = Button("Record", self._toggle_recording, icon="record")
        self.add_button = Button(
            "", self._choose_examples, "quiet", icon="plus", tooltip="Add picture files"
        )
        self.remove_button = Button("", self._on_remove_clicked, "quiet", icon="trash")
        self.hint_label = Label(role="muted", wrap=True)
        self.hint_label.setContentsMargins(5, 2, 0, 6)
        self.grid = ExampleGrid(thumbnail_cache)
        self.grid.selection_changed.connect(self._update_remove_button)
        self.grid.delete_pressed.connect(self._remove_selected_examples)
        self._build_layout()
        self.show_score(None)

    def _configure_name_edit(self, *, is_read_only: bool) -> None:
        self.name_edit.setReadOnly(is_read_only)
        self.name_edit.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, is_read_only)
        self.name_edit.setProperty("role", "heading")
        self.name_edit.setFocusPolicy(
            Qt.FocusPolicy.NoFocus if is_read_only else Qt.FocusPolicy.StrongFocus
        )
        self.name_edit.setAcceptDrops(False)  # Dropped files go to the card, not into the name.
        self.name_edit.editingFinished.connect(self._commit_name_edit)
        self.name_edit.returnPressed.connect(self.name_edit.clearFocus)

    def _build_layout(self) -> None:
        labels = (self._color_marker, self.name_edit, self.accuracy_label, 6, self.count_label)
        buttons = (self.record_button, self.add_button, self.remove_button)
        header_row = create_row(5, *labels, 6, *buttons, spacing=4)
        self.setLayout(create_column(header_row, self.hint_label, self.grid, spacing=4, margin=10))

    def set_label(self, label: str) -> None:
        self.label = label
        self.name_edit.setText("Empty scene" if label == NOTHING_DIRECTORY else label)
        self.name_edit.setCursorPosition(0)  # A long name is cut at its end.

    def show_examples(self, paths: Sequence[Path], color: QColor, *, is_named: bool) -> None:
        self._color_marker.setStyleSheet(f"background: {color.name()}; border-radius: 5px")
        empty_text = "already known" if self.is_inherited else ""
        self.count_label.setText(format_count(len(paths), "example") if paths else empty_text)
        class_hint = NAMED_CLASS_HINT if is_named else CLASS_HINT
        self.hint_label.setText(EMPTY_SCENE_HINT if self.label == NOTHING_DIRECTORY else class_hint)
        self.hint_label.setVisible(not paths and not self.is_inherited)
        self.grid.setVisible(bool(paths))
        self.grid.set_paths(paths)
        self.remove_button.setEnabled(bool(paths) or not self._is_fixed)
        self._update_remove_button()

    def show_score(self, score: ClassScore | None) -> None:
        if score is None or score.example_count < MIN_IMAGES_PER_CLASS:
            self.accuracy_label.hide()
            return
        self.accuracy_label.show()
        accuracy = score.accuracy
        self.accuracy_label.setText(
            "too alike to test" if accuracy is None else f"{accuracy:.0%} right"
        )
        self.accuracy_label.setToolTip(
            escape_tooltip("Cross-validated: each example is held out with its near-duplicates.")
        )
        set_role(self.accuracy_label, "good" if (accuracy or 0) >= MIN_GOOD_ACCURACY else "warning")

    def show_recording_state(self, is_recording: bool) -> None:
        self._is_recording = is_recording
        self._update_record_button()
        self._set_highlighted(is_recording)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_record_button()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if get_dragged_examples(event.mimeData()):
            event.acceptProposedAction()  # Also on their own card, so that the list scrolls.
            self._set_highlighted(bool(self._get_foreign_examples(event)))
        elif get_local_paths(event.mimeData()):
            accept_drop_as_copy(event)
            self._set_highlighted(True)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        self.drag_moved.emit(self.mapToParent(event.position().toPoint()))

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self._set_highlighted(False)

    def dropEvent(self, event: QDropEvent) -> None:
        self._set_highlighted(False)
        self._commit_name_edit()
        if paths := self._get_foreign_examples(event):
            event.acceptProposedAction()
            self.move_requested.emit(paths, self.label)
        elif paths := accept_drop_as_copy(event):
            self.import_requested.emit(self.label, paths)

    def _get_foreign_examples(self, event: QDropEvent) -> list[Path]:
        return sorted(set(get_dragged_examples(event.mimeData())) - set(self.grid.paths))

    def _set_highlighted(self, is_highlighted: bool) -> None:
        self.setProperty("highlighted", is_highlighted)
        self.style().polish(self)
        self.update()

    def _commit_name_edit(self) -> None:
        """Also called before adding examples: drops and buttons do not take the edit's focus."""
        new_label = self.name_edit.text()
        if self.name_edit.isModified() and new_label != self.label:
            self.name_edit.setModified(False)
            self.rename_requested.emit(self.label, new_label)

    def _toggle_recording(self) -> None:
        self._commit_name_edit()
        self.record_toggled.emit(self.label)

    def _choose_examples(self) -> None:
        self._commit_name_edit()
        if paths := choose_files(self, "Add examples", DialogPurpose.EXAMPLES, ""):
            self.import_requested.emit(self.label, paths)

    def _update_record_button(self) -> None:
        button, text = self.record_button, "Stop" if self._is_recording else "Record"
        is_wide = self.width() >= MIN_WIDE_WIDTH_PX
        button.setText(text if is_wide else "")
        button.setToolTip("" if is_wide else text)
        set_role(button, "primary" if self._is_recording else "")
        button.set_icon("stop" if self._is_recording else "record")

    def _update_remove_button(self) -> None:
        selected_count = len(self.grid.selected_items)
        target = "its examples" if self._is_fixed else "this class"
        if selected_count:
            target = format_count(selected_count, "example")
        self.remove_button.setText(f"{selected_count:,}" if selected_count else "")
        self.remove_button.setToolTip(f"Remove {target}")
        self.remove_button.setAccessibleName(f"Remove {target}")

    def _on_remove_clicked(self) -> None:
        if self.grid.selected_items:
            self._remove_selected_examples()
        else:
            self.class_removal_requested.emit(self.label)

    def _remove_selected_examples(self) -> None:
        if paths := self.grid.get_selected_paths():
            self.example_removal_requested.emit(paths)
