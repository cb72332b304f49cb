"""Runs the live pipeline on generated scenes, with real detectors or with noisy true boxes."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from benchmarks.scenes import COLORS, ObjectKind, SceneObject, draw_sprite, follow_waypoints
from desktop.engine.inference.boxes import Box, ScoredBox
from desktop.live.region import WHOLE_FRAME
from desktop.live.tracking.config import DEFAULT_CONFIG
from desktop.live.tracking.frame_processor import FrameProcessor, PipelineSettings
from desktop.live.tracking.view import View

SPRITE_COLORS = {**COLORS, "yellow": (30, 220, 220), "gray": (60, 60, 60), "skin": (125, 150, 205)}
MIN_VISIBLE_FRACTION = 0.2
MASK_SIDE_PX = 200


def make_object(color_name, *waypoints, size=0.3, kind=ObjectKind.ITEM, seed=0, is_plain=False):
    sprite = draw_sprite(SPRITE_COLORS[color_name], seed, is_plain=is_plain)
    return SceneObject(sprite, size, follow_waypoints(*waypoints), color_name, kind)


def make_resting_object(color_name, start_s, end_s, x=0.5, y=0.5, **options):
    return make_object(color_name, (start_s, x, y), (end_s, x, y), **options)


@dataclass
class NoisyDetector:
    """Returns the visible part of each true box of `kind`, with jitter, misses and false boxes."""

    scene: object
    kind: ObjectKind
    view_box: Box
    error_rate: float = 0.0
    time_s: float = 0.0
    info = SimpleNamespace(threshold=0.4)
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def detect(self, image, *, bgr, min_score=None):
        detections = []
        for box in self._find_visible_boxes():
            jitter = self.rng.normal(0, 0.03, 4) * np.tile(box[2:], 2)
            corners = np.array(box.corners)
            corners = np.where((corners <= 0) | (corners >= 1), corners, corners + jitter)
            if self.rng.random() >= self.error_rate:
                score = 0.3 if self.rng.random() < self.error_rate else self.rng.uniform(0.75, 0.85)
                detections.append(ScoredBox(Box.from_corners(*corners.clip(0, 1).tolist()), score))
        if self.rng.random() < self.error_rate:
            detections.append(ScoredBox(Box(*self.rng.uniform(0, 0.85, 2), 0.1, 0.15), 0.45))
        return detections

    def _find_visible_boxes(self):
        is_covered = np.zeros((MASK_SIDE_PX, MASK_SIDE_PX), bool)
        for scene_object in reversed(self.scene.objects):
            if (box := self.scene.get_box(scene_object, self.time_s)) is None:
                continue
            corners = (np.reshape(box.corners, (2, 2)) - self.view_box[:2]) / self.view_box[2:]
            left, top, right, bottom = (corners.clip(0, 1).ravel() * MASK_SIDE_PX).astype(int)
            rows, columns = np.nonzero(~is_covered[top:bottom, left:right])
            is_covered[top:bottom, left:right] = True
            area_px = np.prod(np.minimum(corners[1] - corners[0], 1)) * MASK_SIDE_PX**2
            if scene_object.kind is self.kind and rows.size > MIN_VISIBLE_FRACTION * area_px:
                corners_px = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
                yield Box.from_corners(*(np.add(corners_px, (left, top) * 2) / MASK_SIDE_PX))


def process_scene(
    scene, classifier, region=WHOLE_FRAME, mode=None, *, error_rate=0.0, frames=None, **options
):
    """Return each frame's result, with `NoisyDetector`s. `frames` replace the scene's own."""
    view_box = View.from_region(region, DEFAULT_CONFIG).box
    item_detector = NoisyDetector(scene, ObjectKind.ITEM, view_box, error_rate)
    hand_detector = NoisyDetector(scene, ObjectKind.HAND, view_box)
    detector = hand_detector if mode == "gestures" else item_detector
    settings = PipelineSettings(classifier, region, mode, detector)
    processor = FrameProcessor(settings, hand_detector=hand_detector, **options)
    frame_results = []
    for frame in frames or scene.generate_frames():
        item_detector.time_s = hand_detector.time_s = frame.time_s
        frame_results.append(processor.process_frame(frame))
    processor.close()
    return frame_results


def list_events(frame_results):
    return [event for frame_result in frame_results for event in frame_result.events]


def detect_categories(scene, classifier, *arguments, **options):
    frame_results = process_scene(scene, classifier, *arguments, **options)
    return [event.category for event in list_events(frame_results)]


def detect_events(frames, classifier, region=WHOLE_FRAME, mode=None):
    """Return the events of `frames`, with the bundled detectors."""
    processor = FrameProcessor(PipelineSettings(classifier, region, mode))
    return list_events(map(processor.process_frame, frames))


def find_source_object(scene, event):
    return scene.find_nearest_object(event.box, event.position_s)
