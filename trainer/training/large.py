"""Training the `large` kind: a text prior, and a kernel ridge head on its residuals."""

import time

import numpy as np
import torch

from desktop.console import print_message
from desktop.engine.common.arrays import FloatArray, IntArray
from desktop.engine.common.formatting import format_names
from desktop.engine.data.labels import normalize_label
from desktop.engine.learning.calibration import calibrate_head
from desktop.engine.learning.encoder import Encoder
from desktop.engine.learning.encoder_spec import SIGLIP_BASE
from desktop.engine.learning.heads import Head
from desktop.engine.learning.kernel_ridge import fit_kernel_ridge
from desktop.engine.learning.text.encoder import embed_texts
from desktop.engine.learning.text.files import download_text_encoder
from desktop.engine.learning.text_prior import PROMPT_TEMPLATE, TextPrior
from trainer.data.views import load_labeled_views, sample_training_examples
from trainer.export.exporter import ExportedClassifier, export_dynamic_graph
from trainer.export.finalization import build_checkpoint
from trainer.models.siglip import SiglipEncoder
from trainer.reporting.variants import measure_variant
from trainer.tasks.catalog import Task
from trainer.training.history import EpochMetrics, select_best_epoch
from trainer.training.kernel_head import MAX_EXAMPLE_COUNT
from trainer.training.large_features import LargeFeatureExtractor
from trainer.training.runs import Run
from trainer.training.state import save_history
from trainer.training.validation import compute_validation_metrics

CLASS_FREQUENCY_EXPONENT = 0.5
"""Without `balance`, the prior follows the class frequencies, but only partly: sites vary."""


def train_large_model(
    run: Run, task: Task, device: torch.device
) -> tuple[ExportedClassifier, list[EpochMetrics]]:
    """Epoch 1 fits the unaugmented images, and each later one adds an augmented view of each."""
    start_time_s, recipe = time.monotonic(), run.recipe
    print_message("Exporting the encoder.")
    graph = export_dynamic_graph(SiglipEncoder(), recipe.float_layer_indices)
    extractor = LargeFeatureExtractor(graph, device)
    # Calibration and thresholds are fitted to the features that the exported file computes.
    int8_extractor = LargeFeatureExtractor(graph, torch.device("cpu"))
    validation = load_labeled_views(run, run.splits.get_examples("val"), 0)
    true_indices = validation.class_indices
    validation_features = int8_extractor.extract_feature_matrix(
        validation.images, len(true_indices)
    )
    prior = _build_text_prior(run, task)
    examples = sample_training_examples(run, MAX_EXAMPLE_COUNT)
    history, heads = [], {}
    for epoch in range(1, max(recipe.epoch_count, 1) + 1):
        views = load_labeled_views(run, examples, epoch - 1)
        features = extractor.extract_feature_matrix(views.images, len(views.class_indices))
        head = _fit_head(run, prior, features, views.class_indices, len(examples))
        heads[epoch], _ = calibrate_head(
            head, head.compute_logits(validation_features), true_indices
        )
        logits = heads[epoch].compute_logits(validation_features)
        metrics = compute_validation_metrics(logits, true_indices, len(true_indices))
        history.append(metrics.to_epoch_metrics(epoch, time.monotonic() - start_time_s))
        save_history(run.directory, history)
        print_message(f"Epoch {epoch}/{recipe.epoch_count}: {history[-1].summary}")
    head = heads[select_best_epoch(history).epoch]
    checkpoint = build_checkpoint(
        run, task, SIGLIP_BASE, head, validation_features, int8_extractor.extract_feature_matrix
    )
    accuracy = np.mean(head.compute_logits(validation_features).argmax(axis=1) == true_indices)
    variant = measure_variant("int8", len(graph), Encoder.open(graph).extract_features, accuracy)
    return ExportedClassifier(graph, SIGLIP_BASE, checkpoint, (variant,)), history


def _build_text_prior(run: Run, task: Task) -> TextPrior | None:
    """A class without prompts gets its label as one. A task without any gets no prior."""
    if not (task.prompts.by_label or task.prompts.outside):
        return None
    prompts_by_label = {
        normalize_label(label): prompts for label, prompts in task.prompts.by_label.items()
    }
    labels = set(map(normalize_label, run.splits.labels))
    if unused := [key for key in task.prompts.by_label if normalize_label(key) not in labels]:
        print_message(f"The data has no class for the prompts of {format_names(unused)}.")
    class_prompts = [
        (class_index, prompt)
        for class_index, label in enumerate(run.splits.labels)
        for prompt in prompts_by_label.get(normalize_label(label)) or (label,)
    ]
    class_indices, prompts = zip(*class_prompts, strict=True)
    texts = [PROMPT_TEMPLATE.format(prompt) for prompt in (*prompts, *task.prompts.outside)]
    print_message(f"Encoding {len(texts):,} prompts.")
    download_text_encoder()
    class_rows, outside_rows = np.split(embed_texts(texts), [len(prompts)])
    class_sizes = np.bincount(run.splits.get_class_indices(run.splits.get_examples("train")))
    exponent = 0 if run.recipe.oversample_minority_classes else CLASS_FREQUENCY_EXPONENT
    bias = exponent * np.log(class_sizes / class_sizes.max(), dtype=np.float32)
    return TextPrior(class_rows, np.array(class_indices), outside_rows, bias)


def _fit_head(
    run: Run,
    prior: TextPrior | None,
    features: FloatArray,
    class_indices: IntArray,
    example_count: int,
) -> Head:
    if prior:
        prior = prior.drop_contradicted_prompts(
            features[:example_count], class_indices[:example_count]
        )
    return fit_kernel_ridge(
        SIGLIP_BASE,
        features,
        class_indices,
        group_ids=np.arange(len(features)) % example_count,
        unaugmented_count=example_count,
        feature_group_weights=run.recipe.feature_group_weights,
        max_landmarks=run.recipe.max_landmarks,
        ridge_alpha=run.recipe.ridge_alpha,
        prior=prior,
        balance_classes=bool(run.recipe.oversample_minority_classes),
    ).head
