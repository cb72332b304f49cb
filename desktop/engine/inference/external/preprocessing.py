"""Preprocessing for external models: resize, center crop and normalization."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.imaging.resizing import resize_image

MAX_RESIZE_TO_CROP_RATIO = 8
"""Above this ratio, only the cropped region is resized. That bounds the memory for a thin strip."""


@dataclass(frozen=True)
class ResizeCropTransform:
    """Resize, then center-crop to `width_px` x `height_px`."""

    width_px: int
    height_px: int
    resize_px: int | tuple[int, int] | None = None
    """The short side, or (width, height). None if the model's files do not specify it."""
    resampling: Image.Resampling = Image.Resampling.BILINEAR
    round_margins_to_even: bool = False
    """torchvision rounds a fractional margin to even; Hugging Face rounds it down."""
    crop_fraction: float | None = None
    """Without `resize_px`: the crop's size relative to the largest that fits. None stretches."""

    @property
    def is_specified(self) -> bool:
        return self.resize_px is not None

    @property
    def resize_mode(self) -> str:
        """The text that `sortsight models` prints."""
        is_uncropped = self.resize_px in (None, (self.width_px, self.height_px))
        return "stretch" if is_uncropped and not self.crop_fraction else "centre crop"

    def __call__(self, image: ImageArray) -> ImageArray:
        if self.resize_px is None:
            return resize_image(self._crop_center(image), self.width_px, self.height_px)
        source = Image.fromarray(image)
        size, crop_size = self.resize_px, (self.width_px, self.height_px)
        if isinstance(size, int):
            short_side = min(source.size)
            size = (int(size * source.width / short_side), int(size * source.height / short_side))
        left, top = map(self._compute_margin, size, crop_size, strict=True)
        right, bottom = left + self.width_px, top + self.height_px
        if min(left, top) < 0 or max(size) <= MAX_RESIZE_TO_CROP_RATIO * max(crop_size):
            return np.asarray(source.resize(size, self.resampling).crop((left, top, right, bottom)))
        scale_x, scale_y = source.width / size[0], source.height / size[1]
        source_box = (
            left * scale_x,
            top * scale_y,
            min(right * scale_x, source.width),
            min(bottom * scale_y, source.height),
        )
        return np.asarray(source.resize(crop_size, self.resampling, source_box))

    def _crop_center(self, image: ImageArray) -> ImageArray:
        if self.crop_fraction is None:
            return image
        height_px, width_px = image.shape[:2]
        scale = self.crop_fraction * min(width_px / self.width_px, height_px / self.height_px)
        crop_width_px = max(1, round(scale * self.width_px))
        crop_height_px = max(1, round(scale * self.height_px))
        top, left = (height_px - crop_height_px) // 2, (width_px - crop_width_px) // 2
        return image[top : top + crop_height_px, left : left + crop_width_px]

    def _compute_margin(self, side_px: int, crop_side_px: int) -> int:
        excess_px = side_px - crop_side_px
        return round(excess_px / 2) if self.round_margins_to_even else excess_px // 2


@dataclass(frozen=True)
class Normalization:
    """`(value * scale - mean) / std`, for values from 0 to 255."""

    description: str
    scale: float = 1 / 255
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    bgr: bool = False
    """Whether the model expects BGR. `mean` and `std` are in the model's channel order."""

    def to_bgr(self) -> Self:
        if self.bgr:
            return self
        description = f"{self.description}, in BGR order"
        return replace(
            self, description=description, mean=self.mean[::-1], std=self.std[::-1], bgr=True
        )

    def __call__(self, image: ImageArray) -> FloatArray:
        values = (image[..., ::-1] if self.bgr else image).astype(np.float32)
        mean, std = np.array(self.mean, np.float32), np.array(self.std, np.float32)
        return np.asarray((values * np.float32(self.scale) - mean) / std, np.float32)


@dataclass(frozen=True)
class ResizeMode:
    description: str
    crop_fraction: float | None


RESIZE_MODES = {
    "stretch": ResizeMode("The whole image, stretched (Keras, Resize to a fixed size)", None),
    "crop": ResizeMode("The center, at full width or height (Teachable Machine, fastai)", 1.0),
    "imagenet": ResizeMode("Resize to 256, then the central 224 (torchvision, timm)", 224 / 256),
}
NORMALIZATIONS = {
    "imagenet": Normalization(
        "ImageNet's mean and deviation (torchvision, timm, fastai)",
        mean=(0.485, 0.456, 0.406),
        std=(0.229, 0.224, 0.225),
    ),
    "unit": Normalization("0 to 1 (ToTensor alone, Keras with rescale=1/255)"),
    "signed": Normalization(
        "-1 to 1 (Teachable Machine, Keras MobileNet and Inception)", mean=(0.5,), std=(0.5,)
    ),
    "raw": Normalization("0 to 255 (the model scales for itself, as Keras EfficientNet)", scale=1),
    "caffe": Normalization(
        "BGR minus ImageNet's mean (Caffe, Keras ResNet50 and VGG)",
        scale=1,
        mean=(103.939, 116.779, 123.68),
        bgr=True,
    ),
}
