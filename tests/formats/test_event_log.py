from datetime import datetime
from pathlib import Path

import numpy as np

from desktop.engine.inference.boxes import Box
from desktop.engine.inference.results import Guess, Result, Status
from desktop.live.config import StationConfig
from desktop.live.events import Event
from desktop.live.outputs.group import OutputGroup
from desktop.live.outputs.log import LogConfig
from tests.helpers.events import make_event
from tests.helpers.waiting import TIMEOUT_S

SAMPLE_PATH = Path(__file__).parent / "v1" / "events.csv"


def append_events(path, events):
    output_group = OutputGroup()
    output_group.configure(StationConfig.from_sections(LogConfig(path=str(path))))
    for event in events:
        output_group.send_event(event)
    output_group.close(TIMEOUT_S)


def test_version_1_log_is_appended_to(tmp_path):
    path = SAMPLE_PATH.copy_into(tmp_path)
    append_events(path, [make_event("blue")])
    new_row = b"2026-01-02T00:00:00.000+00:00,1.5,blue,0.9,ok\r\n"
    assert path.read_bytes() == SAMPLE_PATH.read_bytes() + new_row


def test_new_log_is_identical_to_version_1(tmp_path):
    image = np.zeros((1, 1, 3), np.uint8)
    events = [
        Event(
            datetime.fromisoformat(timestamp),
            position_s,
            Result(status, (guess,)),
            image,
            1,
            Box(0, 0, 1, 1),
        )
        for timestamp, position_s, status, guess in [
            ("2026-03-02T09:14:01+01:00", 1.5, Status.OK, Guess("red", 1.0)),
            ("2026-03-02T09:14:04+01:00", 4.25, Status.UNSURE, Guess("red", 0.5)),
        ]
    ]
    append_events(tmp_path / "events.csv", events)
    assert (tmp_path / "events.csv").read_bytes() == SAMPLE_PATH.read_bytes()


def test_event_json_starts_with_keys_of_version_1():
    assert make_event(None).to_json() == (
        '{"time": "2026-01-02T00:00:00.000+00:00", "position_s": 1.5, "label": null, '
        '"confidence": 0.9, "status": "unsure", "track_id": 1, "box": [0.3, 0.2, 0.4, 0.6]}'
    )
