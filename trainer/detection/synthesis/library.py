"""The photos and sprites that scenes are composed of."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.common.concurrency import parallel_map
from desktop.engine.common.errors import ImageError
from desktop.engine.imaging.decoding import read_image
from desktop.engine.imaging.resizing import resize_image
from trainer.detection.datasets import DetectionExample
from trainer.detection.image_store import ImageStore, StoredImage
from trainer.detection.recipe import Target
from trainer.detection.synthesis.sampling import Sampler
from trainer.detection.synthesis.sprites import Sprite, crop_sprite, segment_hand, segment_item

MAX_PHOTO_SIDE_PX = 512
MAX_SPRITE_SIDE_PX = 256


@dataclass(frozen=True)
class Photo:
    image: ImageArray
    boxes: FloatArray
    """Shape (box_count, 4): left, top, right and bottom in pixels."""


class Pool:
    """Images with coordinates, grouped by data set.

    A data set is sampled in proportion to the square root of its size, so that a large one does
    not hide the variety of a small one.
    """

    def __init__(self, store: ImageStore) -> None:
        self._store = store
        self._groups: dict[Hashable, list[tuple[StoredImage, FloatArray]]] = defaultdict(list)

    def __len__(self) -> int:
        return sum(map(len, self._groups.values()))

    def add(self, group: Hashable, image: ImageArray, coordinates: FloatArray) -> None:
        self._groups[group].append((self._store.append(image), coordinates))

    def sample(self, sampler: Sampler) -> tuple[ImageArray, FloatArray]:
        groups = list(self._groups.values())
        bounds = np.cumsum([math.sqrt(len(group)) for group in groups])
        group = groups[bounds.searchsorted(sampler.uniform(0, bounds[-1]))]
        stored_image, coordinates = sampler.choice(group)
        return self._store.read(stored_image), coordinates


class Library:
    def __init__(self, store: ImageStore, target: Target) -> None:
        self.target = target
        self.photos = Pool(store)
        """With the boxes of the targets."""
        self.negative_photos = Pool(store)
        """With the boxes of objects that are no targets."""
        self.studio_photos = Pool(store)
        """The sources of `items`, each with the box of its item."""
        self.items = Pool(store)
        self.hands = Pool(store)
        self.skipped_paths: list[Path] = []
        """Unreadable images, and those whose segmentation failed."""

    @property
    def has_targets(self) -> bool:
        return bool(self.photos or (self.hands if self.target == "hands" else self.items))

    def load_examples(self, examples: Sequence[DetectionExample]) -> None:
        for example, loaded in zip(examples, parallel_map(self._load, examples), strict=True):
            if not loaded:
                self.skipped_paths.append(example.path)
            for pool, image, coordinates in loaded:
                pool.add(example.dataset_index, image, coordinates)

    def _load(self, example: DetectionExample) -> list[tuple[Pool, ImageArray, FloatArray]]:
        max_side_px = MAX_SPRITE_SIDE_PX if example.boxes is None else MAX_PHOTO_SIDE_PX
        try:
            image = _limit_size(read_image(example.path, max_side_px), max_side_px)
        except ImageError:
            return []
        if example.boxes is not None:
            boxes = np.array(example.boxes).reshape(-1, 4) * np.tile(image.shape[1::-1], 2)
            pool = self.negative_photos if example.is_negative else self.photos
            return [(pool, image, boxes.astype(np.float32))]
        if (self.target == "hands") != example.is_negative:
            hand = segment_hand(image)
            return [] if hand is None else [(self.hands, *_unpack_cropped(hand))]
        if (item := segment_item(image)) is None:
            return []
        box = np.concatenate([item.outline.min(axis=0), item.outline.max(axis=0)])
        return [(self.items, *_unpack_cropped(item)), (self.studio_photos, image, box[None])]


def _unpack_cropped(sprite: Sprite) -> tuple[ImageArray, FloatArray]:
    cropped = crop_sprite(sprite)
    return cropped.rgba, cropped.outline


def _limit_size(image: ImageArray, max_side_px: int) -> ImageArray:
    height, width = image.shape[:2]
    scale = min(1, max_side_px / max(height, width))
    return resize_image(image, math.ceil(width * scale), math.ceil(height * scale))
