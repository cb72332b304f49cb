"""An external model's config, from its metadata and its sidecar files."""

import ast
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from desktop.engine.common.errors import ModelError
from desktop.engine.inference.external.image_processor import parse_normalization, parse_transform
from desktop.engine.inference.external.labels_file import (
    LITERAL_ERRORS,
    order_labels_by_index,
    read_labels_file,
)
from desktop.engine.inference.external.preprocessing import (
    NORMALIZATIONS,
    Normalization,
    ResizeCropTransform,
)
from desktop.engine.inference.external.sidecar_files import read_json_file

_NORMALIZATION_BY_PIXEL_RANGE = {
    "nominalrange_0_255": "raw",
    "normalized_0_1": "unit",
    "normalized_1_1": "signed",
}


@dataclass(frozen=True)
class ExternalModelConfig:
    """A field keeps its default if the model's files do not specify it."""

    tool_name: str = ""
    labels: tuple[str, ...] = ()
    transform: ResizeCropTransform | None = None
    normalization: Normalization | None = None
    is_multi_label: bool = False
    bgr: bool = False
    default_normalization_name: str | None = None
    """The tool's convention. Unlike `normalization`, the user's selection overrides it."""
    default_resize_name: str | None = None
    """Likewise, for `transform`."""
    has_teachable_machine_labels: bool = False


def read_external_config(model_path: Path, metadata: Mapping[str, str]) -> ExternalModelConfig:
    source_name = "its metadata"
    try:
        if "names" in metadata and "imgsz" in metadata:
            return _parse_ultralytics_metadata(model_path, metadata)
        if "names" in metadata and "stride" in metadata:
            return _parse_yolov5_metadata(model_path, metadata)
        source_name = "metadata_properties.json"
        config = _parse_image_metadata({**read_json_file(model_path, source_name), **metadata})
        source_name = "config.json"
        config = _apply_hugging_face_config(
            model_path, config, read_json_file(model_path, source_name)
        )
        source_name = "preprocessor_config.json"
        if processor_config := read_json_file(model_path, source_name):
            config = replace(
                config,
                transform=parse_transform(processor_config),
                normalization=parse_normalization(processor_config),
            )
        if not config.labels:
            labels_file = read_labels_file(model_path)
            source_name = "its metadata"
            config = replace(
                config,
                labels=labels_file.labels or _parse_names(metadata),
                has_teachable_machine_labels=labels_file.has_teachable_machine_format,
            )
    except (*LITERAL_ERRORS, AttributeError, ArithmeticError) as error:
        raise ModelError(f"{model_path.name}: {source_name} is invalid ({error}).") from error
    return config


def make_non_classifier_error(model_path: Path, model_type: str) -> ModelError:
    return ModelError(
        f"{model_path.name} is {model_type}, not an image classifier. Open a classifier."
    )


def _parse_ultralytics_metadata(
    model_path: Path, metadata: Mapping[str, str]
) -> ExternalModelConfig:
    task = metadata.get("task", "classify")
    if task in ("detect", "obb"):
        raise make_non_classifier_error(model_path, "an object detector")
    if task != "classify":
        raise make_non_classifier_error(model_path, f"a {task} model (a detector)")
    size = ast.literal_eval(metadata["imgsz"])
    height, width = (size, size) if isinstance(size, int) else map(int, size)
    resize_px = width if width == height else (width, height)
    transform = ResizeCropTransform(width, height, resize_px, round_margins_to_even=True)
    labels = _parse_names(metadata)
    return ExternalModelConfig("Ultralytics", labels, transform, NORMALIZATIONS["unit"])


def _parse_yolov5_metadata(model_path: Path, metadata: Mapping[str, str]) -> ExternalModelConfig:
    """YOLOv5 stores only `stride` and `names`. Its `classify_transforms` gives the defaults."""
    return ExternalModelConfig(
        "YOLOv5",
        _prefer_labels_file(model_path, _parse_names(metadata)),
        default_normalization_name="imagenet",
        default_resize_name="crop",
    )


def _prefer_labels_file(model_path: Path, labels: tuple[str, ...]) -> tuple[str, ...]:
    file_labels = read_labels_file(model_path).labels
    return file_labels if len(file_labels) == len(labels) else labels


def _parse_names(metadata: Mapping[str, str]) -> tuple[str, ...]:
    return order_labels_by_index(ast.literal_eval(metadata.get("names", "[]")))


def _parse_image_metadata(metadata: Mapping[str, object]) -> ExternalModelConfig:
    """Parse ONNX's case-insensitive `Image.*` keys, and those that Custom Vision adds."""
    values = {key.lower(): str(value).lower() for key, value in metadata.items()}
    normalization_name = _NORMALIZATION_BY_PIXEL_RANGE.get(
        values.get("image.nominalpixelrange", "")
    )
    mean = json.loads(values.get("customvision.preprocess.normalizemean") or "[]") or []
    std = json.loads(values.get("customvision.preprocess.normalizestd") or "[]") or []
    is_range_sufficient = set(mean) <= {0} and set(std) <= {1}
    is_cropped = values.get("customvision.preprocess.cropmethod") == "fullimageshorterside"
    return ExternalModelConfig(
        "Custom Vision" if any(key.startswith("customvision.") for key in values) else "",
        bgr=values.get("image.bitmappixelformat") == "bgr8",
        default_normalization_name=normalization_name if is_range_sufficient else None,
        default_resize_name="crop" if is_cropped else None,
    )


def _apply_hugging_face_config(
    model_path: Path, config: ExternalModelConfig, fields: dict[str, Any]
) -> ExternalModelConfig:
    architectures = " ".join(fields.get("architectures") or ())
    if "Detection" in architectures or "Segmentation" in architectures:
        raise make_non_classifier_error(model_path, "an object detector or segmenter")
    if "id2label" not in fields:
        return config
    labels = order_labels_by_index(fields["id2label"])
    if labels == tuple(f"LABEL_{index}" for index in range(len(labels))):  # The library's default.
        labels = _prefer_labels_file(model_path, labels)
    return replace(
        config,
        tool_name="Hugging Face",
        labels=labels,
        is_multi_label=fields.get("problem_type") == "multi_label_classification",
    )
