"""Raw model outputs, and the classification results derived from them."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from desktop.engine.common.arrays import FloatArray
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.rejection import EMPTY_SCORE_THRESHOLD


@dataclass(frozen=True, slots=True)
class ModelOutput:
    """A model's outputs for one image, before the rejection rule."""

    probabilities: FloatArray
    """Shape (label_count,)."""
    familiarity: float
    """In-distribution score for out-of-distribution (OOD) detection. At most 1."""
    empty_score: float
    """From 0 to 1. High if the image shows an empty scene."""
    features: FloatArray | None = None
    """Shape (feature_count,). Only from a model with `returns_features`."""

    @property
    def is_empty(self) -> bool:
        return self.empty_score > EMPTY_SCORE_THRESHOLD


class Status(StrEnum):
    OK = "ok"
    UNSURE = "unsure"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Guess:
    label: str
    confidence: float


@dataclass(frozen=True, slots=True)
class Result:
    status: Status
    top: tuple[Guess, ...] = ()
    """The top-5 predictions by descending confidence, also if the status is `unsure`."""
    empty: bool = False
    """Whether the status is `unsure` because the scene is empty."""
    path: Path | None = None
    error: str | None = None
    familiarity: float = 1.0
    """`ModelOutput.familiarity`, kept so that another strictness needs no new inference."""
    correction: str | None = None
    """The label that the user assigned to this image."""

    @property
    def label(self) -> str | None:
        return self.top[0].label if self.status is Status.OK else None

    @property
    def confidence(self) -> float | None:
        return self.top[0].confidence if self.top else None

    @property
    def final_label(self) -> str | None:
        """The correction if there is one, else the predicted label."""
        return self.correction or self.label

    @property
    def final_status(self) -> Status:
        """`OK` if there is a correction, else the predicted status."""
        return Status.OK if self.correction else self.status

    def to_dict(self) -> dict[str, object]:
        """Return the result as `classify --format jsonl` prints it."""
        return {
            "path": None if self.path is None else str(self.path),
            "status": self.final_status.value,
            "label": self.final_label,
            "confidence": self.confidence,
            "top": [{"label": guess.label, "confidence": guess.confidence} for guess in self.top],
            "error": self.error,
        } | ({"corrected": True} if self.correction else {})


@dataclass(frozen=True, slots=True)
class Detection:
    box: Box
    result: Result
    """Of the object's crop."""

    def to_dict(self) -> dict[str, object]:
        """Return an entry of `objects`, as `detect --format jsonl` prints it."""
        fields = self.result.to_dict()
        return {"box": list(self.box)} | {
            key: fields[key] for key in ("status", "label", "confidence", "top")
        }
