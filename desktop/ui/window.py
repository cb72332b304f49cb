"""The main window: the header, the three pages, and the classifier that they share."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, QTimer
from PySide6.QtGui import (
    QAction,
    QActionGroup,
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QGuiApplication,
    QKeySequence,
)
from PySide6.QtWidgets import QDialog, QMainWindow, QMenu, QStackedWidget, QWidget

from desktop.engine.common.errors import ModelError, NormalizationRequiredError, SortsightError
from desktop.engine.inference.catalog import DEFAULT_MODEL, list_named_models
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.detector import Detector
from desktop.engine.inference.metadata import DEFAULT_STRICTNESS
from desktop.engine.inference.model_files import NON_ONNX_FORMATS
from desktop.ui.camera.source_selector import VIDEO_FILE_FILTER
from desktop.ui.camera.view import CameraView
from desktop.ui.dialogs.model_chooser import ModelChooserDialog
from desktop.ui.dialogs.normalization import NormalizationDialog
from desktop.ui.dialogs.shortcuts import ShortcutsDialog
from desktop.ui.folder.page import FolderPage
from desktop.ui.header import Header
from desktop.ui.jobs import Job, JobQueue, close_jobs
from desktop.ui.settings import (
    ThemeName,
    edit_settings,
    get_model_key,
    load_settings,
    prepend_recent,
    read_settings_file,
)
from desktop.ui.teach.background import BackgroundTeacher
from desktop.ui.teach.controller import TrainingController
from desktop.ui.teach.page import TeachPage
from desktop.ui.theme import apply_theme
from desktop.ui.widgets.controls import add_shortcut
from desktop.ui.widgets.drag_drop import accept_drop_as_copy, get_local_paths
from desktop.ui.widgets.layouts import create_column, create_frame, get_max_window_size
from desktop.ui.widgets.messages import Toast

type LoadedModel = Classifier | Detector | NormalizationRequiredError

MIN_SIZE = QSize(780, 400)
"""Fits an 800 x 480 screen, together with a title bar and a task bar."""
INITIAL_SIZE = QSize(1240, 780)
STRICTNESS_THROTTLE_MS = 40
"""Dragging the slider reapplies the thresholds at most 25 times per second."""
MAX_RECENT_MODEL_COUNT = 8
"""Keeps the model chooser's list short."""
THEME_TITLES: dict[ThemeName, str] = {
    "system": "Follow the system",
    "light": "Light",
    "dark": "Dark",
}


