"""The pause button and the seek bar of a video file."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QSlider, QStyle, QWidget

from desktop.live.capture.video_player import VideoPlayer
from desktop.ui.widgets.controls import Button, Label, add_shortcut
from desktop.ui.widgets.layouts import create_row

REFRESH_INTERVAL_MS = 100
SEEK_OFFSETS_S = {"Left": -1, "Right": 1, "Shift+Left": -10, "Shift+Right": 10}
HANDLE_WIDTH_PX = 16
"""As in theme.qss, with its border."""


class _SeekSlider(QSlider):
    """The handle jumps to a click, where `QSlider` would move it by a page."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.setSliderDown(True)
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.isSliderDown():
            x_px = round(event.position().x()) - HANDLE_WIDTH_PX // 2
            span_px = self.width() - HANDLE_WIDTH_PX
            self.setSliderPosition(QStyle.sliderValueFromPosition(0, self.maximum(), x_px, span_px))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.setSliderDown(False)


class PlaybackBar(QWidget):
    """Hidden without a player. The seek keys work while the focus is inside `page`."""

    def __init__(self, page: QWidget) -> None:
        super().__init__()
        self._player: VideoPlayer | None = None
        self._was_paused = False
        """The state to restore after a drag, during which playback is paused."""
        self.pause_button = Button(
            "", self.toggle_pause, "quiet", icon="pause", tooltip="Pause or play (Space)"
        )
        self.slider = _SeekSlider(Qt.Orientation.Horizontal)
        self.slider.setAccessibleName("Position")
        self.slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.slider.sliderPressed.connect(self._on_drag_started)
        self.slider.sliderMoved.connect(lambda position_ms: self._seek(position_ms / 1000))
        self.slider.sliderReleased.connect(self._on_drag_ended)
        self.time_label = Label(role="small")
        self.time_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setLayout(create_row(self.pause_button, self.slider, self.time_label))
        callbacks = {key: partial(self._seek_by, value) for key, value in SEEK_OFFSETS_S.items()}
        for key, callback in (callbacks | {"Home": partial(self._seek, 0.0)}).items():
            shortcut = add_shortcut(page, key, callback)
            shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        self._refresh_timer = QTimer(self, interval=REFRESH_INTERVAL_MS)
        self._refresh_timer.timeout.connect(self._refresh_widgets)
        self.hide()

    def set_player(self, player: VideoPlayer | None) -> None:
        self._player = player
        self.setVisible(player is not None)
        self._refresh_timer.stop()
        if player:
            self._refresh_timer.start()
            self._refresh_widgets()

    def toggle_pause(self) -> None:
        if player := self._player:
            if player.is_playing:
                player.set_paused(True)
            else:
                player.play()
            self._refresh_widgets()

    def _seek(self, position_s: float) -> None:
        if player := self._player:
            if player.is_at_end:  # It looks paused, so a seek must not start it.
                player.set_paused(True)
            player.seek(position_s)
            self._refresh_widgets()

    def _seek_by(self, offset_s: float) -> None:
        if self._player:
            self._seek(self._player.position_s + offset_s)

    def _on_drag_started(self) -> None:
        if player := self._player:
            self._was_paused = not player.is_playing
            player.set_paused(True)

    def _on_drag_ended(self) -> None:
        if self._player:
            self._player.set_paused(self._was_paused)

    def _refresh_widgets(self) -> None:
        if (player := self._player) is None:
            return
        duration_s, position_s = player.duration_s, player.position_s
        self.slider.setEnabled(duration_s is not None)
        if not self.slider.isSliderDown():
            self.slider.setMaximum(round(1000 * (duration_s or 0)))
            self.slider.setValue(round(1000 * position_s))
            self.pause_button.set_icon("pause" if player.is_playing else "play")
        times_s = [position_s] if duration_s is None else [position_s, duration_s]
        self.time_label.setText(" / ".join(map(format_position, times_s)))
        # A constant width keeps the slider from moving under the cursor.
        widest_text = " / ".join(["0" * len(format_position(times_s[-1]))] * len(times_s))
        self.time_label.setFixedWidth(self.fontMetrics().horizontalAdvance(widest_text))


def format_position(time_s: float) -> str:
    """Return, for example, "0:07", "12:30" or "1:02:03"."""
    minutes, seconds = divmod(int(time_s), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
