"""The HTML report of a classifier's training run or evaluation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from desktop.engine.common.arrays import ImageArray
from desktop.engine.learning.heads import Head
from desktop.engine.learning.sampling import sample_evenly
from trainer.data.splits import Splits
from trainer.models.encoders import build_encoder
from trainer.reporting.batch_preview import load_batch_preview
from trainer.reporting.charts import plot_learning_curve, plot_reliability_diagram
from trainer.reporting.evaluation import Evaluation
from trainer.reporting.network_summary import LayerSummary, describe_optimizer, summarize_layers
from trainer.reporting.page import write_page
from trainer.reporting.variants import VariantMetrics
from trainer.tasks.recipes import Recipe
from trainer.training.history import EpochMetrics, select_best_epoch
from trainer.training.runs import Run

GALLERY_SIZE = 16


@dataclass(frozen=True)
class TrainingSummary:
    splits: Splits
    recipe: Recipe
    history: Sequence[EpochMetrics]
    layers: Sequence[LayerSummary]
    batch_preview: Sequence[tuple[ImageArray, str]]
    """RGB images, varied as in the best epoch, and their labels."""

    @classmethod
    def from_run(cls, run: Run, history: Sequence[EpochMetrics], head: Head) -> Self:
        layers = summarize_layers(build_encoder(run.recipe.exported_recipe), head, run.recipe)
        preview = load_batch_preview(run, select_best_epoch(history).epoch)
        return cls(run.splits, run.recipe, history, layers, preview)

    @property
    def optimizer_description(self) -> str:
        return describe_optimizer(self.recipe)

    @property
    def has_augmented_curve(self) -> bool:
        """Whether the learning curves show metrics of augmented training images."""
        return any(
            metrics.train_loss is not None and self.recipe.is_epoch_augmented(metrics.epoch)
            for metrics in self.history
        )

    @property
    def best_epoch(self) -> int:
        return select_best_epoch(self.history).epoch

    def count_examples(self) -> Counter[tuple[str, str | None]]:
        """The keys are (label, split)."""
        return Counter((example.label, example.split) for example in self.splits.examples)

    def plot_learning_curves(self) -> dict[str, bytes]:
        epochs = [metrics.epoch for metrics in self.history]
        return {
            "loss": plot_learning_curve(
                "Loss",
                epochs,
                [metrics.train_loss for metrics in self.history],
                [metrics.val_loss for metrics in self.history],
                self.best_epoch,
            ),
            "accuracy": plot_learning_curve(
                "Accuracy",
                epochs,
                [metrics.train_accuracy for metrics in self.history],
                [metrics.val_accuracy for metrics in self.history],
                self.best_epoch,
                as_percentage=True,
            ),
        }


def write_classifier_report(
    output_path: Path,
    title: str,
    evaluation: Evaluation,
    command: str,
    variants: Sequence[VariantMetrics],
    training: TrainingSummary | None = None,
) -> None:
    predictions = list(zip(evaluation.true_labels, evaluation.results, strict=True))
    misclassified = [predictions[index] for index in np.flatnonzero(~evaluation.is_correct)]
    misclassified.sort(key=lambda prediction: -prediction[1].top[0].confidence)
    write_page(
        output_path,
        "classifier.html",
        title=title,
        command=command,
        warnings=[*(training.splits.warnings if training else ()), *evaluation.warnings],
        evaluation=evaluation,
        variants=variants,
        samples=sample_evenly(predictions, GALLERY_SIZE),
        misclassified=misclassified[:GALLERY_SIZE],
        reliability_diagram=plot_reliability_diagram(evaluation.calibration_bins),
        training=training,
    )
