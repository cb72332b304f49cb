"""Few-shot learning ("teaching") from examples, class names and a base model. No torch."""

import datetime
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from desktop.engine.common.concurrency import ProgressCallback
from desktop.engine.common.errors import DataError, ModelError, UsageError
from desktop.engine.common.formatting import format_count
from desktop.engine.common.staged_file import StagedFile
from desktop.engine.data.datasets import read_dataset
from desktop.engine.data.labels import normalize_label
from desktop.engine.data.layouts import Example, NoLabelsError, get_trainable_labels
from desktop.engine.imaging.discovery import find_images
from desktop.engine.inference.loading import read_model_info
from desktop.engine.inference.metadata import TAUGHT_KIND, Mode, ModelCard
from desktop.engine.learning.base_model import BaseModel, load_base_model
from desktop.engine.learning.class_balance import build_card_accuracy
from desktop.engine.learning.class_names import clean_class_names
from desktop.engine.learning.extended_model import fit_extended_model
from desktop.engine.learning.feature_cache import FeatureCache
from desktop.engine.learning.few_shot_scores import FewShotScores
from desktop.engine.learning.kinds import DEFAULT_KIND, ENCODER_KINDS, TEXT_KIND, Kind
from desktop.engine.learning.named_classes import create_empty_model
from desktop.engine.learning.new_model import MIN_IMAGES_PER_CLASS, TaughtModel, fit_new_model

MAX_IMAGE_COUNT = 20_000
"""Bounds memory: the solve holds several float64 matrices of (image_count, MAX_LANDMARKS)."""


@dataclass(frozen=True)
class FewShotResult:
    model_file: StagedFile
    """The output path is replaced only by its `commit`, so that a cancellation leaves it intact."""
    scores: FewShotScores
    warnings: tuple[str, ...]
    """The most serious first."""
    skipped_count: int = 0
    """Unreadable files. Each has a warning."""
    mode: Mode = "items"

    @property
    def path(self) -> Path:
        return self.model_file.path


def train_few_shot_model(
    dataset_path: Path | None,
    output_path: Path,
    *,
    mode: Mode | None = None,
    kind: Kind | None = None,
    base_path: Path | None = None,
    labels: Sequence[str] = (),
    label_overrides: Mapping[str, str | None] | None = None,
    on_progress: ProgressCallback | None = None,
) -> FewShotResult:
    """Fit a model. The caller completes the write with `model_file.commit()`.

    It keeps the encoder and the classes of `base_path`, and learns `labels` from their names.
    A `mode` of None is the base's. Without a base it is `items`, or `scene` if crops of the object
    lose what separates the classes. `label_overrides` gives a class of the data set another label,
    or None to leave it out.
    """
    _validate_output_path(output_path)
    labels = clean_class_names(labels)
    is_extension = bool(base_path or labels)
    if not (dataset_path or labels):
        raise UsageError("Give a directory of examples, or class names with --labels.")
    base = load_base_model(base_path) if base_path else None
    kind_name = _resolve_kind(kind, base, has_labels=bool(labels))
    examples, notes = _read_training_examples(
        dataset_path, label_overrides or {}, is_extension, on_progress
    )
    if is_extension:
        start = base or create_empty_model()
        cache = FeatureCache(dataset_path or output_path, start.spec.id, start.encoder_path)
        taught = fit_extended_model(start, labels, examples, cache, mode, on_progress)
    else:
        encoder_kind = ENCODER_KINDS[kind or DEFAULT_KIND]
        spec, source_model = encoder_kind.spec, load_base_model(encoder_kind.encoder_path)
        cache = FeatureCache(dataset_path or output_path, spec.id, source_model.encoder_path)
        taught = fit_new_model(source_model, spec, examples, cache, mode, on_progress)
    with suppress(OSError):  # Without a cache, the next run is only slower.
        cache.save_accessed_entries()

    card = _build_model_card(taught, kind_name, base)
    model = replace(taught.model, info=msgspec.structs.replace(taught.model.info, card=card))
    training_set = taught.training_set
    return FewShotResult(
        StagedFile(output_path, model.serialize()),
        taught.scores,
        (*taught.warnings, *training_set.conflict_warnings, *notes, *training_set.read_errors),
        len(training_set.read_errors),
        model.info.mode,
    )


