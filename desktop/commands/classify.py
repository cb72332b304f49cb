"""`sortsight classify PATH...`"""

import json
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing

import typer

from desktop.commands import options
from desktop.commands.image_output import (
    ResultTable,
    describe_model,
    find_input_images,
    open_csv_writer,
    print_records,
)
from desktop.commands.options import OutputFormat
from desktop.console import EXIT_FAILURE, print_message
from desktop.engine import Classifier, Result, Status
from desktop.engine.common.formatting import format_count
from desktop.engine.inference.catalog import DEFAULT_MODEL
from desktop.engine.inference.metadata import DEFAULT_STRICTNESS
from desktop.engine.review.corrections import CorrectionStore
from desktop.engine.review.csv_export import CSV_COLUMNS, format_csv_row


def classify_images(
    paths: options.ImagePaths,
    model: options.Model = DEFAULT_MODEL,
    output_format: options.Format = OutputFormat.TABLE,
    strictness: options.Strictness = DEFAULT_STRICTNESS,
    normalization: options.Normalization = None,
    resize: options.Resize = None,
) -> None:
    """Print what each image shows."""
    classifier = Classifier.open(
        model, strictness=strictness, normalisation=normalization, resize=resize
    )
    corrections = CorrectionStore.for_classifier(classifier)
    status_counts: Counter[Status] = Counter()

    def generate_results() -> Generator[Result]:
        with closing(classifier.classify_paths(find_input_images(paths))) as results:
            for result in map(corrections.apply_correction, results):
                status_counts[result.final_status] += 1
                yield result

    print_records(
        "Classifying", generate_results(), lambda: _open_writer(output_format, classifier)
    )
    print_message(
        f"{format_count(status_counts.total(), 'image')}: {status_counts[Status.OK]:,} ok, "
        f"{status_counts[Status.UNSURE]:,} unsure, {status_counts[Status.ERROR]:,} unreadable "
        f"({describe_model(classifier)})"
    )
    if status_counts[Status.ERROR]:
        raise typer.Exit(EXIT_FAILURE)


def _open_writer(output_format: OutputFormat, classifier: Classifier) -> Callable[[Result], None]:
    match output_format:
        case OutputFormat.TABLE:
            return ResultTable(classifier).print_result
        case OutputFormat.CSV:
            write_rows = open_csv_writer(CSV_COLUMNS)
            return lambda result: write_rows([format_csv_row(result)])
        case OutputFormat.JSONL:
            return lambda result: print(json.dumps(result.to_dict()))
