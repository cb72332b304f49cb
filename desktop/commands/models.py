"""`sortsight models [MODEL]`"""

from typing import Annotated

import typer

from desktop.commands import options
from desktop.console import escape_control_characters, print_table
from desktop.engine import Classifier, ModelError
from desktop.engine.inference.catalog import list_named_models
from desktop.engine.inference.summary import summarize_model

TABLE_FIELDS = ("kind", "size", "runs on", "accuracy", "labels")
MAX_LISTED_LABELS = 6
"""A longer label list would not fit in a table row, and is truncated."""
TRUNCATED_LABEL_COUNT = 3


def show_models(
    model: Annotated[
        str | None,
        typer.Argument(metavar="model", help="A name or an .onnx file, to see its whole card."),
    ] = None,
    normalization: options.Normalization = None,
    resize: options.Resize = None,
) -> None:
    """List the models that can be named, or show one model's card."""
    if model is None:
        print_table(("name", *TABLE_FIELDS), map(_format_table_row, list_named_models()))
        return
    classifier = Classifier.open(model, normalisation=normalization, resize=resize)
    for field_name, value in _format_card_fields(classifier).items():
        if value:
            print(escape_control_characters(f"{field_name:12} {value}"))


def _format_table_row(model_name: str) -> tuple[str, ...]:
    try:
        classifier = Classifier.open(model_name)
    except ModelError as error:
        return (model_name, "unusable", "", "", "", str(error).partition("\n")[0])
    fields, labels = _format_card_fields(classifier), classifier.info.labels
    if len(labels) > MAX_LISTED_LABELS:
        omitted_count = len(labels) - TRUNCATED_LABEL_COUNT
        fields["labels"] = f"{', '.join(labels[:TRUNCATED_LABEL_COUNT])} and {omitted_count:,} more"
    return (model_name, *(fields[field_name] for field_name in TABLE_FIELDS))


def _format_card_fields(classifier: Classifier) -> dict[str, str]:
    summary = summarize_model(classifier.info, classifier.path.stat().st_size)
    return {
        "file": str(classifier.path),
        "description": summary.description,
        "kind": summary.kind,
        "size": summary.file_size,
        "input": f"{summary.input_size}, {summary.resize_mode}",
        "runs on": classifier.provider,
        "accuracy": ", ".join(summary.accuracies),
        "data": summary.data,
        "licence": summary.license,
        "date": summary.date,
        "labels": ", ".join(classifier.info.labels),
    }
