"""The public API. Importing it loads neither Qt nor torch, and changes no process-wide setting."""

from desktop.engine.common.errors import ImageError, ModelError, SortsightError
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.results import Detection, Guess, Result, Status

__all__ = [
    "Classifier",
    "Detection",
    "Guess",
    "ImageError",
    "ModelError",
    "Result",
    "SortsightError",
    "Status",
]
