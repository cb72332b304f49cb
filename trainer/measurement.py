"""What the `evaluate` command does. Each function returns the number of unreadable images."""

from collections.abc import Sequence
from pathlib import Path

from desktop import console
from desktop.engine import Classifier
from desktop.engine.inference.detector import Detector
from trainer.command_lines import format_trainer_command
from trainer.detection.datasets import select_evaluation_examples
from trainer.detection.evaluation import evaluate_detector
from trainer.reporting.evaluation import Evaluation, evaluate_classifier, find_held_out_examples
from trainer.reporting.metrics import format_percentage
from trainer.reporting.variants import measure_variant
from trainer.training.run_options import RunOptions


def measure_classifier(model: str, directories: Sequence[Path], report_path: Path | None) -> int:
    classifier = Classifier.open(model)
    examples, split_messages = find_held_out_examples(directories)
    evaluation = evaluate_classifier(classifier, examples)
    for message in (*split_messages, *evaluation.warnings, *evaluation.chance_warnings):
        console.print_message(message)
    _print_evaluation(evaluation)
    if report_path:
        from trainer.reporting.classifier_report import write_classifier_report

        size_bytes = classifier.path.stat().st_size
        variant = measure_variant(
            "as stored", size_bytes, classifier.run_inference, evaluation.accuracy
        )
        title, command = _describe_report(model, classifier.path, directories)
        write_classifier_report(report_path, title, evaluation, command, [variant])
    return evaluation.unreadable_count


def measure_detector(model: str, directories: Sequence[Path], report_path: Path | None) -> int:
    detector = Detector.open(model)
    examples, warnings = select_evaluation_examples(directories)
    evaluation = evaluate_detector(detector, examples)
    for message in (*warnings, *evaluation.warnings):
        console.print_message(message)
    print(f"On {len(evaluation.matches_by_path):,} images: {evaluation.metrics.summary}")
    if report_path:
        from trainer.detection.report import write_detector_report

        size_bytes, accuracy = detector.path.stat().st_size, evaluation.metrics.average_precision
        variant = measure_variant("as stored", size_bytes, detector.detect, accuracy)
        title, command = _describe_report(model, detector.path, directories)
        write_detector_report(
            report_path, evaluation, [variant], title=title, command=command, warnings=warnings
        )
    return len(evaluation.warnings)


def _describe_report(model: str, path: Path, directories: Sequence[Path]) -> tuple[str, str]:
    """Return the report's title, and the command that reproduces it."""
    directory_names = ", ".join(directory.resolve().name for directory in directories)
    command = format_trainer_command("evaluate", model, *RunOptions(directories).format_arguments())
    return f"{path.stem}, on {directory_names}", command


def _print_evaluation(evaluation: Evaluation) -> None:
    print(f"Accuracy: {evaluation.summary}")
    print(
        f"Answered ok: {evaluation.ok_fraction:.1%}. "
        f"Calibration error: {evaluation.expected_calibration_error:.3f}\n"
    )
    rows = (
        (row.label, row.support, format_percentage(row.precision), format_percentage(row.recall))
        for row in evaluation.class_metrics
    )
    console.print_table(("Class", "Images", "Precision", "Recall"), rows)
