"""A classifier's metrics per epoch, as history.json and state.safetensors store them."""

from collections.abc import Sequence

from msgspec import Struct, field


class EpochMetrics(Struct, frozen=True, kw_only=True):
    epoch: int = field(name="number")
    """Starts at 1, or at 0 for the initial closed-form fit of a kernel head."""
    train_loss: float | None = field(name="train_loss")
    """None for an epoch without gradient descent, like `train_accuracy`."""
    train_accuracy: float | None = field(name="train_accuracy")
    val_loss: float = field(name="val_loss")
    val_accuracy: float = field(name="val_accuracy")
    augmented_val_accuracy: float | None = field(name="varied_accuracy")
    """None unless the recipe validates on augmented images."""
    elapsed_s: float = field(name="elapsed_s")
    """Cumulative, across resumptions."""

    @property
    def summary(self) -> str:
        accuracy_text = f"{self.val_accuracy:.1%}"
        if self.augmented_val_accuracy is not None:
            accuracy_text += f" ({self.augmented_val_accuracy:.1%} augmented)"
        return (
            f"balanced validation accuracy {accuracy_text}, loss {self.val_loss:.3f}, "
            f"{self.elapsed_s:.0f} s"
        )


def select_best_epoch(history: Sequence[EpochMetrics]) -> EpochMetrics:
    """Rank by the sum of both validation accuracies, then by validation loss."""
    return max(
        history,
        key=lambda metrics: (
            metrics.val_accuracy + (metrics.augmented_val_accuracy or 0),
            -metrics.val_loss,
        ),
    )
