"""Translation of a Hugging Face `preprocessor_config.json` to a transform and a normalization.

The defaults and special cases are those of the image processor classes in `transformers`.
"""

from typing import Any

from PIL import Image

from desktop.engine.inference.external.preprocessing import Normalization, ResizeCropTransform

CONVNEXT_CROP_FRACTION = 0.875
CONVNEXT_MIN_UNCROPPED_SIDE_PX = 384
_SHORT_SIDE_PROCESSORS = ("bit", "clip", "convnext", "levit", "mobile", "poolformer")
_CROPPING_PROCESSORS = (*_SHORT_SIDE_PROCESSORS, "deit")
"""These crop by default. Others may store a `crop_size` that they do not use."""


def parse_transform(config: dict[str, Any]) -> ResizeCropTransform | None:
    if config.get("size") is None:
        return None
    processor_type = _get_processor_type(config)
    size = _parse_size(
        config["size"], int_is_short_side=processor_type.startswith(_SHORT_SIDE_PROCESSORS)
    )
    resize_px = _compute_resize(size, config) if isinstance(size, int) else size
    do_center_crop = config.get("do_center_crop", processor_type.startswith(_CROPPING_PROCESSORS))
    if do_center_crop and config.get("crop_size"):
        size = _parse_size(config["crop_size"], int_is_short_side=False)
    width_px, height_px = (size, size) if isinstance(size, int) else size
    resampling = Image.Resampling(config.get("resample", Image.Resampling.BILINEAR))
    return ResizeCropTransform(width_px, height_px, resize_px, resampling)


def parse_normalization(config: dict[str, Any]) -> Normalization | None:
    is_mobile_vit = _get_processor_type(config).startswith("mobilevit")
    scale = float(config.get("rescale_factor", 1 / 255)) if config.get("do_rescale", True) else 1
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    if config.get("do_normalize", not is_mobile_vit):
        if config.get("image_mean") is None or config.get("image_std") is None:
            return None
        mean = _parse_channel_values(config, "image_mean")
        std = _parse_channel_values(config, "image_std")
    if config.get("rescale_offset"):
        mean = tuple(value + 1 for value in mean)
    if config.get("include_top"):  # EfficientNet's processor divides by `image_std` twice.
        std = tuple(value**2 for value in std)
    bgr = config.get("do_flip_channel_order", config.get("do_flip_channels", is_mobile_vit))
    return Normalization("as preprocessor_config.json says", scale, mean, std, bool(bgr))


def _compute_resize(short_side_px: int, config: dict[str, Any]) -> int | tuple[int, int]:
    """Return the size before cropping, which some processors enlarge by a crop fraction."""
    processor_type = _get_processor_type(config)
    is_convnext = processor_type.startswith("convnext")
    if is_convnext and short_side_px >= CONVNEXT_MIN_UNCROPPED_SIDE_PX:
        return short_side_px, short_side_px
    if crop_fraction := config.get("crop_pct", CONVNEXT_CROP_FRACTION if is_convnext else None):
        return int(short_side_px / crop_fraction)
    if processor_type.startswith("levit"):
        return int(short_side_px * 256 / 224)  # ImageNet's resize-to-crop ratio.
    return short_side_px


def _get_processor_type(config: dict[str, Any]) -> str:
    return str(config.get("image_processor_type", config.get("feature_extractor_type"))).lower()


def _parse_size(size: Any, *, int_is_short_side: bool) -> int | tuple[int, int]:
    """Return the short side, or (width, height)."""
    if isinstance(size, int):
        return size if int_is_short_side else (size, size)
    if isinstance(size, list):
        height, width = size
        return int(width), int(height)
    if size.get("shortest_edge"):
        return int(size["shortest_edge"])
    return int(size["width"]), int(size["height"])


def _parse_channel_values(config: dict[str, Any], key: str) -> tuple[float, ...]:
    value = config[key]
    channel_values = tuple(map(float, value if isinstance(value, list) else [value]))
    if len(channel_values) not in (1, 3):
        raise ValueError(f"`{key}` must be one number or three, got {value}")
    return channel_values
