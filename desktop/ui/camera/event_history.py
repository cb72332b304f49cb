"""The past events: their counts, their strip, and their correction."""

from collections.abc import Sequence
from copy import replace
from functools import partial

from PySide6.QtCore import QObject, QRect, Signal

from desktop.engine.common.arrays import ImageArray
from desktop.live.events import Event
from desktop.ui.camera.event_counts import EventCountList
from desktop.ui.camera.event_strip import RecentEventStrip
from desktop.ui.camera.event_tile import EventTile, HistoryEntry
from desktop.ui.camera.label_popup import LabelPopup


class EventHistory(QObject):
    """Keeps a count list and a strip in step. Replaying part of a video does not count it twice."""

    correction_started = Signal()
    correction_requested = Signal(object, str)

    def __init__(self, count_list: EventCountList, strip: RecentEventStrip) -> None:
        super().__init__(strip)
        self._count_list, self._strip = count_list, strip
        self._labels: Sequence[str] = ()
        self._video_entries: list[HistoryEntry] = []
        """A live source, which may run for months, adds none."""
        strip.tile_activated.connect(self._open_popup)

    def set_labels(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._count_list.set_labels(labels)
        self._strip.set_labels(labels)

    def add_event(self, event: Event, *, is_from_video: bool) -> None:
        tile = EventTile.from_event(event)
        self._count_list.add_event(tile.category)
        self._strip.add_tile(tile)
        if is_from_video:
            self._video_entries.append(tile.entry)

    def rewind_video(self, position_s: float) -> None:
        """Remove the video's events from `position_s` on."""
        while self._video_entries and self._video_entries[-1].position_s >= position_s:
            entry = self._video_entries.pop()
            entry.is_counted = False
            self._count_list.remove_event(entry.category)
            self._strip.remove_uncounted_tiles()

    def keep_events(self) -> None:
        """Call it for a new source, whose positions say nothing about the earlier events."""
        self._video_entries.clear()

    def clear_events(self) -> None:
        for tile in filter(None, (*self._strip.tiles, self._strip.edited_tile)):
            tile.entry.is_counted = False
        self._video_entries.clear()
        self._count_list.clear_events()
        self._strip.remove_uncounted_tiles()

    def revert_correction(self, rgb_crop: ImageArray) -> None:
        """Restore the label that the event with this very array had before its last correction."""
        for tile in self._strip.tiles:
            if tile.rgb_crop is rgb_crop and tile.entry.previous_corrections:
                self._set_correction(tile.entry, tile.entry.previous_corrections.pop())

    def _open_popup(self, tile: EventTile) -> None:
        strip = self._strip
        popup = LabelPopup(strip, tile, self._labels)
        popup.label_selected.connect(partial(self._correct_event, tile))
        popup.closed.connect(partial(self._set_edited_tile, None))
        self._set_edited_tile(tile)
        rect = strip.get_tile_rect(strip.tiles.index(tile)).toRect()
        popup.show_at(QRect(strip.mapToGlobal(rect.topLeft()), rect.size()))
        self.correction_started.emit()

    def _set_edited_tile(self, tile: EventTile | None) -> None:
        self._strip.edited_tile = tile
        self._strip.update()

    def _correct_event(self, tile: EventTile, label: str) -> None:
        tile.entry.previous_corrections.append(tile.entry.result.correction)
        self._set_correction(tile.entry, label)
        self.correction_requested.emit(tile.rgb_crop, label)

    def _set_correction(self, entry: HistoryEntry, label: str | None) -> None:
        previous_category, entry.result = entry.category, replace(entry.result, correction=label)
        if entry.is_counted:
            self._count_list.remove_event(previous_category)
            self._count_list.add_event(entry.category)
        self._strip.update()
