"""The scrolling list of a project's setup and its class cards."""

from functools import partial

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtWidgets import QMenu, QWidget

from desktop.engine.common.label_directories import LabelDirectories
from desktop.engine.data.labels import LabelMatcher
from desktop.engine.data.layouts import NOTHING_DIRECTORY
from desktop.engine.projects.state import ProjectState
from desktop.ui.teach.class_card import ClassCard
from desktop.ui.teach.example_grid import THUMBNAIL_SIDE_PX
from desktop.ui.teach.project_editor import ProjectEditor
from desktop.ui.teach.setup_panel import SetupPanel
from desktop.ui.theme import get_label_color
from desktop.ui.thumbnails import ThumbnailCache
from desktop.ui.widgets.controls import Button, add_shortcut
from desktop.ui.widgets.layouts import create_column, create_row, create_scroll_area
from desktop.ui.widgets.messages import Toast
from desktop.ui.widgets.text import escape_mnemonics, format_count

MAX_BASE_CARD_COUNT = 12
"""A base with more classes gets cards only for those with examples."""
DRAG_SCROLL_MARGIN_PX = 50
"""A drag this close to the top or the bottom scrolls the list."""


class ClassList(QWidget):
    record_toggled = Signal(str)

    def __init__(self, editor: ProjectEditor, toast: Toast) -> None:
        super().__init__()
        self.cards: dict[str, ClassCard] = {}
        """By class name."""
        self._editor, self._toast = editor, toast
        self._pending_focus_label: str | None = None
        self._thumbnail_cache = ThumbnailCache(self, THUMBNAIL_SIDE_PX)
        self.setup_panel = SetupPanel()
        self.add_button = Button("Add a class", self.add_classes, icon="plus")
        self._base_layout, self._class_layout = create_column(spacing=10), create_column(spacing=10)
        self._empty_scene_layout = create_column()
        column = create_column(
            self.setup_panel,
            self._class_layout,
            create_row(self.add_button, None),
            self._base_layout,
            self._empty_scene_layout,
            None,
            spacing=10,
        )
        column.setContentsMargins(0, 0, 8, 16)
        self._scroll_area = create_scroll_area(column)
        self.setLayout(create_column(self._scroll_area))
        self.setup_panel.edit_requested.connect(editor.edit_config)
        editor.state_changed.connect(self._show_state)
        editor.paths_changed.connect(self._thumbnail_cache.clear)
        editor.edit_failed.connect(self._restore_labels)
        add_shortcut(self, "Ctrl+Z", editor.undo_last_edit)

    def add_classes(self, class_count: int = 1) -> None:
        """Add classes with default labels, and focus the name field of the first."""

        def request_focus(labels: list[str]) -> None:
            self._pending_focus_label = labels[0]

        self._editor.add_classes(class_count, request_focus)

    def _restore_labels(self) -> None:
        for label, card in self.cards.items():
            card.set_label(label)

    def _rename_class(self, old_label: str, new_label: str) -> None:
        renamed_card = next(card for card in self.cards.values() if card.label == old_label)
        new_label = " ".join(new_label.split())

        def on_renamed(stored_label: str) -> None:
            self.cards = {
                stored_label if card is renamed_card else label: card
                for label, card in self.cards.items()
            }
            renamed_card.set_label(stored_label)

        known_names = (name for name, card in self.cards.items() if card.is_inherited)
        if known_name := LabelMatcher(known_names).find_label(new_label):
            self._toast.show_error(f"The base already knows “{known_name}”. Add to its card.")
            renamed_card.set_label(old_label)
            return
        # Optimistic update: recording may start at once, and its writes are queued after this one.
        renamed_card.label = new_label or old_label
        self._editor.rename_class(old_label, new_label, on_renamed)

    def _show_state(self) -> None:
        """Existing cards keep their order, so that none moves under the mouse pointer."""
        state, project = self._editor.state, self._editor.project
        self.setup_panel.show_state(project.name if project else "", state)
        inherited = _list_inherited_classes(state)
        labels = {**state.own_classes, **inherited, NOTHING_DIRECTORY: NOTHING_DIRECTORY}
        for name in self.cards.keys() - labels.keys():
            self._delete_card(name)
        model_labels, named_labels = (
            [*state.base_labels, *state.own_classes.values()],
            set(state.named_labels),
        )
        for name, label in labels.items():
            if name in self.cards and self.cards[name].is_inherited != (name in inherited):
                self._delete_card(name)
            card = self.cards.get(name) or self._create_card(name, is_inherited=name in inherited)
            card.show_examples(
                state.examples.get(name, []),
                get_label_color(label, model_labels),
                is_named=label in named_labels,
            )
        if self._pending_focus_label in self.cards:
            self._focus_name_edit(self.cards[self._pending_focus_label])
            self._pending_focus_label = None

    def _focus_name_edit(self, card: ClassCard) -> None:
        card.show()
        card.name_edit.setFocus()
        card.name_edit.selectAll()
        # Deferred until the layout has positioned the card.
        QTimer.singleShot(0, card, lambda: self._scroll_area.ensureWidgetVisible(card))

    def _create_card(self, label: str, *, is_inherited: bool) -> ClassCard:
        card = ClassCard(label, self._thumbnail_cache, is_inherited=is_inherited)
        self.cards[label] = card
        card.rename_requested.connect(self._rename_class)
        card.record_toggled.connect(self.record_toggled)
        card.import_requested.connect(self._editor.import_into_class)
        card.move_requested.connect(self._editor.move_examples)
        card.class_removal_requested.connect(self._editor.remove_class)
        card.example_removal_requested.connect(self._editor.remove_examples)
        card.drag_moved.connect(self._scroll_to_position)
        card.grid.menu_requested.connect(lambda position: self._open_example_menu(card, position))
        layout = self._base_layout if is_inherited else self._class_layout
        (self._empty_scene_layout if label == NOTHING_DIRECTORY else layout).addWidget(card)
        return card

    def _delete_card(self, label: str) -> None:
        card = self.cards.pop(label)
        if card.isAncestorOf(self.focusWidget() or self):
            self.setFocus()  # Otherwise Qt focuses and selects the next card's name.
        card.hide()
        card.deleteLater()

    def _scroll_to_position(self, position: QPoint) -> None:
        """`position` is relative to the cards' parent."""
        self._scroll_area.ensureVisible(position.x(), position.y(), 0, DRAG_SCROLL_MARGIN_PX)

    def _open_example_menu(self, source_card: ClassCard, global_position: QPoint) -> None:
        paths = source_card.grid.get_selected_paths()
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for card in sorted(self.cards.values(), key=ClassCard.y):
            if card is not source_card:
                text = f"Move to {escape_mnemonics(card.name_edit.text())}"
                menu.addAction(text, partial(self._editor.move_examples, paths, card.label))
        menu.addSeparator()
        text = f"Remove {format_count(len(paths), 'example')}"
        menu.addAction(text, partial(self._editor.remove_examples, paths))
        menu.popup(global_position)


def _list_inherited_classes(state: ProjectState) -> dict[str, str]:
    """The base's label by class name, in the base's order. A class may have no directory yet."""
    directories = LabelDirectories(state.base_labels)
    classes = dict(state.inherited_classes)
    if len(state.base_labels) <= MAX_BASE_CARD_COUNT:
        missing_labels = set(state.base_labels) - set(classes.values())
        classes |= {directories.get_name(label): label for label in missing_labels}
    return dict(sorted(classes.items(), key=lambda item: state.base_labels.index(item[1])))