def _resolve_kind(kind: Kind | None, base: BaseModel | None, *, has_labels: bool) -> str:
    """The kind of the resulting model. Raises UsageError if the arguments contradict each other."""
    if has_labels and kind not in (None, TEXT_KIND):
        raise UsageError(f"--labels needs the kind large, got --kind {kind}. Omit one of them.")
    if base is None:
        return TEXT_KIND if has_labels else kind or DEFAULT_KIND
    name, base_kind = base.encoder_path.stem, base.info.card.encoder_kind
    if kind not in (None, base_kind):
        raise UsageError(
            f"--base keeps the encoder of {name}, which is {base_kind}, got --kind {kind}. "
            "Omit one of them."
        )
    if has_labels and base_kind != TEXT_KIND:
        raise UsageError(
            f"--labels needs a large base, such as garbage, but {name} is {base_kind}. "
            "Give examples of the new classes instead."
        )
    return base_kind


def _validate_output_path(output_path: Path) -> None:
    if not output_path.exists():
        return
    with suppress(ModelError):
        if output_path.is_file() and read_model_info(output_path).card.is_taught:
            return
    raise UsageError(
        f"Output path {output_path} exists and is not a taught model. Choose another name."
    )


def _read_training_examples(
    dataset_path: Path | None,
    label_overrides: Mapping[str, str | None],
    is_extension: bool,
    on_progress: ProgressCallback | None,
) -> tuple[list[Example], list[str]]:
    """The examples outside the test split, and notes. Validated before any image is decoded."""
    if dataset_path is None:
        return [], []
    try:
        dataset = read_dataset([dataset_path], on_progress)
    except NoLabelsError:
        if is_extension and dataset_path.is_dir() and not any(find_images([dataset_path])):
            return [], []
        raise
    examples = [example for example in dataset.examples if example.split != "test"]
    notes = list(dataset.notes)
    if len(examples) < len(dataset.examples):
        notes.append("The test folder was left out, so that it can still test the model.")
    overrides = {normalize_label(name): label for name, label in label_overrides.items()}
    examples = [
        replace(example, label=label)
        for example in examples
        if (label := overrides.get(normalize_label(example.label), example.label))
    ]
    try:
        if not is_extension:
            get_trainable_labels(examples, MIN_IMAGES_PER_CLASS)
    except DataError as error:  # What was left out is a likely cause.
        raise DataError("\n".join([str(error), *notes])) from error
    if len(examples) > MAX_IMAGE_COUNT:
        raise DataError(
            f"{dataset_path} has {len(examples):,} images; the maximum for teaching is "
            f"{MAX_IMAGE_COUNT:,}. Use sortsight-trainer for a data set of this size."
        )
    return examples, notes


def _build_model_card(taught: TaughtModel, kind_name: str, base: BaseModel | None) -> ModelCard:
    scores, accuracy = taught.scores, {}
    if scores.accuracy is not None and scores.balanced_accuracy is not None:
        name = "cross-validated on the added examples" if base else "cross-validated"
        accuracy = build_card_accuracy(name, scores.accuracy, scores.balanced_accuracy)
    counts = {"name": taught.name_count, "example": scores.example_count}
    sources = " and ".join(format_count(count, noun) for noun, count in counts.items() if count)
    card = ModelCard(
        description=f"Taught from {sources}",
        kind=TAUGHT_KIND if kind_name == DEFAULT_KIND else f"{TAUGHT_KIND} {kind_name}",
        data="Your own examples" if scores.example_count else "None",
        date=datetime.date.today().isoformat(),
        accuracy=accuracy,
    )
    if base is None:
        encoder_name = next(v.encoder_name for k, v in ENCODER_KINDS.items() if k == kind_name)
        licence = f"Yours; the encoder is {encoder_name}, Apache-2.0"
        return msgspec.structs.replace(card, licence=licence)
    return msgspec.structs.replace(
        card,
        description=f"Taught on top of {base.encoder_path.stem} from {sources}",
        data=base.info.card.data,
        licence=base.info.card.licence,
    )
