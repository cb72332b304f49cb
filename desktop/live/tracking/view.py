"""The view: the part of a frame that the detector receives, and in which tracks are located."""

from dataclasses import astuple, dataclass

import numpy as np

from desktop.engine.common.arrays import ImageArray
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.cropping import crop_object
from desktop.engine.inference.metadata import Mode
from desktop.live.region import Region
from desktop.live.tracking.config import TrackingConfig
from desktop.live.tracking.geometry import (
    Edges,
    Vector,
    convert_to_box,
    convert_to_edges,
    expand_box,
)


@dataclass(frozen=True)
class View:
    box: Box
    """In fractions of the frame."""
    region_edges: Edges
    """The region, in fractions of the view."""

    @classmethod
    def from_region(cls, region: Region, config: TrackingConfig) -> View:
        region_box = Box(*astuple(region))
        margins = config.view_margin + config.relative_view_margin * np.array(region_box[2:])
        box = expand_box(region_box, *margins)
        return cls(box, (convert_to_edges(region_box) - box[:2]) / box[2:])

    @property
    def region_center(self) -> Vector:
        return np.asarray(self.region_edges.mean(axis=0))

    def get_size_px(self, bgr_frame: ImageArray) -> Vector:
        return np.multiply(bgr_frame.shape[1::-1], self.box[2:])

    def is_in_region(self, point: Vector) -> bool:
        return bool((point >= self.region_edges[0]).all() and (point <= self.region_edges[1]).all())

    def convert_to_frame(self, box: Box) -> Box:
        """Convert from fractions of the view to fractions of the frame."""
        return convert_to_box(convert_to_edges(box) * self.box[2:] + self.box[:2])

    def crop_object(self, bgr_frame: ImageArray, box: Box, mode: Mode) -> ImageArray:
        """`box` is in fractions of the view. The crop's margin may reach past the view."""
        return crop_object(bgr_frame, self.convert_to_frame(box), mode)
