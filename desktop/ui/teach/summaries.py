"""The sentences that report an import and the teaching after it."""

from desktop.engine.projects.importing import ImportCounts
from desktop.engine.projects.project import get_model_name
from desktop.engine.projects.state import describe_omitted_classes
from desktop.engine.projects.transaction import ProjectTransaction
from desktop.ui.teach.controller import TrainingStatus
from desktop.ui.widgets.text import format_count


def format_import_summary(counts: ImportCounts) -> str:
    details = (
        (counts.relabeled_count, "taken out of another class"),
        (counts.duplicate_count, "there already"),
        (counts.unreadable_count, "could not be read"),
    )
    clauses = [f"Added {format_count(counts.added_count, 'example')}"]
    clauses += [f"{count:,} {description}" for count, description in details if count]
    return "; ".join(clauses) + "."


def format_progress(status: TrainingStatus) -> str:
    text = f"Teaching “{status.project.name}”…"
    if status.completed_count < status.total_count:
        return f"{text} {status.completed_count:,} of {status.total_count:,}"
    return text


def format_outcome(transaction: ProjectTransaction, status: TrainingStatus) -> str:
    """Gives no accuracy: on a few corrections, it would say nothing about the rest."""
    sentences = []
    if transaction.counts != ImportCounts():
        sentences.append(format_import_summary(transaction.counts))
    if transaction.removed_count:
        sentences.append(f"Took out {format_count(transaction.removed_count, 'example')}.")
    return " ".join([*sentences, *_describe_training(transaction, status)])


def _describe_training(transaction: ProjectTransaction, status: TrainingStatus) -> list[str]:
    name, state = f"“{status.project.name}”", status.state
    if state is None:
        return [f"Teaching {name} failed. {status.error}"]
    base_name = get_model_name(state.config.base_key)
    if state.is_same_as_base:
        return [f"{name} has nothing left to add to “{base_name}”."]
    if status.result is None:
        return [f"{name} is not taught yet.", state.describe_missing_input()]
    text = f"{name} is {'now in use' if status.activates_model else 'in the list of models'}"
    if transaction.is_new_project:
        text += f", on top of “{base_name}”" if base_name else ", with only its own labels"
    omitted = [describe_omitted_classes(state.omitted_classes)] if state.omitted_classes else []
    return [f"{text}.", *omitted]
