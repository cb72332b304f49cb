"""Side panel for the current row: image, confidence bars, saliency map and correction controls."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QImage, QResizeEvent
from PySide6.QtWidgets import QFrame

from desktop.engine.common.arrays import ImageArray
from desktop.engine.imaging.decoding import read_image
from desktop.engine.imaging.resizing import resize_image
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.rejection import RejectionRule
from desktop.engine.inference.results import Detection, Result, Status
from desktop.engine.inference.saliency import render_saliency
from desktop.engine.review.prediction_table import PredictionTable
from desktop.ui.folder.correction_panel import CorrectionPanel
from desktop.ui.folder.detection_view import DetectionView
from desktop.ui.folder.result_grid import format_corrected_result
from desktop.ui.jobs import Job, ProgressReporter
from desktop.ui.theme import get_label_color
from desktop.ui.widgets.confidence_bars import ConfidenceBars
from desktop.ui.widgets.controls import Button, ElidedLabel, Label, add_shortcut
from desktop.ui.widgets.image_view import convert_to_qimage
from desktop.ui.widgets.layouts import create_column, create_row, create_scroll_area
from desktop.ui.widgets.text import escape_tooltip

MAX_IMAGE_SIDE_PX = 2000
"""Enough for the enlarged view. It bounds the cost of painting and of the saliency overlay."""
LOAD_DEBOUNCE_MS = 30
"""Key auto-repeat changes the row faster than images can be decoded."""
STALE_IMAGE_TIMEOUT_MS = 200
"""The previous image stays for at most this long, so that a fast load does not flicker."""

# The image and the bars are limited so that the correction controls stay in view.
MAX_IMAGE_HEIGHT_TO_WIDTH = 0.85
MIN_IMAGE_HEIGHT_LIMIT_PX = 120
MIN_TALL_HEIGHT_PX = 720
TALL_BAR_COUNT, SHORT_BAR_COUNT = 5, 3
MIN_BARS_FIRST_HEIGHT_PX = 500
"""In a shorter panel, the bars come after the correction controls."""
MIN_WIDE_WIDTH_PX = 340
"""In a narrower panel, a second button with text would leave no room for the file name."""


def describe_result(result: Result, ground_truth: str | None, rule: RejectionRule) -> str:
    """Return the details that the image overlay omits: error, ground truth, top-1 prediction."""
    if result.error:
        return result.error
    if not result.top:
        return "This model has not read it yet."
    top_label = result.top[0].label
    sentences = [f"Actual: {ground_truth}."] if ground_truth else []
    if result.correction == top_label:
        sentences.append("You labeled it, and the model agrees.")
    elif result.correction:
        sentences.append(f"You corrected it. The model’s best guess was {top_label}.")
    elif result.status is Status.UNSURE:
        sentences.append(_describe_rejection(result, rule))
    elif ground_truth:
        sentences.append(f"Predicted: {top_label}.")
    return " ".join(sentences)


def _describe_rejection(result: Result, rule: RejectionRule) -> str:
    """Name the cause, since an out-of-distribution image can have a high confidence."""
    if result.empty:
        return "It looks like an empty scene."
    if result.familiarity < rule.min_familiarity:
        return "It is unlike what the model knows."
    return "No label is likely enough."


def apply_rule(detection: Detection, rule: RejectionRule) -> Detection:
    result = detection.result
    is_accepted = rule.accepts(result.top[0].confidence, result.familiarity, result.empty)
    status = Status.OK if is_accepted else Status.UNSURE
    return replace(detection, result=replace(result, status=status))


def read_display_image(path: Path) -> ImageArray:
    """Decode to RGB of shape (height, width, 3), with no side above `MAX_IMAGE_SIDE_PX`."""
    image = read_image(path, min_side_px=MAX_IMAGE_SIDE_PX // 2)
    height_px, width_px = image.shape[:2]
    scale = MAX_IMAGE_SIDE_PX / max(height_px, width_px)
    if scale >= 1:
        return image
    return resize_image(image, max(round(width_px * scale), 1), max(round(height_px * scale), 1))


class DetailPanel(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "side")
        self._classifier: Classifier | None = None
        self._path: Path | None = None
        self._result = Result(Status.ERROR)
        self._description = ""
        self._rejection_rule: RejectionRule | None = None
        self._detections: list[Detection] | None = None
        """None while boxes are off or pending."""
        self.image_view = DetectionView()
        self.enlarged_view = DetectionView()
        """Shows the same image. The browser overlays it on the grid."""
        self.name_label = ElidedLabel(role="heading")
        self.description_label = Label(role="muted", wrap=True)
        self.description_label.setContentsMargins(0, 0, 0, 4)
        self.description_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.saliency_button = Button(
            "Why",
            self._schedule_load,
            "quiet",
            icon="eye",
            tooltip="Light up what led to the best guess (W)",
        )
        self.saliency_button.setCheckable(True)
        self.boxes_button = Button(
            "", self._start_detection, "quiet", icon="boxes", tooltip="Show each object’s box (B)"
        )
        self.boxes_button.setCheckable(True)
        self.similar_button = Button(
            role="quiet", icon="similar", tooltip="Find similar pictures (S)"
        )
        self.confidence_bars = ConfidenceBars()
        self.correction_panel = CorrectionPanel()
        self._load_job, self._detection_job = Job(self), Job(self)
        self._debounce_timer = QTimer(self, singleShot=True, interval=LOAD_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self._load_image)
        self._stale_image_timer = QTimer(self, singleShot=True, interval=STALE_IMAGE_TIMEOUT_MS)
        self._stale_image_timer.timeout.connect(lambda: self._show_image(None))
        add_shortcut(self.saliency_button, "W", self.saliency_button.click)
        add_shortcut(self.boxes_button, "B", self.boxes_button.click)
        add_shortcut(self.similar_button, "S", self.similar_button.click)
        self._build_layout()
        self.clear_row()

    def _build_layout(self) -> None:
        buttons = (self.similar_button, self.boxes_button, self.saliency_button)
        title_row = create_row(self.name_label, *buttons, spacing=0)
        title_row.setStretch(0, 1)
        header_items = (self.image_view, 4, title_row, self.description_label, 4)
        column = create_column(
            *header_items, self.confidence_bars, self.correction_panel, None, spacing=4
        )
        column.setStretch(0, 1000)  # The image grows to its maximum before the trailing stretch.
        column.setContentsMargins(16, 16, 16, 12)
        self._column, self._scroll_area = column, create_scroll_area(column)
        self.setLayout(create_column(self._scroll_area))

    def set_classifier(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self.correction_panel.set_labels(classifier.info.labels)
        self._path = None  # The next `show_row` computes the saliency and the boxes again.
        self._update_size_limits()

    def clear_row(self) -> None:
        self._path = None
        self._debounce_timer.stop()
        self._load_job.cancel()
        self._clear_detections()
        self._show_image(None)
        self._scroll_area.hide()

    def show_row(self, table: PredictionTable, row_index: int, selected_count: int) -> None:
        assert self._classifier is not None
        result, path = table[row_index], table.get_path(row_index)
        color = get_label_color(result.final_label, self._classifier.info.labels)
        for view in (self.image_view, self.enlarged_view):
            view.set_overlay(format_corrected_result(result), color)
        self.name_label.setText(path.name)
        self.name_label.setToolTip(escape_tooltip(str(path)))
        self._rejection_rule = rule = table.rejection_rule
        self._description = describe_result(result, table.get_ground_truth(row_index), rule)
        if result.top and not self._result.top:
            self._path = None  # A row that was pending can now have its saliency and boxes.
        self._result = result
        self.confidence_bars.set_result(result)
        self.saliency_button.setEnabled(bool(result.top))
        self.boxes_button.setEnabled(bool(result.top))
        self.similar_button.setEnabled(not result.error)
        self.correction_panel.show_result(result, selected_count)
        self._scroll_area.show()
        if path != self._path:
            self._path = path
            self._stale_image_timer.start()
            self._clear_detections()
            self._schedule_load()
        self._show_detections(self._detections)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._column.removeWidget(self.confidence_bars)
        is_short = self.height() < MIN_BARS_FIRST_HEIGHT_PX
        index = self._column.indexOf(self.correction_panel) + is_short
        self._column.insertWidget(index, self.confidence_bars)
        self.similar_button.setText("Similar" if self.width() >= MIN_WIDE_WIDTH_PX else "")
        self.similar_button.set_icon("similar")  # Its padding depends on the text.
        self._update_size_limits()

    def _update_size_limits(self) -> None:
        max_height_px = round(MAX_IMAGE_HEIGHT_TO_WIDTH * self.width())
        self.image_view.setMaximumHeight(max(max_height_px, MIN_IMAGE_HEIGHT_LIMIT_PX))
        if self._classifier:
            bar_count = TALL_BAR_COUNT if self.height() >= MIN_TALL_HEIGHT_PX else SHORT_BAR_COUNT
            self.confidence_bars.set_labels(self._classifier.info.labels, bar_count)
            self.confidence_bars.set_result(self._result)

    def _schedule_load(self) -> None:
        self._load_job.cancel()
        self.saliency_button.setText("Why")
        self._debounce_timer.start()

    def _load_image(self) -> None:
        path, classifier = self._path, self._classifier
        if path is None or classifier is None or not self.isVisible():
            self._path = None  # The next `show_row` then schedules the load again.
            return
        is_saliency_enabled = self.saliency_button.isChecked()
        top_label = self._result.top[0].label if self._result.top else None

        def render_image(report_progress: ProgressReporter) -> QImage:
            image = read_display_image(path)
            qimage = convert_to_qimage(image)
            if not is_saliency_enabled:
                return qimage
            report_progress(qimage, 0.0)
            rendered = render_saliency(
                classifier,
                path,
                image,
                top_label,
                lambda completed, total: report_progress(qimage, completed / total),
            )
            return convert_to_qimage(rendered)

        self._load_job.start(render_image, self._show_image, self._on_load_failed, self._show_image)
        if self._detections is None:
            self._start_detection()

    def _start_detection(self) -> None:
        self._clear_detections()
        path, classifier = self._path, self._classifier
        if path and classifier and self._result.top and self.boxes_button.isChecked():
            self._detection_job.start(
                lambda _: classifier.detect(path),
                self._show_detections,
                self.description_label.setText,
            )

    def _clear_detections(self) -> None:
        self._detection_job.cancel()
        self._show_detections(None)

    def _show_detections(self, detections: list[Detection] | None) -> None:
        """Update the boxes at the current strictness, and the description."""
        self._detections = detections
        rule, labels = (
            self._rejection_rule,
            self._classifier.info.labels if self._classifier else (),
        )
        displayed = [apply_rule(detection, rule) for detection in detections or () if rule]
        for view in (self.image_view, self.enlarged_view):
            view.set_detections(displayed, labels)
        note = "No object was found." if detections == [] else ""
        self.description_label.setText(f"{self._description} {note}".strip())

    def _show_image(self, image: QImage | None, saliency_progress: float | None = None) -> None:
        """`saliency_progress` is a fraction from 0 to 1 while the saliency map is computed."""
        self._stale_image_timer.stop()
        self.saliency_button.setText(
            "Why" if saliency_progress is None else f"{saliency_progress:.0%}"
        )
        for view in (self.image_view, self.enlarged_view):
            if view.image is not image:
                view.set_image(image)

    def _on_load_failed(self, message: str) -> None:
        self._show_image(None)
        self.description_label.setText(message)
