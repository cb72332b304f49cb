"""Card that selects what a project's model builds on, and whether it learns from class names."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QFrame

from desktop.engine.common.errors import SortsightError
from desktop.engine.inference.catalog import list_named_models
from desktop.engine.learning.kinds import ENCODER_KINDS, TEXT_KIND
from desktop.engine.projects import planning
from desktop.engine.projects.config import ProjectConfig
from desktop.engine.projects.project import get_model_name, is_derived_from
from desktop.engine.projects.state import ProjectState
from desktop.ui.dialogs.files import DialogPurpose, choose_file
from desktop.ui.dialogs.model_chooser import MODEL_FILE_FILTER
from desktop.ui.dialogs.text_encoder import require_text_encoder
from desktop.ui.settings import get_model_key
from desktop.ui.widgets.controls import Label, create_combo_box, set_role
from desktop.ui.widgets.layouts import create_column, create_row
from desktop.ui.widgets.text import escape_tooltip, format_label_list

type ConfigEdit = Callable[[ProjectConfig], ProjectConfig]

MAX_LISTED_LABELS = 12


class SetupPanel(QFrame):
    edit_requested = Signal(object)
    """A `ConfigEdit`, to be run on a worker thread."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._project_name, self._state = "", ProjectState()
        self._actions: dict[int, Callable[[], object]] = {}
        """By the index in `base_combo`."""
        self.base_combo = create_combo_box("What the model builds on")
        self.base_combo.setMaxVisibleItems(16)
        self.hint_label = Label(role="small", wrap=True)
        self.names_checkbox = QCheckBox("Learn from class names")
        self.base_combo.activated.connect(lambda index: self._actions[index]())
        self.names_checkbox.clicked.connect(self._on_names_clicked)
        row = create_row(Label("Model", "heading"), self.base_combo, spacing=12)
        row.setStretch(1, 1)
        layout = create_column(row, self.hint_label, self.names_checkbox, spacing=6, margin=10)
        layout.setContentsMargins(15, 10, 10, 12)
        self.setLayout(layout)

    def show_state(self, project_name: str, state: ProjectState) -> None:
        self._project_name, self._state = project_name, state
        self._populate_combo()
        base_name = get_model_name(state.config.base_key)
        hint = state.base_error or f"A new model, for {ENCODER_KINDS[state.config.kind].purpose}."
        if state.base_labels:
            hint = f"Already knows {format_label_list(state.base_labels, MAX_LISTED_LABELS)}."
        self.hint_label.setText(hint)
        set_role(self.hint_label, "danger" if state.base_error else "small")
        self.names_checkbox.setChecked(state.config.uses_names and state.supports_names)
        self.names_checkbox.setEnabled(state.supports_names)
        kind_title = ENCODER_KINDS[TEXT_KIND].title
        suffix, tooltip = "", f"A class then needs no examples. It selects the kind {kind_title}."
        if not state.supports_names:
            suffix = " (not with this base)"
            tooltip = f"It needs a base of the kind {kind_title}, which “{base_name}” is not."
        self.names_checkbox.setText(f"Learn from class names{suffix}")
        self.names_checkbox.setToolTip(escape_tooltip(tooltip))

    def _populate_combo(self) -> None:
        combo, config = self.base_combo, self._state.config

        def add_item(text: str, action: Callable[[], object], *, is_current: bool = False) -> None:
            self._actions[combo.count()] = action
            combo.addItem(text)
            if is_current:
                combo.setCurrentIndex(combo.count() - 1)

        combo.clear()
        for kind, encoder in ENCODER_KINDS.items():
            add_item(
                f"{encoder.title} · {encoder.size_mb} MB · {encoder.images_per_s} pictures/s",
                partial(self.edit_requested.emit, partial(planning.select_kind, kind=kind)),
                is_current=kind == config.kind,
            )
        combo.insertSeparator(combo.count())
        for key in dict.fromkeys(filter(None, [*self._list_base_keys(), config.base_key])):
            text = f"On top of {get_model_name(key)}"
            add_item(text, partial(self._select_base, key), is_current=key == config.base_key)
        add_item("On top of a model file…", self._choose_base_file)

    def _list_base_keys(self) -> list[str]:
        keys = []
        for name in list_named_models():
            with suppress(SortsightError, OSError):  # A damaged project is no usable base.
                if not is_derived_from(name, self._project_name):
                    keys.append(name)
        return keys

    def _select_base(self, key: str) -> None:
        edit = partial(planning.select_base, project_name=self._project_name, base_key=key)
        self.edit_requested.emit(edit)

    def _choose_base_file(self) -> None:
        self._populate_combo()  # Restores the current index, in case the prompt is canceled.
        if path := choose_file(self, "Build on a model", DialogPurpose.MODELS, MODEL_FILE_FILTER):
            self._select_base(get_model_key(path))

    def _on_names_clicked(self, is_checked: bool) -> None:
        edit = partial(planning.select_name_learning, is_enabled=is_checked)
        if is_checked:
            self.names_checkbox.setChecked(False)  # The user may decline the download.
            require_text_encoder(self.window(), partial(self.edit_requested.emit, edit))
        else:
            self.edit_requested.emit(edit)
