"""The preview's frame rate."""

import time
from collections import deque

from desktop.ui.widgets.controls import Label

WINDOW_FRAME_COUNT = 30
"""The frame rate is averaged over about one second."""
MIN_FRAME_COUNT = 5
"""Fewer frames give too noisy an estimate."""


class FrameRateLabel(Label):
    def __init__(self) -> None:
        super().__init__(role="muted")
        self._frame_times_s: deque[float] = deque(maxlen=WINDOW_FRAME_COUNT)

    def record_frame(self) -> None:
        self._frame_times_s.append(time.monotonic())

    def clear_frames(self) -> None:
        self._frame_times_s.clear()

    def refresh_text(self, *, is_live: bool) -> None:
        times_s = self._frame_times_s
        is_known = is_live and len(times_s) >= MIN_FRAME_COUNT and times_s[-1] > times_s[0]
        self.setText(
            f"{(len(times_s) - 1) / (times_s[-1] - times_s[0]):.0f} fps" if is_known else ""
        )