class MainWindow(QMainWindow):
    def __init__(self, model: str | Path | None = None, strictness: float | None = None) -> None:
        """`model` and `strictness` default to the stored settings."""
        super().__init__()
        self.classifier: Classifier | None = None
        self._pending_detector: Detector | None = None
        self._model_job = Job(self)
        self._strictness_timer = QTimer(self, singleShot=True, interval=STRICTNESS_THROTTLE_MS)
        self.header, self.page_stack = Header(), QStackedWidget()
        central_widget = create_frame(create_column(self.header, self.page_stack, spacing=0))
        self.toast = Toast(central_widget)
        self.folder_page = FolderPage(self.toast)
        self.camera_page = CameraView()
        self.camera_page.arrange_toasts(self.toast)
        self.training = TrainingController(self, JobQueue(self, self.toast.show_error))
        self.teacher = BackgroundTeacher(self, self.training, self.toast)
        self.teach_page = TeachPage(self.training, self.toast)
        for page in (self.folder_page, self.camera_page, self.teach_page):
            self._add_page(page)
        self.setCentralWidget(central_widget)
        self.setWindowTitle("Sortsight")
        self.setAcceptDrops(True)
        self.setMinimumSize(MIN_SIZE)
        self.resize(INITIAL_SIZE.boundedTo(get_max_window_size(self)))

        settings = load_settings()
        self.restoreGeometry(QByteArray.fromHex(settings.geometry.encode()))
        self.header.set_strictness(settings.strictness if strictness is None else strictness)
        self._build_menu(settings.theme)
        self._connect_signals()
        self._connect_teaching()
        self.show_page(self.folder_page)
        self._check_settings_file()
        self.open_model(model or _get_stored_model())

    def show_page(self, page: QWidget) -> None:
        if page is self.teach_page:
            self.camera_page.stop()  # A capture device allows only one reader at a time.
            self.teach_page.recorder.suggest_source(self.camera_page.source)
        self.page_stack.setCurrentWidget(page)
        self.header.tab_group.button(self.page_stack.currentIndex()).setChecked(True)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Open any number of directories and images, or a single model or video file."""
        if len(paths) == 1 and paths[0].suffix.lower() in (".onnx", *NON_ONNX_FORMATS):
            self.open_model(paths[0].absolute())
        elif self.page_stack.currentWidget() is self.teach_page:
            self.teach_page.import_dropped_paths(paths)
        elif len(paths) == 1 and _is_video_file(paths[0]):
            self.open_source(str(paths[0]))
        else:
            self.folder_page.open_paths(paths)
            self.show_page(self.folder_page)

    def open_source(self, source: str) -> None:
        self.camera_page.open_source(source)
        self.show_page(self.camera_page)

    def choose_directory(self) -> None:
        if self.folder_page.choose_directory():
            self.show_page(self.folder_page)

    def choose_model(self) -> None:
        dialog = ModelChooserDialog(self, self.classifier.path if self.classifier else None)
        dialog.model_selected.connect(self.open_model)
        dialog.open()

    def open_model(
        self, model: str | Path, normalization: str | None = None, resize: str | None = None
    ) -> None:
        """Load `model` on a worker thread. The current classifier stays active until then."""
        self.training.cancel_activation()
        self._start_loading(model, normalization, resize)

    def set_theme(self, theme: ThemeName) -> None:
        with edit_settings() as settings:
            settings.theme = theme
        apply_theme(theme)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if get_local_paths(event.mimeData()):
            accept_drop_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        if paths := accept_drop_as_copy(event):
            self.open_paths(paths)

    def closeEvent(self, event: QCloseEvent) -> None:
        for dialog in self.findChildren(QDialog):
            dialog.reject()
        with edit_settings() as settings:
            settings.geometry = bytes(self.saveGeometry().data()).hex()
            settings.strictness = self.header.strictness
        self.hide()  # Joining the threads below blocks the event loop.
        for timer in self.findChildren(QTimer):
            timer.stop()
        self.camera_page.stop()
        self.teach_page.recorder.stop_camera()
        close_jobs(self)

    def _add_page(self, page: QWidget) -> None:
        index = self.page_stack.addWidget(page)
        self.header.tab_group.button(index).clicked.connect(lambda: self.show_page(page))
        add_shortcut(self, f"Ctrl+{index + 1}", partial(self.show_page, page))

    def _build_menu(self, active_theme: ThemeName) -> None:
        menu = QMenu(self)

        def add_action(text: str, key_sequence: str, callback: Callable[[], object]) -> QAction:
            action = menu.addAction(text)
            action.setShortcut(QKeySequence(key_sequence))
            action.triggered.connect(lambda: callback())
            self.addAction(action)  # Makes the shortcut work while the menu is closed.
            return action

        add_action("Open a folder…", "Ctrl+O", self.choose_directory)
        add_action("Choose a model…", "Ctrl+L", self.choose_model)
        add_action("Undo a sort…", "", self.folder_page.undo_sort)
        self.undo_teaching_action = add_action("Undo teaching", "", self.teacher.steps.undo_step)
        self.undo_teaching_action.setEnabled(False)
        add_action("Reset strictness", "", partial(self.header.set_strictness, DEFAULT_STRICTNESS))
        menu.addSeparator()
        self.theme_actions = QActionGroup(self)
        for theme, title in THEME_TITLES.items():
            action = menu.addAction(title, partial(self.set_theme, theme))
            action.setCheckable(True)
            action.setChecked(theme == active_theme)
            self.theme_actions.addAction(action)
        menu.addSeparator()
        add_action("Keys", "F1", lambda: ShortcutsDialog(self).open())
        add_action("Quit", "Ctrl+Q", self.close)
        self.header.menu_button.setMenu(menu)

    def _connect_signals(self) -> None:
        folder_page, camera_page, teach_page = self.folder_page, self.camera_page, self.teach_page
        self._strictness_timer.timeout.connect(lambda: self._set_classifier(self.classifier))
        self.header.strictness_changed.connect(self._on_strictness_changed)
        self.header.model_button.clicked.connect(self.choose_model)
        folder_page.welcome.camera_button.clicked.connect(lambda: self.show_page(camera_page))
        folder_page.welcome.teach_button.clicked.connect(lambda: self.show_page(teach_page))
        folder_page.model_requested.connect(self.choose_model)
        teach_page.live_requested.connect(self._on_live_requested)
        teach_page.folder_page_requested.connect(self._on_folder_page_requested)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._on_color_scheme_changed)

    def _connect_teaching(self) -> None:
        teacher, steps = self.teacher, self.teacher.steps
        self.folder_page.teach_requested.connect(teacher.teach_corrections)
        self.folder_page.categories_requested.connect(teacher.teach_names)
        self.camera_page.correction_started.connect(teacher.preload_base_model)
        self.camera_page.correction_requested.connect(teacher.teach_image)
        teacher.image_reverted.connect(self.camera_page.revert_correction)
        self.camera_page.snapshots_labeled.connect(teacher.teach_snapshots)
        self.training.status_changed.connect(self._update_header)
        self.training.model_trained.connect(self._start_loading)
        steps.model_restored.connect(self._start_loading)
        steps.project_changed.connect(self.teach_page.follow_project)
        steps.examples_requested.connect(lambda: self.show_page(self.teach_page))
        steps.undo_available.connect(self.undo_teaching_action.setEnabled)

    def _start_loading(
        self, model: str | Path, normalization: str | None = None, resize: str | None = None
    ) -> None:
        self._model_job.start(
            lambda _: _load_model(model, normalization, resize),
            self._on_model_loaded,
            self._on_model_error,
        )
        self._update_header()

    def _update_header(self) -> None:
        activity = "Teaching…" if self.training.is_running else ""
        self.header.show_model(
            self.classifier, "Opening…" if self._model_job.is_running else activity
        )

    def _check_settings_file(self) -> None:
        try:
            read_settings_file()
        except SortsightError as error:
            self.toast.show_error(str(error))

    def _set_classifier(self, classifier: Classifier | None) -> None:
        """Apply the slider's strictness to `classifier`, and pass the result to the pages."""
        self.classifier = classifier and classifier.with_strictness(self.header.strictness)
        self._update_header()
        if self.classifier and not self._model_job.is_running:
            self.teacher.set_classifier(self.classifier)
        self.folder_page.set_classifier(self.classifier)
        self.camera_page.set_classifier(self.classifier)

    def _on_model_loaded(self, result: LoadedModel) -> None:
        if isinstance(result, NormalizationRequiredError):
            self._set_classifier(self.classifier)
            NormalizationDialog(self, result, partial(self.open_model, result.path)).open()
        elif isinstance(result, Detector):
            self._set_classifier(self.classifier)
            self._pending_detector = result
            if self.classifier is None:
                self.open_model(_get_stored_model())
        else:
            self._set_classifier(result)
            _save_model_selection(result.path)
        self._apply_pending_detector()

    def _apply_pending_detector(self) -> None:
        """A detector waits for a classifier, because it is stored for that one's mode."""
        if (detector := self._pending_detector) and self.classifier:
            self._pending_detector = None
            controls = self.camera_page.pipeline_controls
            controls.set_detector(detector)
            self.toast.show_message(
                f"{detector.path.name} is a detector. The Camera page now finds {controls.mode} "
                f"with it, and {self.classifier.path.stem} labels them."
            )

    def _on_model_error(self, message: str) -> None:
        self._set_classifier(self.classifier)
        if self.classifier:
            message += f" {self.classifier.path.stem} is still in use."
        self.toast.show_error(message, [("Choose a model", self.choose_model)])

    def _on_strictness_changed(self) -> None:
        if not self._strictness_timer.isActive():
            self._strictness_timer.start()

    def _on_color_scheme_changed(self) -> None:
        if load_settings().theme == "system":
            apply_theme("system")

    def _on_live_requested(self) -> None:
        recorder = self.teach_page.recorder
        source, region = recorder.source_address, recorder.preview.region
        recorder.stop_camera()
        if source:
            self.camera_page.set_region(region)  # Inference uses the same crop as training.
            self.camera_page.open_source(source)
        self.show_page(self.camera_page)

    def _on_folder_page_requested(self) -> None:
        if self.folder_page.paths:
            self.show_page(self.folder_page)
        else:
            self.choose_directory()


def _is_video_file(path: Path) -> bool:
    glob_patterns = VIDEO_FILE_FILTER.partition("(")[2].partition(")")[0].split()
    return f"*{path.suffix.lower()}" in glob_patterns and path.is_file()


def _get_stored_model() -> str:
    """Return the default model if the stored one no longer exists."""
    model = load_settings().model
    return model if model in list_named_models() or Path(model).is_file() else DEFAULT_MODEL


def _load_model(model: str | Path, normalization: str | None, resize: str | None) -> LoadedModel:
    """A detector is an .onnx file too, so it arrives wherever a classifier can."""
    try:
        return Classifier.open(model, normalisation=normalization, resize=resize)
    except NormalizationRequiredError as error:
        return error
    except ModelError:
        with suppress(ModelError):
            return Detector.open(model)
        raise


def _save_model_selection(path: Path) -> None:
    with edit_settings() as settings:
        settings.model = get_model_key(path)
        if Path(settings.model).is_absolute():
            settings.recent_model_files = prepend_recent(
                settings.recent_model_files, settings.model, MAX_RECENT_MODEL_COUNT
            )
