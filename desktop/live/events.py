"""The event that is emitted once for each item or gesture, and its serialized form."""

import json
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypedDict

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.results import Result, Status


class EventRecord(TypedDict):
    """The documented keys of `watch`'s JSON lines and of MQTT payloads."""

    time: str
    position_s: float
    label: str | None
    confidence: float
    status: str
    track_id: int
    box: list[float]


@dataclass
class ReferenceTime:
    """When an object passes the region's middle or, for one at rest, the time of its event.

    The tracking thread refines it after the event, while the object approaches the middle.
    """

    monotonic_time_s: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Event:
    timestamp: datetime
    """Wall-clock time, with the local time zone."""
    position_s: float
    """`Frame.time_s` of the frame that triggered the event."""
    result: Result
    rgb_crop: ImageArray = field(repr=False, compare=False)
    """What the classifier saw, unmirrored, with shape (height, width, 3)."""
    track_id: int
    box: Box
    """In fractions of the whole unmirrored frame."""
    reference_time: ReferenceTime = field(default_factory=ReferenceTime, compare=False)
    monotonic_time_s: float = field(default_factory=time.monotonic, compare=False)
    """For deadlines, which a change of the wall clock must not affect."""
    model_labels: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """Every label of the model, on which the name of a label's directory depends."""
    model_name: str = field(default="", repr=False, compare=False)
    """The stem of the model's file."""

    @property
    def category(self) -> str:
        """The key under which the event is counted and routed: its label, or `unsure`."""
        return self.result.label or Status.UNSURE.value

    def to_dict(self) -> EventRecord:
        return {
            "time": self.timestamp.isoformat(timespec="milliseconds"),
            "position_s": round(self.position_s, 3),
            "label": self.result.label,
            "confidence": round(self.result.confidence or 0.0, 4),
            "status": self.result.status.value,
            "track_id": self.track_id,
            "box": [round(value, 4) for value in self.box],
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict())
