"""The camera page: the live preview, the current result, the event history and the outputs."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QKeySequence, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QLayout, QWidget

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.classifier import Classifier
from desktop.live.capture.sources import SourceKind, list_cameras
from desktop.live.region import Region
from desktop.ui.camera.event_counts import EventCountList
from desktop.ui.camera.event_history import EventHistory
from desktop.ui.camera.event_strip import RecentEventStrip
from desktop.ui.camera.frame_rate import FrameRateLabel
from desktop.ui.camera.output_panel import OutputPanel
from desktop.ui.camera.pipeline_controls import PipelineControls
from desktop.ui.camera.playback_bar import PlaybackBar
from desktop.ui.camera.preview import CameraPreview
from desktop.ui.camera.runner import FrameSummary, StationRunner
from desktop.ui.camera.source_selector import SourceSelector
from desktop.ui.camera.strip_section import StripSection
from desktop.ui.camera.watch_command import format_watch_command
from desktop.ui.settings import edit_settings, load_settings
from desktop.ui.widgets.confidence_bars import ConfidenceBars
from desktop.ui.widgets.controls import Button, Label, add_shortcut
from desktop.ui.widgets.layouts import create_column, create_frame, create_row, create_scroll_area
from desktop.ui.widgets.messages import Toast

REFRESH_INTERVAL_MS = 250
"""The frame rate and the output status are polled; a faster readout would be illegible."""
SIDE_PANEL_WIDTH_PX, NARROW_SIDE_PANEL_WIDTH_PX = 300, 260
MIN_WIDE_WIDTH_PX, MIN_TALL_HEIGHT_PX = 960, 520
TALL_BAR_COUNT, SHORT_BAR_COUNT = 5, 3


class CameraView(QWidget):
    correction_started = Signal()
    """The label popup opened, so a correction is likely to follow."""
    correction_requested = Signal(object, str)
    """An RGB crop and its label. For a crop that is emitted again, the last label holds."""
    snapshots_labeled = Signal(list)
    """The `(path, label)` pairs of the snapshots that the user labeled or confirmed."""

    def __init__(self) -> None:
        super().__init__()
        self.source: str | None = None
        """The address of the most recently opened source."""
        self._labels: tuple[str, ...] = ()
        self._is_started = False
        self._refresh_timer = QTimer(self, interval=REFRESH_INTERVAL_MS)
        self.toast = Toast(self)
        self._side_panel = self._create_side_panel()
        self.setLayout(create_row(self._create_main_layout(), self._side_panel, spacing=0))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.history = EventHistory(self.count_list, self.event_strip)
        self._runner = StationRunner(
            self, self.output_panel.output_group, self.output_panel.save_video_button.write_frame
        )
        self._connect_signals()
        self.mirror_button.setChecked(load_settings().camera_mirrored)
        self._on_mirror_toggled()
        self._configure_station()

    def _create_main_layout(self) -> QLayout:
        self.source_selector, self.preview = SourceSelector(), CameraPreview()
        self.preview.extra_actions = [
            ("Open a video…", self.source_selector.prompt_for_video),
            ("Open a stream…", self.source_selector.prompt_for_stream),
        ]
        self.run_button = Button("Stop", self._toggle_capture, tooltip="Start or stop the source")
        self.mirror_button = Button(
            "Mirror",
            self._on_mirror_toggled,
            tooltip="Flip the display. The model sees the same (M)",
        )
        self.mirror_button.setCheckable(True)
        self.mirror_button.setShortcut(QKeySequence("M"))
        self.reset_region_button = Button("Reset region", lambda: self.set_region(None))
        self.fps_label = FrameRateLabel()
        self.event_strip, self.playback_bar = RecentEventStrip(), PlaybackBar(self)
        self._strip_section = StripSection(self.event_strip)
        buttons = (self.run_button, self.mirror_button, self.reset_region_button)
        toolbar = create_row(self.source_selector, *buttons, None, self.fps_label)
        preview_column = create_column(self.preview, self.playback_bar, spacing=4)
        preview_column.setStretch(0, 1)
        layout = self._main_layout = create_column(toolbar, preview_column, spacing=12, margin=12)
        layout.setStretch(1, 1)
        return layout

    def _create_side_panel(self) -> QWidget:
        self.confidence_bars, self.count_list = ConfidenceBars(), EventCountList()
        self.output_panel = OutputPanel(self.toast, self._format_watch_command)
        self.reset_counts_button = Button("Reset", self._clear_events, "quiet")
        self.pipeline_controls, self.result_heading = PipelineControls(), Label("Now", "section")
        self._side_strip_layout = create_column()
        layout = create_column(
            self.result_heading,
            self.confidence_bars,
            self._side_strip_layout,
            create_row(Label("Counts", "section"), None, self.reset_counts_button),
            self.count_list,
            8,
            Label("Looks for", "section"),
            self.pipeline_controls,
            8,
            Label("Outputs", "section"),
            self.output_panel,
            None,
            margin=16,
        )
        return create_frame(create_column(create_scroll_area(layout)), "side")

    def _connect_signals(self) -> None:
        self.source_selector.source_selected.connect(self.open_source)
        self.preview.grabber_changed.connect(self._on_grabber_changed)
        self.preview.region_changed.connect(lambda: self.set_region(self.preview.region))
        self.preview.frame_received.connect(self.fps_label.record_frame)
        self.preview.canvas.selection_changed.connect(self._show_result)
        self.pipeline_controls.settings_changed.connect(self._configure_station)
        self.pipeline_controls.failed.connect(self.toast.show_error)
        self.output_panel.review_started.connect(self.correction_started)
        self.output_panel.snapshots_labeled.connect(self.snapshots_labeled)
        self.history.correction_started.connect(self.correction_started)
        self.history.correction_requested.connect(self.correction_requested)
        self._runner.frame_processed.connect(self._on_frame_processed)
        self._runner.failed.connect(self.toast.show_error)
        self._refresh_timer.timeout.connect(self._refresh_widgets)
        add_shortcut(self, "Space", self._on_space_pressed)
        add_shortcut(self, "C", self.event_strip.activate_current_tile)

    def set_classifier(self, classifier: Classifier | None) -> None:
        labels = classifier.info.labels if classifier else ()
        if labels != self._labels:
            if set(labels).isdisjoint(self._labels):  # Otherwise the station keeps its tracks.
                self._clear_objects()
            self._labels = self.preview.canvas.labels = labels
            self.history.set_labels(labels)
            self._fit_widgets()
        self.output_panel.set_classifier(classifier)
        self.pipeline_controls.set_classifier(classifier)

    def revert_correction(self, rgb_crop: ImageArray) -> None:
        """Display an event as before the `correction_requested` that passed `rgb_crop`."""
        self.history.revert_correction(rgb_crop)

    def arrange_toasts(self, window_toast: Toast) -> None:
        """No toast covers the strip or the seek bar, and this page's is above `window_toast`."""
        window_toast.avoid_widgets(self._strip_section, self.playback_bar)
        self.toast.avoid_widgets(self._strip_section, self.playback_bar, window_toast)

    def open_source(self, address: str | None) -> None:
        """Start the saved outputs and capture from `address`, or from the first camera."""
        self._is_started, self.source = True, address
        self._refresh_timer.start()
        self.output_panel.start_outputs()
        self.preview.open_source(address)

    def set_region(self, region: Region | None) -> None:
        """Apply and save the current mode's region. None selects the whole frame."""
        self.pipeline_controls.set_region(region)

    def stop(self) -> None:
        """Release the source and the outputs, and end their threads."""
        self._is_started = False
        self._refresh_timer.stop()
        self.preview.stop()
        self.output_panel.stop_outputs()
        self._refresh_widgets()

    def showEvent(self, event: QShowEvent) -> None:
        self.setFocus()
        # Deferred, so that the code that shows the page can open another source first.
        QTimer.singleShot(0, self, self._open_default_source)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.stop()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_widgets()

    def _fit_widgets(self) -> None:
        """A small window gives its room to the preview, and has the strip in the side panel."""
        is_tall, is_wide = self.height() >= MIN_TALL_HEIGHT_PX, self.width() >= MIN_WIDE_WIDTH_PX
        strip_layout = self._main_layout if is_tall else self._side_strip_layout
        self._strip_section.move_to_layout(strip_layout, is_hidden_if_empty=not is_tall)
        self._side_panel.setFixedWidth(
            SIDE_PANEL_WIDTH_PX if is_wide else NARROW_SIDE_PANEL_WIDTH_PX
        )
        self.confidence_bars.set_labels(
            self._labels, TALL_BAR_COUNT if is_tall else SHORT_BAR_COUNT
        )
        self._show_result()

    def _open_default_source(self) -> None:
        if self.isVisible() and not self._is_started:
            saved_address = load_settings().camera_source
            is_connected = any(camera.address == saved_address for camera in list_cameras())
            self.open_source(self.source or (saved_address if is_connected else None))

    def _toggle_capture(self) -> None:
        if self.preview.grabber:
            self.preview.stop()
        else:
            self.open_source(self.source)

    def _on_space_pressed(self) -> None:
        if self.preview.player:
            self.playback_bar.toggle_pause()
        else:
            self._toggle_capture()

    def _configure_station(self) -> None:
        controls, canvas = self.pipeline_controls, self.preview.canvas
        if canvas.has_boxes != (controls.mode != "scene"):
            canvas.has_boxes = controls.mode != "scene"
            self._clear_objects()
        self.preview.set_region(controls.region)
        self._strip_section.set_mode(controls.mode)
        self._runner.configure_station(self.preview.grabber, controls.settings)
        self._refresh_widgets()

    def _clear_objects(self) -> None:
        self.preview.canvas.object_overlay.set_objects((), 0.0, is_smoothed=False)
        self.preview.canvas.update()

    def _clear_events(self) -> None:
        self.history.clear_events()
        self._refresh_widgets()

    def _format_watch_command(self) -> str:
        source = self.preview.grabber.source if self.preview.grabber else None
        video_path = self.output_panel.save_video_button.path
        return format_watch_command(source, self.pipeline_controls.settings, video_path)

    def _on_grabber_changed(self) -> None:
        grabber = self.preview.grabber
        self._clear_objects()
        self.fps_label.clear_frames()
        self.playback_bar.set_player(self.preview.player)
        self.output_panel.save_video_button.set_source(grabber.source if grabber else None)
        self.history.keep_events()
        if grabber:
            self.setFocus()  # The arrow keys would otherwise select another source.
            self.source = grabber.source.address
            self.source_selector.set_current_source(self.source)
            # Only a camera is saved: a stream's address may contain a password.
            if grabber.source.kind is SourceKind.CAMERA:
                with edit_settings() as settings:
                    settings.camera_source = self.source
            elif grabber.source.kind is SourceKind.FILE:
                self._clear_events()
        self._configure_station()

    def _on_mirror_toggled(self) -> None:
        self.preview.set_mirrored(self.mirror_button.isChecked())
        with edit_settings() as settings:
            settings.camera_mirrored = self.mirror_button.isChecked()

    def _on_frame_processed(self, summary: FrameSummary) -> None:
        player, overlay = self.preview.player, self.preview.canvas.object_overlay
        if summary.is_played:
            self.history.rewind_video(summary.time_s)
        elif summary.time_s < overlay.frame_time_s:  # The seek's target is already displayed.
            self.fps_label.clear_frames()
            return
        for event in summary.events:
            self.history.add_event(event, is_from_video=player is not None)
        is_moving = player.is_playing if player else self.preview.is_live
        previous_results = [(item.track_id, item.result) for item in overlay.objects]
        overlay.set_objects(summary.objects, summary.time_s, is_smoothed=is_moving)
        results = [(item.track_id, item.result) for item in overlay.objects]
        # Otherwise the next frame paints the boxes.
        if results != previous_results or not is_moving:
            self.preview.canvas.update()
            self._show_result()

    def _show_result(self) -> None:
        """Display the followed object's result, unless the source has failed and left it stale."""
        canvas = self.preview.canvas
        if canvas.is_dimmed and not self.preview.player:
            self._clear_objects()
        followed_object = canvas.object_overlay.followed_object
        result = followed_object.result if followed_object else None
        canvas.set_result(None if canvas.has_boxes else result, self._labels)
        self.confidence_bars.set_result(result)
        is_selected = canvas.object_overlay.selected_track_id is not None
        self.result_heading.setText("Selected" if is_selected else "Now")

    def _refresh_widgets(self) -> None:
        self._show_result()
        self._strip_section.refresh_widgets()
        player, save_video_button = self.preview.player, self.output_panel.save_video_button
        if player and player.is_at_end and save_video_button.has_frames:
            save_video_button.finish_video()
        if player and not player.is_playing:
            self.fps_label.clear_frames()
        self.fps_label.refresh_text(is_live=self.preview.is_live)
        self.run_button.setText("Stop" if self.preview.grabber else "Start")
        self.run_button.setAccessibleName(self.run_button.text())
        self.reset_region_button.setVisible(self.preview.region is not None)
        self.reset_counts_button.setEnabled(bool(self.count_list.counts))
        self.output_panel.refresh_widgets()
