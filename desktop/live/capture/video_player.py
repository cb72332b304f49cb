"""Real-time playback of a video file, with pause and seek."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from copy import replace

from desktop.engine.common.errors import Cancelled
from desktop.live.capture.sources import Frame, Source
from desktop.live.capture.video_files import DamagedVideoError, read_duration_s, read_video

MAX_PLAYBACK_LAG_S = 0.1
"""After a longer stall, playback resumes from its position and does not fast-forward."""
PREROLL_S = 2.5
"""Exceeds the time in which a new tracker counts the objects that are in view from its start."""
PREROLL_DELAY_S = 0.15
"""A drag or a repeating key seeks again within this time, which would waste the preroll."""
MAX_QUEUE_DURATION_S = 0.5
"""Playback stays smooth while the subscriber runs a classifier."""
MAX_QUEUE_BYTES = 100_000_000
"""Four frames of 4K."""


class VideoPlayer:
    """Displays frames through `publish_frame`, and queues every frame for one subscriber.

    Playback slows down for a slow subscriber, so its events do not depend on the machine's speed.
    After a seek, the subscriber first gets the `PREROLL_S` before the target as preroll. It thus
    knows which objects were already in view, and goes on as if nothing had been skipped.

    `play_to_end` and `wait_for_seek` belong to the capture thread. Any thread may call the rest.
    """

    def __init__(self, source: Source, publish_frame: Callable[[Frame], None]) -> None:
        self.duration_s: float | None = None
        """From the header, until the end has been read. None if it is unknown."""
        self.position_s = 0.0
        """The time of the displayed frame, or the target of a pending seek."""
        self.is_paused = False
        self.is_at_end = False
        self._source, self._publish_frame = source, publish_frame
        self._condition = threading.Condition()
        self._seek_target_s: float | None = 0.0
        self._is_stopped = self._is_restart_requested = False
        self._is_subscribed = self._was_subscribed = False
        self._queue: deque[Frame] = deque()
        """The subscriber's current frame stays at index 0 until it is processed."""
        self._segment_index, self._queued_time_s = 0, -math.inf
        self._displayed_frame: Frame | None = None

    @property
    def is_playing(self) -> bool:
        return not (self.is_paused or self.is_at_end)

    def set_paused(self, is_paused: bool) -> None:
        with self._condition:
            self.is_paused = is_paused
            self._condition.notify_all()

    def play(self) -> None:
        """Resume or, at the end of the video, play it again."""
        with self._condition:
            if self.is_at_end:
                self.seek(0.0)
            self.set_paused(False)

    def repeat_preroll(self) -> None:
        """Have the subscriber track the displayed frame afresh, as with new settings."""
        with self._condition:
            self._is_restart_requested = True
            self.seek(self.position_s)

    def seek(self, position_s: float) -> None:
        """`position_s` is clamped to the video. A paused video stays paused."""
        with self._condition:
            position_s = min(max(position_s, 0.0), self.duration_s or math.inf)
            self._seek_target_s = self.position_s = position_s
            self.is_at_end = False
            self._condition.notify_all()

    def stop(self) -> None:
        with self._condition:
            self._is_stopped = True
            self._condition.notify_all()

    def set_subscribed(self, is_subscribed: bool) -> None:
        """The first subscription rewinds the video, which may have started without a model."""
        with self._condition:
            if is_subscribed and not self._was_subscribed:
                self._was_subscribed = True
                self.seek(0.0)
            self._is_subscribed = is_subscribed
            self._queue.clear()
            self._condition.notify_all()

    def consume_frame(self, process_frame: Callable[[Frame], object], timeout_s: float) -> None:
        """Pass the oldest queued frame to `process_frame`, unless none arrives in `timeout_s`."""
        with self._condition:
            self._condition.wait_for(lambda: self._queue or self._is_stopped, timeout_s)
            if self._is_stopped or not self._queue:
                return
            frame = self._queue[0]
        process_frame(frame)
        with self._condition:
            self._queue.popleft()
            self._condition.notify_all()

    def play_to_end(self, on_warning: Callable[[str], object]) -> bool:
        """Play from the last seek's target. Return False if `seek` or `stop` interrupted it."""
        with self._condition:
            target_s, self._seek_target_s = self._seek_target_s or 0.0, None
        self.duration_s = self.duration_s or read_duration_s(self._source)
        with suppress(Cancelled):
            if target_s:
                target_s = self._show_target_frame(target_s)
            preroll_start_s = self._start_segment(target_s)
            with closing(read_video(self._source, on_warning, preroll_start_s)) as frames:
                try:
                    self._play_frames(frames, target_s)
                except DamagedVideoError:
                    self._finish_playback()
                    raise
            self._finish_playback()
            return True
        return False

    def wait_for_seek(self) -> None:
        """Also returns after `stop`."""
        with suppress(Cancelled):
            self._wait_until(lambda: False)

    def _show_target_frame(self, target_s: float) -> float:
        """Display the first frame from `target_s` without waiting for preroll. Return its time."""
        frames = read_video(self._source, lambda _: None, target_s)
        with closing(frames), suppress(DamagedVideoError):
            if frame := next(frames, None):
                self._show_frame(frame)
                target_s = frame.time_s
        self._wait_until(lambda: False, PREROLL_DELAY_S)
        return target_s

    def _start_segment(self, target_s: float) -> float:
        """Return the time from which to read. A short forward seek continues the segment."""
        preroll_start_s = max(target_s - PREROLL_S, 0.0)
        with self._condition:
            can_continue, self._is_restart_requested = not self._is_restart_requested, False
        if can_continue and target_s and preroll_start_s <= self._queued_time_s <= target_s:
            return self._queued_time_s
        self._segment_index, self._queued_time_s = self._segment_index + 1, -math.inf
        return preroll_start_s

    def _play_frames(self, frames: Iterator[Frame], target_s: float) -> None:
        frame = origin_s = None  # `origin_s` is the monotonic time of timestamp 0.
        for frame in frames:
            if target_s and frame.time_s <= target_s:
                self._enqueue_frame(replace(frame, is_preroll=True))
                continue
            if origin_s is None:
                if not target_s:
                    self._show_frame(frame)
                    self._enqueue_frame(frame)
                self._wait_until(lambda: not self._queue)  # The subscriber may be starting up.
                origin_s = time.monotonic() - frame.time_s
            origin_s = max(origin_s, time.monotonic() - frame.time_s - MAX_PLAYBACK_LAG_S)
            self._wait_until(lambda: False, origin_s + frame.time_s - time.monotonic())
            self._wait_until(lambda: not self.is_paused)
            self._enqueue_frame(frame)
            self._show_frame(frame)
        if frame:  # It was preroll, if the target lay past the end.
            self._show_frame(frame)

    def _finish_playback(self) -> None:
        with self._condition:
            self._wait_until(lambda: not self._queue)
            self.duration_s, self.is_at_end = self.position_s or self.duration_s, True

    def _show_frame(self, frame: Frame) -> None:
        with self._condition:
            if self._seek_target_s is None:
                self.position_s = frame.time_s
            if self.duration_s and frame.time_s > self.duration_s:
                self.duration_s = frame.time_s
        if frame is not self._displayed_frame:
            self._displayed_frame = frame
            self._publish_frame(frame)

    def _enqueue_frame(self, frame: Frame) -> None:
        if frame.time_s <= self._queued_time_s:
            return
        with self._condition:
            self._wait_until(self._has_queue_capacity)
            self._queued_time_s = frame.time_s
            if self._is_subscribed:
                self._queue.append(replace(frame, segment_index=self._segment_index))
                self._condition.notify_all()

    def _has_queue_capacity(self) -> bool:
        queue = self._queue
        return not queue or (
            abs(queue[-1].time_s - queue[0].time_s) < MAX_QUEUE_DURATION_S
            and len(queue) * queue[0].bgr.nbytes < MAX_QUEUE_BYTES
        )

    def _wait_until(self, condition: Callable[[], bool], timeout_s: float | None = None) -> None:
        """Raises `Cancelled` as soon as `seek` or `stop` has been called."""

        def is_cancelled() -> bool:
            return self._is_stopped or self._seek_target_s is not None

        with self._condition:
            self._condition.wait_for(lambda: is_cancelled() or condition(), timeout_s)
            if is_cancelled():
                raise Cancelled
