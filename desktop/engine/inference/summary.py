"""Display text for a model card, shared by `sortsight models` and the window."""

from dataclasses import dataclass

from desktop.engine.common.formatting import format_file_size
from desktop.engine.inference.metadata import ModelInfo


@dataclass(frozen=True, slots=True)
class ModelSummary:
    """A field is empty if the card has no value for it."""

    description: str
    kind: str
    file_size: str
    input_size: str
    resize_mode: str
    accuracies: tuple[str, ...]
    """One entry per split or data set, such as `96.3% test`."""
    data: str
    license: str
    date: str


def summarize_model(info: ModelInfo, size_bytes: int, *, times_sign: str = "x") -> ModelSummary:
    card = info.card
    return ModelSummary(
        description=card.description,
        kind=card.kind,
        file_size=format_file_size(size_bytes),
        input_size=f"{info.width_px} {times_sign} {info.height_px} px",
        resize_mode=info.resize_mode,
        accuracies=tuple(f"{accuracy:.1%} {name}" for name, accuracy in card.accuracy.items()),
        data=card.data,
        license=card.licence,
        date=card.date,
    )
