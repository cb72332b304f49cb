"""The dialog that lists the available models and shows the selected one's model card."""

from dataclasses import dataclass, field
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QFormLayout, QListWidget, QListWidgetItem, QWidget

from desktop.engine.common.errors import NormalizationRequiredError
from desktop.engine.inference.catalog import list_named_models
from desktop.engine.inference.loading import read_model_info
from desktop.engine.inference.summary import summarize_model
from desktop.ui.dialogs.base import Dialog
from desktop.ui.dialogs.files import DialogPurpose, choose_file, open_in_file_manager
from desktop.ui.jobs import Job
from desktop.ui.settings import load_settings
from desktop.ui.widgets.controls import Button, ElidedLabel, Label
from desktop.ui.widgets.layouts import create_column, create_frame, create_row, create_scroll_area
from desktop.ui.widgets.text import escape_tooltip, format_label_list

MODEL_FILE_FILTER = "ONNX models (*.onnx);;All files (*)"
MAX_LISTED_LABEL_COUNT = 100
"""Lists all labels of the bundled models, but not the 1,000 of an ImageNet model."""


@dataclass(frozen=True)
class CardContent:
    description: str = ""
    rows: dict[str, str] = field(default_factory=dict)
    """Row title -> text."""


class ModelChooserDialog(Dialog):
    model_selected = Signal(Path)

    def __init__(self, parent: QWidget, active_path: Path | None) -> None:
        super().__init__(parent, "Choose a model", "Use this model", min_width_px=720)
        self.model_paths = _list_model_paths(active_path)
        self.model_list = _create_model_list(self.model_paths, active_path)
        self.name_label = ElidedLabel(role="title")
        self.description_label = Label(role="muted", wrap=True)
        self.show_file_button = Button("Show file", self._show_model_file, "quiet", icon="folder")
        self.open_file_button = Button("Open a model file…", self._choose_model_file)
        self._card_layout = QFormLayout()
        self._card_job = Job(self)
        self._build_layout()
        self.model_list.currentRowChanged.connect(self._load_card)
        self.model_list.itemDoubleClicked.connect(self.confirm)
        self.model_list.setCurrentRow(self.model_paths.index(active_path) if active_path else 0)
        for button in (self.confirm_button, self.show_file_button):
            button.setEnabled(bool(self.model_paths))
        if not self.model_paths:
            self._show_card(CardContent("There are no models yet. Open a file, or teach one."))

    def confirm(self) -> None:
        self._accept_model(self._get_current_path())

    def _build_layout(self) -> None:
        self._card_layout.setHorizontalSpacing(18)
        self._card_layout.setVerticalSpacing(10)
        title_row = create_row(self.name_label, self.show_file_button)
        title_row.setStretch(0, 1)
        details = create_column(
            title_row, self.description_label, 10, self._card_layout, None, spacing=2, margin=18
        )
        card = create_frame(create_column(create_scroll_area(details)), "card")
        content = create_row(self.model_list, card, spacing=12)
        self.set_content(content, footer_item=self.open_file_button)
        self.resize(720, 480)

    def _get_current_path(self) -> Path:
        return self.model_paths[self.model_list.currentRow()]

    def _accept_model(self, path: Path) -> None:
        self.accept()
        self.model_selected.emit(path)

    def _choose_model_file(self) -> None:
        if path := choose_file(self, "Open a model", DialogPurpose.MODELS, MODEL_FILE_FILTER):
            self._accept_model(path)

    def _show_model_file(self) -> None:
        open_in_file_manager(self._get_current_path().parent)

    def _load_card(self, index: int) -> None:
        path = self.model_paths[index]
        self.name_label.setText(path.stem)
        self._show_card(CardContent())
        self._card_job.start(
            lambda _: _read_card(path),
            self._show_card,
            lambda message: self._show_card(CardContent(message)),
        )

    def _show_card(self, content: CardContent) -> None:
        self.description_label.setText(content.description)
        while self._card_layout.rowCount():
            self._card_layout.removeRow(0)
        for title, text in content.rows.items():
            self._card_layout.addRow(Label(title, "muted"), Label(text, wrap=True))


def _list_model_paths(active_path: Path | None) -> list[Path]:
    """Return the named models, the recent model files and `active_path`, without duplicates."""
    recent_paths = map(Path, load_settings().recent_model_files)
    paths = [*list_named_models().values(), *filter(Path.is_file, recent_paths)]
    if active_path:
        paths.append(active_path)
    return list(dict.fromkeys(paths))


def _create_model_list(paths: list[Path], active_path: Path | None) -> QListWidget:
    model_list = QListWidget()
    model_list.setFixedWidth(190)
    model_list.setAccessibleName("Models")
    model_list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    model_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    for path in paths:
        item = QListWidgetItem(path.stem + ("  ✓" if path == active_path else ""))
        item.setToolTip(escape_tooltip(str(path)))
        item.setSizeHint(QSize(0, 32))
        model_list.addItem(item)
    return model_list


def _read_card(path: Path) -> CardContent:
    """Runs on a worker thread, because it parses the model file."""
    try:
        info = read_model_info(path)
    except NormalizationRequiredError as error:
        return CardContent(f"{error.reason} You will be asked once.")
    summary = summarize_model(info, path.stat().st_size, times_sign="×")
    rows = {
        "Knows": format_label_list(info.labels, MAX_LISTED_LABEL_COUNT),
        "Accuracy": "\n".join(summary.accuracies),
        "Kind": "  ·  ".join(filter(None, (summary.kind, summary.input_size, summary.file_size))),
        "Data": summary.data,
        "Licence": summary.license,
        "Made": summary.date,
    }
    return CardContent(summary.description, {title: text for title, text in rows.items() if text})
